package definition

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/secret"
)

// Hidden stands in for a secret.
const Hidden = secret.Hidden

// secretWords also has those of the stores and sinks that Debezium has and Tailrace passes over.
const secretWords = `password|passwd|passphrase|pwd|secret|token|jaas|user\.info|credential|authorization|auth.(header|jwt|seed)|auth.?params|` +
	`ssl\.keystore\.key$|(api|access|account|private|data|encryption).?key|connection.?string|jdbc\.(connection\.)?url`

var (
	secretKey = regexp.MustCompile(`(?i)` + secretWords + `|(^|[._-])header$`)
	// A transform that Tailrace lacks may have a secret, in the part of a key after the transform's name.
	transformsSecret = regexp.MustCompile(`(?i)^(debezium\.(source\.)?)?(transforms|predicates)\.[^.]*\..*(` + secretWords + `)`)
	// These keys hold the names of a user's tables, transforms and groups.
	usersNames = regexp.MustCompile(`^(debezium\.(source\.)?)?(transforms|predicates|topic\.creation|snapshot\.where|snapshot\.select\.statement)\.`)
	loginKey   = regexp.MustCompile(`sasl\.(mechanism|\w+\.callback\.handler\.class)$`)
	// A hash's salt is part of its key.
	saltInKey      = regexp.MustCompile(`(?s)(\.with\.salt\.).+`)
	passwordInURL  = regexp.MustCompile(`(?s)(://[^:/@]*:)(.*)(@)`)
	parameterInURL = regexp.MustCompile(`([?&][^=&]*=)([^&]*)`)
	pathKey        = regexp.MustCompile(`(?i)(\.location|[._-]file(name)?|[._-]dir|^schema|^(dead-letter\.)?archive|^sslrootcert|^sslcert|^sslkey|^sslcrl|^passfile|^servicefile|^ssl-(ca|cert|key|keystore|truststore)|nats\.credentials)$`)
	urlKey         = regexp.MustCompile(`^dead-letter$|claim-check-storage-uri$|token\.endpoint\.url$`)
)

// IsSecret reports whether the value of an option, a property or a URL's parameter of this name is a secret.
func IsSecret(key string) bool {
	return secretKey.MatchString(key) && !usersNames.MatchString(key) || transformsSecret.MatchString(key)
}

// UsesAWSIdentity reports whether an option, or the URL that is its value, signs in with the keys or the role of the machine.
func UsesAWSIdentity(key, value string) bool {
	_, query, _ := strings.Cut(value, "?")
	parameters, _ := url.ParseQuery(query)
	return parameters.Get("auth") == "aws-iam" || loginKey.MatchString(key) && strings.Contains(strings.ToUpper(value), "IAM")
}

// MaskProperty returns a property or an option as it may be shown. A value that is only a reference stays.
func MaskProperty(key, value string) (shownKey, shownValue string) {
	if IsSecret(key) {
		value = hide(value)
	}
	return saltInKey.ReplaceAllString(key, "${1}"+Hidden), maskURL(value)
}

// Masked returns the feed as it may be shown.
func (f Feed) Masked() Feed {
	f.From, f.To, f.With, f.Origins = maskURL(f.From), maskURL(f.To), slices.Clone(f.With), nil
	for i, pair := range f.With {
		if key, value, hasValue := CutOption(pair); hasValue {
			key, value = MaskProperty(key, value)
			f.With[i] = key + "=" + value
		}
	}
	return f
}

// WithoutSecrets returns the feed with a reference to a variable in place of each secret, and a note that lists them.
func (f Feed) WithoutSecrets() Feed {
	var variables []string
	refer := func(name, value string) string {
		if holdsNoSecret(value) {
			return value
		}
		name = strings.ToUpper(notInAVariable.ReplaceAllString(name, "_"))
		if slices.Contains(variables, name) {
			name += "_" + strconv.Itoa(len(variables)+1)
		}
		variables = append(variables, name)
		return "${env:" + name + "}"
	}
	inURL := func(owner, text string) string {
		return mapURLSecrets(text, func(name, value string) string { return refer(owner+"_"+name, value) })
	}
	f.From, f.To, f.With = inURL("database", f.From), inURL("sink", f.To), slices.Clone(f.With)
	for i, pair := range f.With {
		key, value, hasValue := CutOption(pair)
		if before, salt, salted := strings.Cut(key, ".with.salt."); salted {
			f.With[i] = before + ".with.salt." + refer("mask_salt", salt) + "=" + value
		} else if hasValue && IsSecret(key) {
			f.With[i] = key + "=" + refer(key, value)
		} else if hasValue {
			f.With[i] = key + "=" + inURL(key, value)
		}
	}
	if variables != nil {
		f.Notes = append(slices.Clip(f.Notes), "Secrets are left out: set "+strings.Join(variables, ", "))
	}
	return f
}

// WithoutReferences returns the feed without the options that have references.
func (f Feed) WithoutReferences() Feed {
	f.With = slices.DeleteFunc(slices.Clone(f.With), reference.MatchString)
	return f
}

func holdsNoSecret(value string) bool {
	return reference.ReplaceAllString(value, "") == "" && !strings.Contains(value, ":-")
}

func hide(value string) string {
	if holdsNoSecret(value) {
		return value
	}
	return Hidden
}

func maskURL(text string) string {
	return mapURLSecrets(text, func(_, value string) string { return hide(value) })
}

// mapURLSecrets replaces the password of a URL, and its secret parameters.
func mapURLSecrets(text string, replace func(name, value string) string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	// A reference has colons and slashes of its own.
	blanked := reference.ReplaceAllStringFunc(text, func(r string) string { return strings.Repeat("x", len(r)) })
	if at := passwordInURL.FindStringSubmatchIndex(blanked); at != nil {
		text = text[:at[4]] + replace("password", text[at[4]:at[5]]) + text[at[5]:]
	}
	return parameterInURL.ReplaceAllStringFunc(text, func(parameter string) string {
		name, value, _ := strings.Cut(parameter[1:], "=")
		if plain, _ := url.QueryUnescape(name); IsSecret(plain) {
			return parameter[:1] + name + "=" + replace(plain, value)
		}
		return parameter
	})
}
