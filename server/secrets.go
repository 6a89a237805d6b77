package server

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/internal/secret"
)

// shownProperty is a property as the API gives it, with its true key.
type shownProperty struct {
	key, value string
}

var (
	// A webhook's path and parameters are often all that its receiver checks.
	webhookPath = regexp.MustCompile(`(?s)^(\s*(?:webhook-)?https?://[^/?]*[/?]).+`)
	// A user without a password is a token to NATS and to some webhooks.
	loneUser    = regexp.MustCompile(`^(\s*(?:nats|(?:webhook-)?https?)://)[^:/@]+@`)
	keyAsSecret = regexp.MustCompile(`[._]key$`)
)

// mask hides more than a terminal need, since the API's readers are not those who wrote the feed. That includes a password
// under a mistyped key, and an end that is not a URL.
func mask(key, value string) (shownKey, shownValue string) {
	shownKey, shownValue = definition.MaskProperty(key, value)
	switch word := key[strings.LastIndexAny(key, "._-")+1:]; {
	case key == "to" || key == "from" || key == "dead-letter":
		if !strings.Contains(value, "://") && !strings.Contains(value, "${") {
			return shownKey, secret.Mask(value)
		}
		shownValue = loneUser.ReplaceAllString(webhookPath.ReplaceAllString(shownValue, "${1}"+definition.Hidden), "${1}"+definition.Hidden+"@")
	case keyAsSecret.MatchString(key) && len(value) > longestColumnName, strings.HasSuffix(key, "extra_headers"), levenshtein.ComputeDistance(shorten(word, 16), "password") <= 2:
		_, shownValue = definition.MaskProperty("password", value)
	}
	return shownKey, shownValue
}

// longestColumnName tells a private key from an option that names a key's column.
const longestColumnName = 64

// show masks a configuration. A key can hold a secret too, and two that are then alike get a number.
func show(config map[string]string) map[string]shownProperty {
	shown := map[string]shownProperty{}
	for _, key := range sortedKeys(config) {
		option, _ := cutRepeat(key)
		masked, value := mask(option, config[key])
		shownKey := masked + key[len(option):]
		for n := 2; shown[shownKey].key != ""; n++ {
			shownKey = fmt.Sprint(masked, n, key[len(option):])
		}
		shown[shownKey] = shownProperty{key, value}
	}
	return shown
}

func masked(config map[string]string) map[string]string {
	plain := map[string]string{}
	for key, p := range show(config) {
		plain[key] = p.value
	}
	return plain
}

// unmask puts the secrets of an earlier configuration back wherever a new one has their masks, and reports whether it did.
func unmask(config, earlier map[string]string) (_ map[string]string, kept bool, err error) {
	shown, whole := show(earlier), map[string]string{}
	for _, key := range sortedKeys(config) {
		value := config[key]
		old, known := shown[key]
		if known && old.key != key {
			key, kept = old.key, true
		}
		if value == old.value && known {
			value, kept = earlier[key], kept || value != earlier[key]
		} else if hasMask(key, value) {
			if value, known = splice(value, old.value, earlier[key]); !known {
				return nil, false, &definition.PropertyError{Property: key, Err: errors.New(definition.Hidden + " stands for a secret that the server does not have here: give the secret itself")}
			}
			kept = true
		}
		whole[key] = value
	}
	return whole, kept, nil
}

func hasMask(key, value string) bool {
	option, _ := cutRepeat(key)
	_, other := mask(option, strings.Repeat("y", 2*longestColumnName))
	return value == definition.Hidden && other == value || strings.Contains(key, ".salt."+definition.Hidden) ||
		strings.Contains(value, "://") && slices.ContainsFunc([]string{":", "/", "="}, func(before string) bool { return strings.Contains(value, before+definition.Hidden) })
}

// splice keeps the password of a URL that has changed only after it.
func splice(value, shown, earlier string) (string, bool) {
	const password = ":" + definition.Hidden + "@"
	user, rest, _ := strings.Cut(value, password)
	shownUser, shownRest, found := strings.Cut(shown, password)
	credentials, whole := strings.CutSuffix(earlier, shownRest)
	return credentials + rest, found && whole && user == shownUser && !strings.Contains(rest, definition.Hidden)
}

// checkAddresses refuses to keep a secret for a feed that has a new server, to which the secret could be sent.
func (s *Server) checkAddresses(next, earlier Entry) error {
	var known [2][]address
	var f definition.Feed
	for i, e := range []Entry{earlier, next} {
		var err error
		if f, err = s.define(e); err == nil {
			f, err = f.Resolve(s.resolverFor(e))
		}
		if err != nil && i > 0 {
			return err
		}
		known[i] = addresses(definition.Feed{From: f.From, To: cmp.Or(f.To, s.config.Defaults.To), With: f.With})
	}
	for _, a := range known[1] {
		if !slices.Contains(known[0], a) {
			return blame(f, a.key, errors.New("it names a new server, and stored secrets are sent to no other: give the whole configuration, with each secret itself"))
		}
	}
	return nil
}

// scrubber holds a feed's secrets, the longest first. Tailrace's own messages have none, but a server's answer may repeat one.
type scrubber []string

// shortestSecret keeps a password such as "a", or a webhook's path such as "events", from garbling every message.
const shortestSecret = 8

func scrubberOf(configs ...map[string]string) (s scrubber) {
	var public strings.Builder
	for _, config := range configs {
		for key, p := range show(config) {
			public.WriteString(key + "=" + p.value + "\n")
			s = append(append(s, hiddenIn(p.key, key)...), hiddenIn(config[p.key], p.value)...)
		}
	}
	distinct := map[string]bool{}
	for _, secret := range s {
		decoded, _ := url.PathUnescape(secret)
		for _, form := range []string{secret, decoded} {
			// A password that is also the user's name is not kept by hiding it.
			if form = strings.TrimSpace(form); len(form) >= shortestSecret && !strings.Contains(public.String(), form) {
				distinct[form] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(distinct), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// hiddenIn returns what the masks of a shown text stand for.
func hiddenIn(text, shown string) (secrets []string) {
	if text == shown {
		return nil
	}
	parts := strings.Split(shown, definition.Hidden)
	text = strings.TrimPrefix(text, parts[0])
	for _, after := range parts[1:] {
		secret := text
		if after != "" {
			secret, text, _ = strings.Cut(text, after)
		}
		secrets = append(secrets, secret)
	}
	return secrets
}

func (s scrubber) text(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, definition.Hidden)
	}
	return text
}

// err keeps the sort of an error, and nothing else of it.
func (s scrubber) err(err error) error {
	if err == nil {
		return nil
	} else if errors.Is(err, change.ErrConfig) {
		return change.Configf("%s", s.text(err.Error()))
	}
	return errors.New(s.text(err.Error()))
}

func (s scrubber) findings(part string, problems ...error) []change.Finding {
	all := change.Problems(problems).Findings(part)
	for i := range all {
		all[i].Cause, all[i].Advice = s.text(all[i].Cause), s.text(all[i].Advice)
	}
	return all
}
