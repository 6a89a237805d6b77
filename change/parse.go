package change

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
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
			f, err := strconv.ParseFloat(string(text), bits)
			return FloatValue(f), err == nil
		}
	case Decimal:
		return decimalParser(c.Precision, c.Scale)
	case BitString:
		return bitParser(c.Length, c.Declared.TypeOID == 0)
	case Bytes:
		return parseHex
	case Date, Timestamp, TimestampTZ:
		return dateParser(c.Type != Date)
	case Time, TimeTZ:
		return timeParser(c.Type == TimeTZ)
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
	data, err := hex.AppendDecode(b.Data, digits)
	return b.Extend(data), ok && err == nil
}

// bitParser fills a short value up with leading zeros if told to, as MySQL does.
func bitParser(length int, fill bool) Parser {
	return func(b *Batch, text []byte) (Value, bool) {
		data := b.Data
		for i := len(text); fill && i < length; i++ {
			data = append(data, '0')
		}
		return b.Extend(append(data, text...)), len(bytes.Trim(text, "01")) == 0
	}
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
		return b.Add(text), s.done()
	}
}

// IsNonFinite reports whether a decimal literal is NaN or an infinity.
func IsNonFinite(literal []byte) bool {
	return string(literal) == "NaN" || string(literal) == "Infinity" || string(literal) == "-Infinity"
}

func dateParser(withTime bool) Parser {
	return func(b *Batch, text []byte) (Value, bool) {
		if string(text) == "infinity" || string(text) == "-infinity" {
			return b.Add(text), true
		}
		rest, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
		s := scanner{text: rest}
		year, month, day := s.number(), s.numberAfter('-'), s.numberAfter('-')
		if beforeChrist {
			year = 1 - year
		}
		var micros int64
		if withTime && s.take(' ') {
			micros = s.clock() - s.zone()
		}
		days, exists := Days(year, month, day)
		switch {
		case !s.done():
			return Value{}, false
		case !exists || withTime && days > math.MaxInt64/Day-2:
			return b.Add(text), true
		case withTime:
			return IntValue(days*Day + micros), true
		}
		return IntValue(days), true
	}
}

func timeParser(zoned bool) Parser {
	return func(_ *Batch, text []byte) (Value, bool) {
		s := scanner{text: text}
		micros := s.sign() * s.clock()
		if zoned {
			if zone := s.zone(); zone != 0 {
				micros = (micros - zone + Day) % Day
			}
		}
		return IntValue(micros), s.done()
	}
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

func (s *scanner) clock() int64 {
	micros := ((s.number()*60+s.numberAfter(':'))*60 + s.numberAfter(':')) * Second
	if s.take('.') {
		start := s.at
		fraction := s.number()
		s.failed = s.failed || s.at-start > 6
		for range 6 - (s.at - start) {
			fraction *= 10
		}
		micros += fraction
	}
	return micros
}

// zone reads an optional offset such as +02 or -03:30.
func (s *scanner) zone() int64 {
	sign := s.sign()
	if sign > 0 && !s.take('+') {
		return 0
	}
	seconds := s.number() * 3600
	if s.take(':') {
		seconds += s.number() * 60
	}
	if s.take(':') {
		seconds += s.number()
	}
	return sign * seconds * Second
}
