// Package secret keeps passwords out of messages.
package secret

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// Hidden stands in for a secret.
const Hidden = "xxxxx"

var (
	// An @ past the host that is not in a parameter's value: a password with a / ? or # in it ended the host early.
	strayAt = regexp.MustCompile(`^[^/?#]*([/#][^?]*@|[^?]*\?[^=]*@)`)

	userPassword = regexp.MustCompile(`^((?:--?[\w-]+=)?(?:[\w+:-]*:/+)?[^:/@]*:).*@`)
	namedSecret  = regexp.MustCompile(`(?is)((?:password|passwd|pwd|secret|token|jaas|auth_header|webhook_header|extra_headers|client_key|keystore\.key|user\.info)[\w.]*[\s=:]).*`)
	// A hash's salt is part of an option's key, which may be mistyped anywhere before it.
	salt = regexp.MustCompile(`(?is)(\.salt\b.?|mask\.hash\.(?:v2\.)?[^.]*\.).*`)
)

// ParseURL is url.Parse with errors that do not repeat the URL. It refuses a URL in which part of a password could
// pass for the host or the path, since those do appear in messages.
func ParseURL(raw string) (*url.URL, error) {
	_, rest, _ := strings.Cut(raw, "://")
	u, err := url.Parse(raw)
	if err != nil || strayAt.MatchString(rest) || u.Fragment != "" {
		return nil, errors.New("the URL is malformed: check the port, and percent-encode any / ? # % @ or space in the user or password (a / is %2F)")
	}
	return u, nil
}

// Mask returns a command-line argument with anything that looks like a password replaced.
func Mask(argument string) string {
	argument = salt.ReplaceAllString(argument, "${1}"+Hidden)
	return namedSecret.ReplaceAllString(userPassword.ReplaceAllString(argument, "${1}"+Hidden+"@"), "${1}"+Hidden)
}

// MaskAll masks the arguments wherever a message repeats them. One that follows a secret's name is a secret too.
func MaskAll(message string, arguments []string) string {
	for i, argument := range arguments {
		masked := Mask(argument)
		if i > 0 && argument != "" && Mask(arguments[i-1]+"=") == arguments[i-1]+"="+Hidden {
			masked = Hidden
		}
		message = strings.ReplaceAll(message, argument, masked)
	}
	return message
}
