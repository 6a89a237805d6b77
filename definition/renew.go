package definition

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

var (
	// rotatedKey is what is not secret, and is replaced together with a secret.
	rotatedKey    = regexp.MustCompile(`sasl\.username$|ssl\.keystore\.certificate\.chain$|ssl\.truststore\.certificates$`)
	accountInURL  = regexp.MustCompile(`://[^\s:/?#@,]+:[^\s/?#@]+@`)
	passwordQuery = regexp.MustCompile(`([?&][a-z-]*password=)[^\s&#]+`)
)

// Renew returns what Resolve returned earlier, with the accounts and secrets that the references stand for now.
// Addresses and paths stay: they may have been checked, and a running feed must not move.
func (f Feed) Renew(resolved Feed, r Resolver) (_ Feed, err error) {
	renewURL := func(written string, old *string, escape func(before, after, value string) string) {
		if err != nil || withoutAccount(*old) == *old {
			return
		}
		var now string
		if now, err = r.expand(written, escape); withoutAccount(now) == withoutAccount(*old) {
			*old = now
		}
	}
	renewURL(f.From, &resolved.From, escapeInURL)
	renewURL(f.To, &resolved.To, escapeInURL)
	resolved.With = slices.Clone(resolved.With)
	for i, written := range f.With {
		key, _, _ := CutOption(written)
		if err != nil || !isCredential(strings.TrimSpace(key)) {
			renewURL(written, &resolved.With[i], nil)
			continue
		}
		_, old, _ := CutOption(resolved.With[i])
		resolved.With[i], err = r.expand(written, nil)
		if _, now, _ := CutOption(resolved.With[i]); err == nil && now == "" && old != "" {
			err = change.Configf("--with %s is now empty: restore what it refers to", key)
		}
	}
	return resolved, err
}

func isCredential(key string) bool {
	return rotatedKey.MatchString(key) || IsSecret(key) && !pathKey.MatchString(key) && !urlKey.MatchString(key) && !strings.ContainsAny(key, "${")
}

func withoutAccount(address string) string {
	return passwordQuery.ReplaceAllString(accountInURL.ReplaceAllString(address, "://\x00@"), "${1}\x00")
}
