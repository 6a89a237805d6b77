package definition

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

func (t *translation) has(key string) bool {
	t.asked[key] = true
	_, given := t.properties[key]
	return given
}

// raw returns a property with its references, or "".
func (t *translation) raw(key string) string {
	t.asked[key] = true
	text := strings.TrimSpace(t.properties[key])
	if provider := foreignReference.FindStringSubmatch(reference.ReplaceAllString(text, "")); provider != nil && !strings.Contains(key, "password") {
		t.fail(key, "it refers to the provider %s, which Tailrace lacks: use ${env:NAME}, ${file:PATH:KEY} or ${dir:FOLDER:FILE}", provider[1])
	} else if provider != nil && provider[0] == text {
		t.fail(key, "it refers to a provider that Tailrace lacks: use ${env:NAME}, ${file:PATH:KEY} or ${dir:FOLDER:FILE}")
	}
	return text
}

var foreignReference = regexp.MustCompile(`\$\{([\w-]+):[^}]*\}`)

func (t *translation) required(key string) string {
	text := t.raw(key)
	if text == "" {
		t.missing(key)
	}
	return text
}

// value returns a property on which the translation depends.
func (t *translation) value(key string) string {
	value, err := t.resolver.expand(t.raw(key), nil)
	if err != nil {
		t.fail(key, "%w", err)
	}
	return strings.TrimSpace(value)
}

// choice returns a property's value in lower case. The first choice is its default.
func (t *translation) choice(key string, choices ...string) string {
	value := cmp.Or(strings.ToLower(t.value(key)), choices[0])
	if !slices.Contains(choices, value) {
		t.fail(key, "it has a value that Tailrace cannot take: write %s", strings.Join(choices, "|"))
		return choices[0]
	}
	return value
}

// under returns the keys that begin with a prefix, in order.
func (t *translation) under(prefix string) (keys []string) {
	for key := range t.properties {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// first returns the first of the keys that has a value, or "".
func (t *translation) first(keys ...string) string {
	for _, key := range keys {
		if t.raw(key) != "" {
			return key
		}
	}
	return ""
}

// only refuses a property unless it is empty or has one of the values that change nothing.
func (t *translation) only(key, instead string, harmless ...string) {
	value := t.value(key)
	if value == "" || slices.ContainsFunc(harmless, func(h string) bool { return strings.EqualFold(h, value) }) {
		return
	}
	what := "it"
	if harmless != nil {
		what = "any value but " + harmless[0]
	}
	t.fail(key, "%s changes what is sent, and is not supported: %s", what, cmp.Or(instead, "leave it out"))
}

// ignore lists those of the properties that are given.
func (t *translation) ignore(keys ...string) {
	for _, key := range keys {
		if t.has(key) {
			shown, _ := MaskProperty(t.respell(key), "")
			t.ignored = append(t.ignored, shown)
		}
	}
}

// ignoreRest ignores the properties under the prefixes that nothing has asked for.
func (t *translation) ignoreRest(prefixes ...string) {
	for _, prefix := range prefixes {
		for _, key := range t.under(prefix) {
			if !t.asked[key] {
				t.ignore(key)
			}
		}
	}
}

// className returns a Java class's name without its package.
func className(class string) string { return class[strings.LastIndex(class, ".")+1:] }
