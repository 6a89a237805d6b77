package database

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
)

// parserOf undoes the writing of a column of the source to one of the target. It takes that one's text or, with raw, its bytes.
func parserOf(from *change.Column, to *column, origin string, raw bool) change.Parser {
	stored := from.Type == change.Bytes || (from.Type == change.Geometry || from.Type == change.Geography) && origin != change.Postgres
	parse := textParser(from, to, origin)
	switch {
	case raw && (stored || from.Type == change.Vector):
		return keep
	case stored:
		return (&change.Column{Type: change.Bytes}).Parser()
	case to.Type == change.Bytes && !raw:
		return respelled(parse, func(dst, text []byte) []byte {
			dst, _ = hex.AppendDecode(dst, bytes.TrimPrefix(text, []byte(`\x`))) // it is the server's
			return dst
		})
	}
	return parse
}

func keep(b *change.Batch, text []byte) (change.Value, bool) { return b.Add(text), true }

// respelled returns a parser for one goroutine.
func respelled(parse change.Parser, respell func(dst, text []byte) []byte) change.Parser {
	var scratch []byte
	return func(b *change.Batch, text []byte) (change.Value, bool) {
		scratch = respell(scratch[:0], text)
		return parse(b, scratch)
	}
}

// translating respells some whole texts, each of which is followed by its replacement.
func translating(parse change.Parser, pairs ...string) change.Parser {
	return respelled(parse, func(dst, text []byte) []byte {
		for i := 0; i < len(pairs); i += 2 {
			if string(text) == pairs[i] {
				return append(dst, pairs[i+1]...)
			}
		}
		return append(dst, text...)
	})
}

func textParser(from *change.Column, to *column, origin string) change.Parser {
	parse := valueParser(from, to, origin)
	switch {
	case from.Type == to.Type, from.Type == change.Text:
	case to.Type == change.Text && to.padded:
		return respelled(parse, func(dst, text []byte) []byte { return append(dst, bytes.TrimRight(text, " ")...) })
	case to.Type == change.Money:
		return respelled(parse, withoutCurrency)
	case to.Type == change.Float && from.Type == change.Decimal:
		return respelled(parse, withoutExponent(to.Bits))
	case to.Type == change.Float:
		return respelled(parse, withoutExponent(64))
	}
	return parse
}

func withoutCurrency(dst, text []byte) []byte {
	return slices.DeleteFunc(append(dst, text...), func(c byte) bool { return c == '$' || c == ',' })
}

// withoutExponent spells a float with the fewest digits that tell it from others of so many bits.
func withoutExponent(bits int) func(dst, text []byte) []byte {
	return func(dst, text []byte) []byte {
		if f, ok := change.ParseFloat(text, bits); ok && !change.IsNonFinite(text) {
			return strconv.AppendFloat(dst, f, 'f', -1, bits)
		}
		return append(dst, text...)
	}
}

// valueParser takes a text that has none of the target type's own ornaments.
func valueParser(from *change.Column, to *column, origin string) change.Parser {
	parse := from.Parser()
	isWhole := from.Type == change.Int || from.Type == change.Uint || from.Type == change.Year
	switch {
	case from.Type == change.Bool && to.Type != change.Bool:
		return scaled(0, translating(parse, "1", "t", "0", "f"))
	case to.Type == change.Bool && (isWhole || from.Type == change.BitString):
		return translating(parse, "t", "1", "f", "0")
	case isWhole && (to.Type == change.Float || isNumber(to.Type) && to.Scale > 0):
		return scaled(0, parse)
	case from.Type == change.Money && to.Type != change.Money:
		return scaled(from.Scale, (&change.Column{Type: change.Int}).Parser())
	case from.Type == change.Date && origin != change.Postgres:
		return translating(parse, "-infinity", zeroDate)
	case from.Type.IsMoment() && origin != change.Postgres:
		return translating(respelled(parse, withT), "-infinity", zeroDate+" 00:00:00")
	case from.Type == change.Array && from.Delimiter == ' ' && to.Type == change.Text:
		return keep
	case from.Type == change.Text && to.Type == change.Text && to.padded:
		return repadded(from, origin)
	}
	return parse
}

// withT spells a timestamp as MySQL's source does one that is not in the calendar.
func withT(dst, text []byte) []byte {
	if dst = append(dst, text...); len(dst) > len(zeroDate) && dst[len(zeroDate)] == ' ' && !bytes.HasSuffix(dst, []byte("BC")) {
		dst[len(zeroDate)] = 'T'
	}
	return dst
}

// scaled reads a number as its digits at a scale. One that has more is no integer.
func scaled(scale int, parse change.Parser) change.Parser {
	return respelled(parse, func(dst, text []byte) []byte {
		whole, fraction, _ := bytes.Cut(text, []byte("."))
		if fraction = bytes.TrimRight(fraction, "0"); len(fraction) > scale {
			return append(dst, text...)
		}
		return append(append(append(dst, whole...), fraction...), strings.Repeat("0", scale-len(fraction))...)
	})
}

// repadded gives a CHAR the spaces that the source's has: PostgreSQL shows them, and MySQL does not.
func repadded(from *change.Column, origin string) change.Parser {
	width := 0
	if name, _, _ := splitType(from.SQLType); origin == change.Postgres && (name == "character" || from.Declared.Domain) {
		width = length(from)
	}
	return respelled(keep, func(dst, text []byte) []byte {
		dst = append(dst, bytes.TrimRight(text, " ")...)
		for n := utf8.RuneCount(dst); n < width; n++ {
			dst = append(dst, ' ')
		}
		return dst
	})
}
