package change

import (
	"bytes"
	"math"
)

// Civil is a date and a time of day as they were written, which need not be in the calendar.
type Civil struct {
	// Year is 0 for 1 BC.
	Year, Month, Day int64
	// Micros counts from midnight, less any offset from UTC.
	Micros int64
}

// ReadCivil reads a date or timestamp that is held as a Span. It reports false for an infinity.
func ReadCivil(text []byte) (Civil, bool) {
	rest, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
	s := scanner{text: rest}
	c := Civil{Year: s.number(), Month: s.numberAfter('-'), Day: s.numberAfter('-')}
	if beforeChrist {
		c.Year = 1 - c.Year
	}
	if s.take(' ') || s.take('T') {
		c.Micros = s.clock() - s.zone()
	}
	return c, s.done()
}

// Civil takes apart a value of a type that IsMoment. It reports false for an infinity.
func (b *Batch) Civil(t Type, v Value) (c Civil, finite bool) {
	if v.Kind != Scalar {
		return ReadCivil(b.Bytes(v))
	}
	days := v.Int()
	if t != Date {
		days, c.Micros = SplitDays(days)
	}
	c.Year, c.Month, c.Day = DateOf(days)
	return c, true
}

// IsInfinity reports whether a date, timestamp or interval is infinity or -infinity.
func IsInfinity(text []byte) bool { return string(text) == "infinity" || string(text) == "-infinity" }

func dateParser(withTime bool) Parser {
	return func(b *Batch, text []byte) (Value, bool) {
		c, ok := ReadCivil(text)
		days, exists := Days(c.Year, c.Month, c.Day)
		switch {
		case !ok:
			return b.Add(text), IsInfinity(text)
		case !exists || withTime && days > math.MaxInt64/Day-2:
			return b.Add(text), true
		case withTime:
			return IntValue(days*Day + c.Micros), true
		}
		return IntValue(days), c.Micros == 0
	}
}

func parseTime(_ *Batch, text []byte) (Value, bool) {
	s := scanner{text: text}
	micros := s.sign() * s.clock()
	return IntValue(micros), s.done()
}

// clockBits is the room that a TimeTZ has for its time of day, below its offset.
const clockBits = 40

func parseZonedTime(_ *Batch, text []byte) (Value, bool) {
	s := scanner{text: text}
	micros, offset := s.clock(), s.zone()
	return IntValue(offset/Second<<clockBits | micros), s.done() && micros >= 0 && micros <= Day && offset > -Day && offset < Day
}

// ZonedTime reads a TimeTZ: microseconds since local midnight, and the seconds by which that is ahead of UTC.
func (v Value) ZonedTime() (micros, offset int64) {
	return v.Int() & (1<<clockBits - 1), v.Int() >> clockBits
}

// TimeInUTC reads a TimeTZ as microseconds since midnight in UTC.
func (v Value) TimeInUTC() int64 {
	micros, offset := v.ZonedTime()
	if offset == 0 {
		return micros // which may be 24:00
	}
	return (micros - offset*Second + Day) % Day
}

func (s *scanner) clock() int64 {
	return ((s.number()*60+s.numberAfter(':'))*60+s.numberAfter(':'))*Second + s.fraction()
}

// fraction reads an optional part of a second, as microseconds.
func (s *scanner) fraction() int64 {
	if !s.take('.') {
		return 0
	}
	start := s.at
	micros := s.number()
	s.failed = s.failed || s.at-start > 6
	for range 6 - (s.at - start) {
		micros *= 10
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
