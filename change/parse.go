package change

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"unsafe"
)

// MaxScalarDigits is the most digits that a Decimal holds as a Scalar.
const MaxScalarDigits = 18

// Parser turns a column's SQL text into a Value of b. It reports false for text that is not of the column's type.
type Parser func(b *Batch, text []byte) (Value, bool)

// Parse reads one value. On the row path, keep the column's Parser instead.
func (b *Batch) Parse(c *Column, text []byte) (Value, error) {
	v, ok := c.Parser()(b, text)
	if !ok {
		return v, fmt.Errorf("column %s: %.60q is not a value of type %s", c.Name, text, c.SQLType)
	}
	return v, nil
}

// Parser returns the reader for the column's text: ISO dates and times, t and f, and bytes as \x and hexadecimal.
func (c *Column) Parser() Parser {
	switch c.Type {
	case Bool:
		return parseBool
	case Int, Year:
		return parseInt
	case Uint:
		return func(_ *Batch, text []byte) (Value, bool) {
			n, err := strconv.ParseUint(string(text), 10, 64)
			return UintValue(n), err == nil
		}
	case Float:
		bits := c.Bits
		return func(_ *Batch, text []byte) (Value, bool) {
			f, ok := ParseFloat(text, bits)
			return FloatValue(f), ok
		}
	case Decimal:
		return decimalParser(c.Precision, c.Scale)
	case BitString:
		return parseBits
	case Money:
		return parseMoney
	case Geometry, Geography:
		return parseEWKB
	case Vector:
		return parseVector
	case Array:
		if c.Delimiter == ' ' {
			return parseBareArray
		}
	case Bytes:
		return parseHex
	case Date, Timestamp, TimestampTZ:
		return dateParser(c.Type != Date)
	case Time:
		return parseTime
	case TimeTZ:
		return parseZonedTime
	}
	return func(b *Batch, text []byte) (Value, bool) { return b.Add(text), true }
}

func parseBool(_ *Batch, text []byte) (Value, bool) {
	switch string(text) {
	case "t", "true":
		return IntValue(1), true
	case "f", "false":
		return IntValue(0), true
	}
	return Value{}, false
}

func parseInt(_ *Batch, text []byte) (Value, bool) {
	if len(text) > MaxScalarDigits {
		n, err := strconv.ParseInt(string(text), 10, 64)
		return IntValue(n), err == nil
	}
	s := scanner{text: text}
	n := s.sign() * s.number()
	return IntValue(n), s.done()
}

func parseHex(b *Batch, text []byte) (Value, bool) {
	digits, ok := bytes.CutPrefix(text, []byte(`\x`))
	data := slices.Grow(b.Data, len(digits)/2)
	// Eight lower-case digits at a time, which is four times as fast as the library. That takes whatever else there is.
	const ones = 0x0101010101010101
	for ; len(digits) >= 8; digits = digits[8:] {
		word := binary.LittleEndian.Uint64(digits)
		nibbles := (word&(0xF*ones) + 9*(word>>6&ones)) & (0xF * ones)
		if nibbles+'0'*ones+('a'-'0'-10)*((nibbles+6*ones)>>4&ones) != word {
			break
		}
		pairs := (nibbles<<4 | nibbles>>8) & 0x00FF00FF00FF00FF
		pairs = (pairs | pairs>>8) & 0x0000FFFF0000FFFF
		data = binary.LittleEndian.AppendUint32(data, uint32(pairs|pairs>>16))
	}
	data, err := hex.AppendDecode(data, digits)
	return b.Extend(data), ok && err == nil
}

// ParseFloat reads a float of 32 or 64 bits without copying its text, however long that is.
func ParseFloat(text []byte, bits int) (float64, bool) {
	f, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), bits)
	return f, err == nil
}

func parseBits(b *Batch, text []byte) (Value, bool) {
	return b.Add(text), len(bytes.TrimLeft(text, "01")) == 0
}

// parseMoney reads the C locale's -$1,234.56, whose digits are the stored number wherever the currency has its point.
func parseMoney(_ *Batch, text []byte) (Value, bool) {
	s := scanner{text: text}
	sign := s.sign()
	s.failed = !s.take('$')
	amount := s.number()
	for s.take(',') || s.take('.') {
		amount = s.moreDigits(amount)
	}
	return IntValue(sign * amount), s.done()
}

func decimalParser(precision, scale int) Parser {
	fitsScalar := precision > 0 && precision <= MaxScalarDigits && scale >= 0 && scale <= precision
	return func(b *Batch, text []byte) (Value, bool) {
		if IsNonFinite(text) {
			return b.Add(text), true
		}
		s := scanner{text: text}
		sign, digits := s.sign(), s.number()
		fraction := 0
		if s.take('.') {
			fraction = len(text) - s.at
			digits = s.moreDigits(digits)
		}
		if fitsScalar && fraction == scale && len(text) <= MaxScalarDigits {
			return IntValue(sign * digits), s.done()
		}
		if precision > 0 && scale >= 0 && fraction != scale {
			return b.Extend(appendAtScale(b.Data, text, fraction, scale)), s.done()
		}
		return b.Add(text), s.done()
	}
}

// appendAtScale adds or removes a literal's trailing zeros: a default has its author's, and not its column's.
func appendAtScale(dst, literal []byte, fraction, scale int) []byte {
	if dst = append(dst, literal...); fraction == 0 {
		dst = append(dst, '.')
	}
	for ; fraction < scale; fraction++ {
		dst = append(dst, '0')
	}
	for ; fraction > scale && dst[len(dst)-1] == '0'; fraction-- {
		dst = dst[:len(dst)-1]
	}
	return bytes.TrimSuffix(dst, []byte("."))
}

// IsNonFinite reports whether a decimal literal is NaN or an infinity.
func IsNonFinite(literal []byte) bool {
	return string(literal) == "NaN" || string(literal) == "Infinity" || string(literal) == "-Infinity"
}

// scanner reads numbers from text, and is checked once at the end.
type scanner struct {
	text   []byte
	at     int
	failed bool
}

func (s *scanner) done() bool { return !s.failed && s.at == len(s.text) }

func (s *scanner) take(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return false
}

func (s *scanner) sign() int64 {
	if s.take('-') {
		return -1
	}
	return 1
}

func (s *scanner) number() int64 { return s.moreDigits(0) }

func (s *scanner) moreDigits(n int64) int64 {
	at := s.at
	for ; at < len(s.text) && s.text[at]-'0' <= 9; at++ {
		n = n*10 + int64(s.text[at]-'0')
	}
	s.failed, s.at = s.failed || at == s.at, at
	return n
}

func (s *scanner) numberAfter(separator byte) int64 {
	s.failed = !s.take(separator) || s.failed
	return s.number()
}
