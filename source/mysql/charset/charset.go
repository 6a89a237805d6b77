// Package charset converts the character sets of MySQL and MariaDB to UTF-8, as the server does.
//
// A column can hold codes to which its set gives no character. The server converts those to a question mark, which
// loses them. Here each of their bytes becomes the private-use character StandIn plus that byte.
package charset

import (
	"encoding/binary"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// StandIn is the first of the 256 private-use characters that stand for bytes without a meaning.
const StandIn = 0x10FE00

// Charset is a character set.
type Charset struct {
	Name string
	// MaxLen is the most bytes that a character takes.
	MaxLen int

	form form
	// base is the standard encoding that is nearest to the server's. corrections.txt has the differences.
	base encoding.Encoding
	// collations holds the ids of the set's collations.
	collations []span

	once  sync.Once
	codes *codeTable
}

type span struct{ first, last int }

// form is how a set lays its characters out in bytes.
type form uint8

const (
	tabled form = iota
	verbatim
	utf16Big
	utf16Little
	utf32Big
)

// Named returns the set that the catalogue calls name, or nil.
func Named(name string) *Charset {
	if name == "utf8" {
		name = "utf8mb3"
	}
	return byName[name]
}

// OfCollation returns the set of the collation with an id, or nil.
func OfCollation(id int) *Charset {
	const noPad = 1024 // MariaDB adds it to the id of a collation for the twin that does not pad
	if id >= noPad && id < 2*noPad {
		id -= noPad
	}
	if id < 0 || id >= len(byCollation) {
		return nil
	}
	return byCollation[id]
}

var byName, byCollation = func() (names map[string]*Charset, collations [1 << 12]*Charset) {
	names = map[string]*Charset{}
	for _, c := range all {
		names[c.Name] = c
		for _, ids := range c.collations {
			for id := ids.first; id <= ids.last; id++ {
				collations[id] = c
			}
		}
	}
	return names, collations
}()

// IsVerbatim reports whether AppendUTF8 only copies, as it does for UTF-8 itself and for binary.
func (c *Charset) IsVerbatim() bool { return c.form == verbatim }

// AppendUTF8 appends text, which is in the set, as UTF-8.
func (c *Charset) AppendUTF8(dst, text []byte) []byte {
	switch c.form {
	case tabled:
		c.once.Do(func() { c.codes = newCodeTable(c, corrections) })
		return c.codes.appendUTF8(dst, text)
	case utf16Big:
		return appendUTF16(dst, text, 0)
	case utf16Little:
		return appendUTF16(dst, text, 1)
	case utf32Big:
		return appendUTF32(dst, text)
	}
	return append(dst, text...)
}

// appendUTF16 takes the place of a unit's high byte. It serves ucs2 too, in which clients store surrogate pairs.
func appendUTF16(dst, text []byte, high int) []byte {
	unit := func(at int) rune { return rune(text[at+high])<<8 | rune(text[at+1-high]) }
	for len(text) >= 2 {
		switch r := unit(0); {
		case !utf16.IsSurrogate(r):
			dst, text = utf8.AppendRune(dst, r), text[2:]
		case len(text) >= 4 && utf16.DecodeRune(r, unit(2)) != utf8.RuneError:
			dst, text = utf8.AppendRune(dst, utf16.DecodeRune(r, unit(2))), text[4:]
		default:
			dst, text = appendStandIns(dst, text[:2]), text[2:]
		}
	}
	return appendStandIns(dst, text)
}

func appendUTF32(dst, text []byte) []byte {
	for ; len(text) >= 4; text = text[4:] {
		if r := rune(binary.BigEndian.Uint32(text)); utf8.ValidRune(r) {
			dst = utf8.AppendRune(dst, r)
		} else {
			dst = appendStandIns(dst, text[:4])
		}
	}
	return appendStandIns(dst, text)
}

func appendStandIns(dst, code []byte) []byte {
	for _, c := range code {
		dst = utf8.AppendRune(dst, StandIn+rune(c))
	}
	return dst
}
