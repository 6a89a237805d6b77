package kafkaclient

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// JAAS is the one entry of sasl.jaas.config.
type JAAS struct {
	// Module is the login module's class, without its package.
	Module  string
	Options map[string]string
}

var (
	jaasHead    = regexp.MustCompile(`^\s*(?:[\w$]+\.)*(\w+)\s+(?i:required|requisite|sufficient|optional)\b`)
	jaasOption  = regexp.MustCompile(`^\s*([\w.$-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+)`)
	jaasEscape  = regexp.MustCompile(`\\.`)
	javaEscapes = map[string]string{`\a`: "\a", `\b`: "\b", `\f`: "\f", `\n`: "\n", `\r`: "\r", `\t`: "\t", `\v`: "\v"}

	errJAAS = errors.New(`it is malformed: write one entry, as MODULE required NAME="VALUE" …; with \" for a quote in a value`)
)

// ParseJAAS reads an entry as Kafka does. Its error repeats none of the text.
func ParseJAAS(text string) (JAAS, error) {
	head := jaasHead.FindStringSubmatch(text)
	if head == nil {
		return JAAS{}, errJAAS
	}
	entry := JAAS{head[1], map[string]string{}}
	for text = text[len(head[0]):]; strings.Trim(text, "; \t\r\n") != ""; {
		option := jaasOption.FindStringSubmatch(text)
		if option == nil {
			return JAAS{}, errJAAS
		}
		entry.Options[option[1]], text = unquote(option[2]), text[len(option[0]):]
	}
	return entry, nil
}

func unquote(value string) string {
	if value[0] != '"' && value[0] != '\'' {
		return value
	}
	return jaasEscape.ReplaceAllStringFunc(value[1:len(value)-1], func(escape string) string {
		if control, known := javaEscapes[escape]; known {
			return control
		}
		return escape[1:]
	})
}

var (
	loginModules = map[string][]string{
		"PlainLoginModule": {"PLAIN"}, "ScramLoginModule": {"SCRAM-SHA-256", "SCRAM-SHA-512"}, "IAMLoginModule": {MSKIAM}, "OAuthBearerLoginModule": {OAuth, MSKIAM},
	}
	// closedOptions lists all that a mechanism takes, where another would change who logs in or whom it trusts.
	closedOptions = map[string]string{
		MSKIAM: "awsProfileName awsRoleArn awsRoleSessionName awsRoleExternalId awsStsRegion awsDebugCreds awsMaxRetries awsMaxBackOffTimeMs",
		OAuth:  "clientId clientSecret scope oauth.client.id oauth.client.secret oauth.scope oauth.token.endpoint.uri extension_NAME",
	}
)

func (j JAAS) check(mechanism, prefix string) error {
	switch mechanisms := loginModules[j.Module]; {
	case j.Module == "":
		return nil
	case mechanisms == nil:
		return change.Configf("%ssasl.jaas.config: Tailrace does not have this login module: use %s", prefix, strings.Join(slices.Sorted(maps.Keys(loginModules)), ", "))
	case !slices.Contains(mechanisms, mechanism):
		return change.Configf("%ssasl.jaas.config has %s, which is not for %s: set %[1]ssasl.mechanism=%[4]s", prefix, j.Module, mechanism, strings.Join(mechanisms, " or "))
	}
	known := strings.Fields(closedOptions[mechanism])
	for _, name := range slices.Sorted(maps.Keys(j.Options)) {
		switch {
		case len(known) == 0, slices.Contains(known, name), mechanism == OAuth && strings.HasPrefix(name, extensionPrefix):
		case strings.Contains(name, "ssl."):
			return change.Configf("%ssasl.jaas.config has %s: leave it out, and give the token endpoint's authority with %[1]shttps.ca.location=FILE", prefix, name)
		default:
			return change.Configf("%ssasl.jaas.config has %s, which Tailrace does not support: use only %s", prefix, name, strings.Join(known, ", "))
		}
	}
	return nil
}
