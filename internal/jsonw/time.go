package jsonw

import "github.com/tailrace-cdc/tailrace/change"

// ShortestFraction is a number of digits that leaves out a fraction's trailing zeros.
const ShortestFraction = -1

// Date appends the date that is so many days after 1970, like the others here in ISO 8601 and without quotes.
// A year outside 0 to 9999 gets a sign.
func Date(dst []byte, days int64) []byte {
	year, month, day := change.DateOf(days)
	switch {
	case year > 9999:
		dst = Int(append(dst, '+'), year)
	case year < 0:
		dst = Padded(append(dst, '-'), uint64(-year), 4)
	default:
		dst = Padded(dst, uint64(year), 4)
	}
	return pair(pair(dst, '-', month), '-', day)
}

// Clock appends a time of day, or a duration such as -838:59:59, with so many digits of the second's fraction.
func Clock(dst []byte, micros int64, digits int) []byte {
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	seconds, fraction := micros/change.Second, micros%change.Second
	if seconds < 10*3600 {
		dst = append(dst, '0')
	}
	dst = pair(pair(Int(dst, seconds/3600), ':', seconds/60%60), ':', seconds%60)
	// A digit that is not zero is written even where the column's type says that there is none.
	for digits = max(digits, 0); fraction%Powers[6-digits] != 0; {
		digits++
	}
	if digits == 0 {
		return dst
	}
	return Padded(append(dst, '.'), uint64(fraction/Powers[6-digits]), digits)
}

// ZonedClock appends a TimeTZ with all of its offset, as in 12:00:00.5+02:00:00.
func ZonedClock(dst []byte, v change.Value) []byte {
	micros, offset := v.ZonedTime()
	if dst = Clock(dst, micros, ShortestFraction); offset >= 0 {
		dst = append(dst, '+')
	}
	return Clock(dst, offset*change.Second, ShortestFraction)
}

// Timestamp appends a date and a time of day, from microseconds since 1970.
func Timestamp(dst []byte, micros int64, digits int) []byte {
	days, rest := change.SplitDays(micros)
	return DateAndClock(dst, days, rest, digits)
}

// DateAndClock is Timestamp for a day and the microseconds since its midnight.
func DateAndClock(dst []byte, days, micros int64, digits int) []byte {
	return Clock(append(Date(dst, days), 'T'), micros, digits)
}

func pair(dst []byte, separator byte, n int64) []byte {
	return append(dst, separator, '0'+byte(n/10), '0'+byte(n%10))
}
