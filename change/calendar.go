package change

import "time"

// Lengths of time, in the microseconds that time values count.
const (
	Second = 1_000_000
	Day    = 86400 * Second
)

// Days returns the days from 1970 to a date of the proleptic Gregorian calendar, in which 1 BC is the year 0.
// It reports false for a date that does not exist. It is here because time.Date costs several times as much,
// and rolls such dates over.
func Days(year, month, day int64) (int64, bool) {
	if month < 1 || month > 12 || day < 1 || day > 28 && day > monthLength(year, month) {
		return 0, false
	}
	// Years start in March, to put the leap day last, and are shifted by whole cycles, to keep them positive.
	const cycles, cycleDays, marchOfYearZero = 25, 146097, -719468
	if month < 3 {
		year, month = year-1, month+12
	}
	year += cycles * 400
	return year*365 + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + day - 1 - cycles*cycleDays + marchOfYearZero, true
}

// DateOf undoes Days.
func DateOf(days int64) (year, month, day int64) {
	y, m, d := time.Unix(days*(Day/Second), 0).UTC().Date()
	return int64(y), int64(m), int64(d)
}

// SplitDays turns microseconds since 1970 into days since then, and microseconds since midnight.
func SplitDays(micros int64) (days, rest int64) {
	if days, rest = micros/Day, micros%Day; rest < 0 {
		return days - 1, rest + Day
	}
	return days, rest
}

func monthLength(year, month int64) int64 {
	switch {
	case month != 2:
		return 30 + (month+month/8)%2
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}
