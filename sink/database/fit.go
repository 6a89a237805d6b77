package database

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// guard reports whether a column keeps a value that is not NULL. A server refuses most of what it cannot keep, so guards
// are for what it would round, pad or cut without a word.
type guard func(b *change.Batch, v change.Value) bool

var errUnfit = errors.New("which cannot hold the source's values")

const zeroDate = "0000-00-00"

func isNumber(t change.Type) bool {
	return t == change.Int || t == change.Uint || t == change.Float || t == change.Decimal || t == change.Money || t == change.Year
}

// misfit says what is wrong with a row's value, if anything.
func (f *field) misfit(row image) string {
	v := row.values[f.place]
	if v.Kind == change.Null && !f.to.Nullable && f.to.hasDefault { // MySQL would make up a number or a time
		return fmt.Sprintf("column %s is NOT NULL there, and the value is NULL: allow NULL in it", f.to.Name)
	}
	for _, keeps := range f.guards {
		if v.Kind > change.Null && !keeps(row.batch, v) {
			return fmt.Sprintf("column %s has type %s there, which cannot hold %.80q as it is: %s", f.to.Name, f.to.SQLType, f.plain(nil, row.batch, v), widen)
		}
	}
	return ""
}

const widen = "give the column a type that can, such as text"

func (f *field) plain(dst []byte, b *change.Batch, v change.Value) []byte {
	return sqlliteral.Text(dst, b, &f.Column, v)
}

func (f *field) guard(keeps guard) { f.guards = append(f.guards, keeps) }

func (f *field) guardText(keeps func(text []byte) bool) {
	f.guard(func(b *change.Batch, v change.Value) bool {
		if v.Kind == change.Span && f.Type != change.Bytes {
			return keeps(b.Bytes(v))
		}
		return keeps(f.plain(nil, b, v))
	})
}

// fit adds the guards that both dialects need, or fails for a pair of types that no guard makes safe.
func (f *field) fit() error {
	from, to := f.Type, f.to
	switch {
	case to.Type == change.Text, to.Type == change.Bytes:
		f.fitLength()
	case to.Type == change.Bool && (from == change.Int || from == change.Uint || from == change.BitString):
		f.guardText(func(text []byte) bool { return string(text) == "0" || string(text) == "1" })
	case isNumber(to.Type) && to.Type != change.Year && (isNumber(from) || from == change.Bool || from == change.Text):
		f.fitNumber()
	case to.Type.IsMoment() && (from.IsMoment() || from == change.Text):
		f.fitMoment()
	case to.Type == change.Interval && from == change.Time, to.rounds && (from == to.Type || from == change.Text):
		if from == change.Text || f.Scale > to.Scale || f.origin == "" && to.Scale < 6 {
			f.guardText(func(text []byte) bool { return places(text) <= to.Scale })
		}
	case to.Type == change.Enum && to.Labels != nil && (from == change.Enum || from == change.Text):
		if from == change.Text || !slices.Equal(f.Labels, to.Labels) { // MySQL would take another letter case, or a label's number
			f.guardText(func(text []byte) bool { return len(text) == 0 && from == change.Enum || hasLabel(to.Labels, text) })
		}
	case from != to.Type && from != change.Text && from != change.Opaque && to.Type != change.Opaque, to.Type == change.Year && from != to.Type:
		return errUnfit
	}
	return nil
}

// hasLabel allows for MySQL's catalogue, which shows a character past U+FFFF as a question mark.
func hasLabel(labels []string, text []byte) bool {
	shown := strings.Map(func(r rune) rune {
		if r > 0xFFFF {
			return '?'
		}
		return r
	}, string(text))
	return slices.Contains(labels, shown) || slices.Contains(labels, string(text))
}

func (f *field) fitLength() {
	to, own := f.to, length(&f.Column)
	name, _, _ := splitType(f.SQLType)
	isPadded := name == "char" || name == "character" || name == "binary"
	switch {
	case to.Type == change.Bytes && to.padded && (!isPadded || own != to.Length):
		f.guard(func(b *change.Batch, v change.Value) bool {
			return v.Kind == change.Span && len(b.Bytes(v)) == to.Length
		})
	case to.Type == change.Text && to.padded && !isPadded: // which takes trailing spaces for its own
		f.guardText(func(text []byte) bool { return !bytes.HasSuffix(text, []byte(" ")) })
	}
	switch {
	case to.Type != change.Text || to.Length == 0 || own > 0 && own <= to.Length && to.Bits == 0:
	case to.Bits == 8: // it counts bytes
		f.guardText(func(text []byte) bool { return len(text) <= to.Length })
	default:
		f.guardText(func(text []byte) bool { return len(text) <= to.Length || utf8.RuneCount(text) <= to.Length })
	}
}

func (f *field) fitNumber() {
	from, to := f.Type, f.to
	if from == change.Bool {
		f.Type = change.Int
		return
	}
	if from == change.Text && (to.Type == change.Int || to.Type == change.Uint) { // 007 would become 7, and so would another key
		f.guardText(isPlainInteger)
		return
	}
	integer := from == change.Int || from == change.Uint || from == change.Year
	exact := integer || (from == change.Decimal && f.Precision > 0 || from == change.Money) && f.Scale <= to.Scale
	if to.rounds && f.SQLType != to.SQLType && (!exact || to.Scale < 0) {
		unit := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(to.Scale, -to.Scale))), nil))
		if to.Scale < 0 {
			unit.Inv(unit)
		}
		f.guardText(func(text []byte) bool {
			if to.Scale >= 0 && isPlainNumber(text) {
				return places(text) <= to.Scale
			}
			n, finite := parseNumber(text)
			return !finite || n.Mul(n, unit).IsInt()
		})
	}
	if to.Type == change.Float && (from != change.Float || f.Bits != 32 && to.Bits == 32) {
		f.guardText(func(text []byte) bool { return survivesFloat(text, to.Bits) })
	}
}

// parseNumber reports false for what the server will judge, such as NaN.
func parseNumber(text []byte) (*big.Rat, bool) {
	if f, ok := change.ParseFloat(text, 64); !ok && !isPlainNumber(text) || math.IsInf(f, 0) && ok || f == 0 && bytes.ContainsAny(text, "eE") {
		return nil, false // an exponent could ask for any amount of memory
	}
	return new(big.Rat).SetString(string(text))
}

// survivesFloat reports whether a number reads back from a float with the same digits.
func survivesFloat(text []byte, bits int) bool {
	f, ok := change.ParseFloat(text, bits)
	n, finite := parseNumber(text)
	if !finite || !ok {
		return ok
	}
	back, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'g', -1, bits))
	return n.Cmp(back) == 0 || n.Cmp(new(big.Rat).SetFloat64(f)) == 0
}

func isPlainNumber(text []byte) bool {
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
	return len(whole) > 0 && len(bytes.TrimLeft(whole, digits))+len(bytes.TrimLeft(fraction, digits)) == 0
}

func isPlainInteger(text []byte) bool {
	whole := bytes.TrimPrefix(text, []byte("-"))
	return string(text) == "0" || len(whole) > 0 && whole[0] != '0' && len(bytes.TrimLeft(whole, digits)) == 0
}

const digits = "0123456789"

// places counts the digits after the point, but for trailing zeros.
func places(text []byte) int {
	_, rest, _ := bytes.Cut(text, []byte("."))
	return len(bytes.TrimRight(rest[:len(rest)-len(bytes.TrimLeft(rest, digits))], "0"))
}

func (f *field) fitMoment() {
	to := f.to
	unit := int64(change.Day)
	if to.Type != change.Date {
		unit = int64(math.Pow10(6 - to.Scale))
	}
	switch {
	case f.Type == change.Text:
		f.guardText(func(text []byte) bool {
			// The server would drop an offset that the column has no room for.
			c, ok := change.ReadCivil(bytes.TrimSuffix(text, []byte("Z")))
			zoned := len(text) > len(zeroDate) && bytes.ContainsAny(text[len(zeroDate):], "+-")
			return change.IsInfinity(text) || ok && c.Micros%unit == 0 && (!zoned || to.Type == change.TimestampTZ)
		})
	case f.Type != change.Date && unit > 1 && (to.Type == change.Date || f.Scale > to.Scale || f.origin == ""):
		f.guard(func(b *change.Batch, v change.Value) bool {
			if v.Kind == change.Scalar {
				return v.Int()%unit == 0
			}
			c, _ := change.ReadCivil(b.Bytes(v))
			return c.Micros%unit == 0
		})
	}
}

// splitType takes apart a type such as decimal(12,2) unsigned.
func splitType(spelling string) (name string, length, scale int) {
	name, rest, _ := strings.Cut(spelling, "(")
	numbers, _, _ := strings.Cut(rest, ")")
	first, second, _ := strings.Cut(numbers, ",")
	length, _ = strconv.Atoi(first)
	scale, _ = strconv.Atoi(second)
	return name, length, scale
}
