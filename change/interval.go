package change

import "math"

// Duration is a finite Interval. Its months, its days and its time are independent, and each has a sign of its own.
type Duration struct {
	Months, Days, Micros int64
}

// ReadInterval reads an Interval. It reports false for an infinity.
func ReadInterval(text []byte) (d Duration, ok bool) {
	s := scanner{text: text}
	s.failed = !s.take('P')
	d.Months = 12*s.count('Y') + s.count('M')
	d.Days = s.count('D')
	if s.take('T') {
		d.Micros = (s.count('H')*60 + s.count('M')) * 60 * Second
		if s.at < len(text) {
			d.Micros += s.sign() * (s.number()*Second + s.fraction())
			s.failed = !s.take('S') || s.failed
		}
	}
	return d, s.done()
}

// count reads a number and its unit, or nothing if another unit comes next.
func (s *scanner) count(unit byte) int64 {
	ahead := *s
	n := ahead.sign() * ahead.number()
	if !ahead.take(unit) || ahead.failed {
		return 0
	}
	*s = ahead
	return n
}

// AverageMicros returns the duration's length with days of 24 hours, and months that are a twelfth of 365.25 days.
// It reports false if that overflows.
func (d Duration) AverageMicros() (int64, bool) {
	const monthSeconds = 36525 * 86400 / 1200
	seconds := d.Months*monthSeconds + d.Days*86400 + d.Micros/Second
	micros := seconds*Second + d.Micros%Second
	// At the very limit, a fraction that overflows shows in the sign.
	limit := int64(math.MaxInt64 / Second)
	return micros, -limit < seconds && seconds < limit || seconds == limit && micros > 0 || seconds == -limit && micros < 0
}
