// Package percent puts any text in a place that takes only some bytes, such as a header, so that it can be read back.
package percent

import "strings"

// Set is the bytes that stand for themselves.
type Set [256]bool

// The sets of several protocols.
var (
	// Token is what the name of an HTTP or a NATS header can have.
	Token = Printable(`"(),/:;<=>?@[\]{}`)
	// Attribute is what CloudEvents leaves as it is in a header's value.
	Attribute = Printable(`"`)
)

// Printable returns printable ASCII without the space, the percent sign and some others.
func Printable(but string) *Set {
	var s Set
	for c := byte('!'); c <= '~'; c++ {
		s[c] = c != '%' && strings.IndexByte(but, c) < 0
	}
	return &s
}

// Escape writes each byte that is not in the set as %XX.
func (s *Set) Escape(text string) string {
	const digits = "0123456789ABCDEF"
	plain := 0
	for plain < len(text) && s[text[plain]] {
		plain++
	}
	if plain == len(text) {
		return text
	}
	escaped := []byte(text[:plain])
	for _, c := range []byte(text[plain:]) {
		if s[c] {
			escaped = append(escaped, c)
		} else {
			escaped = append(escaped, '%', digits[c>>4], digits[c&15])
		}
	}
	return string(escaped)
}
