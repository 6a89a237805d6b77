package mysql

import (
	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// packedTime is the server's own form of a time: from the top, year*13+month, day, hour, minute, second and 24 bits of
// microseconds. It is negated for a negative duration.
type packedTime int64

func (p packedTime) date() (year, month, day int64) {
	return int64(p) >> 46 / 13, int64(p) >> 46 % 13, int64(p) >> 41 & 31
}

// micros returns the time of day, or the whole duration of a TIME, whose hours have ten bits.
func (p packedTime) micros(hourBits uint) int64 {
	n, sign := int64(p), int64(1)
	if n < 0 {
		n, sign = -n, -1
	}
	return sign * (((n>>36&(1<<hourBits-1)*60+n>>30&63)*60+n>>24&63)*change.Second + n&0xFFFFFF)
}

func (p packedTime) appendDate(dst []byte) []byte {
	year, month, day := p.date()
	dst = jsonw.Padded(append(jsonw.Padded(dst, uint64(year), 4), '-'), uint64(month), 2)
	return jsonw.Padded(append(dst, '-'), uint64(day), 2)
}

// value gives a date that does not exist, such as a zero date, as its text.
func (p packedTime) value(b *change.Batch, withTime bool, scale int) change.Value {
	days, exists := change.Days(p.date())
	switch {
	case exists && withTime:
		return change.IntValue(days*change.Day + p.micros(5))
	case exists:
		return change.IntValue(days)
	case withTime:
		return b.Extend(jsonw.Clock(append(p.appendDate(b.Data), 'T'), p.micros(5), scale))
	}
	return b.Extend(p.appendDate(b.Data))
}

// timestampValue takes 0 for the zero date, as the server does.
func timestampValue(b *change.Batch, micros int64, scale int) change.Value {
	if micros == 0 {
		return packedTime(0).value(b, true, scale)
	}
	return change.IntValue(micros)
}

// maxTimeScale is the most digits in a second's fraction.
const maxTimeScale = 6

func temporalReader(code byte, scale int) valueReader {
	// Each byte of the fraction holds two digits.
	fractionSize := (scale + 1) / 2
	unit := jsonw.Powers[6-2*fractionSize]
	fraction := func(r *wire.Reader) int64 {
		micros := int64(r.Big(fractionSize)) * unit
		r.Failed = r.Failed || micros >= change.Second
		return micros
	}
	switch code {
	case gomysql.MYSQL_TYPE_YEAR:
		return func(_ *change.Batch, r *wire.Reader) (change.Value, error) {
			year := int64(r.Byte())
			return change.IntValue(year + 1900*min(year, 1)), nil
		}
	case gomysql.MYSQL_TYPE_DATE:
		return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			n := int64(r.Little(3))
			return packedTime((n>>9*13+n>>5&15)<<46|n&31<<41).value(b, false, 0), nil
		}
	case gomysql.MYSQL_TYPE_DATETIME2:
		return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			return packedTime(int64(r.Big(5)&(1<<39-1))<<24|fraction(r)).value(b, true, scale), nil
		}
	case gomysql.MYSQL_TYPE_TIMESTAMP2:
		return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			return timestampValue(b, int64(r.Big(4))*change.Second+fraction(r), scale), nil
		}
	case gomysql.MYSQL_TYPE_TIME2:
		// The time and its fraction are one number with an offset, so a negative one borrows from its seconds.
		shift := 8 * uint(fractionSize)
		return func(_ *change.Batch, r *wire.Reader) (change.Value, error) {
			n, sign := int64(r.Big(3+fractionSize))-0x800000<<shift, int64(1)
			if n < 0 {
				n, sign = -n, -1
			}
			return change.IntValue(sign * packedTime(n>>shift<<24|n&(1<<shift-1)*unit).micros(10)), nil
		}
	}
	if scale == 0 {
		return oldTemporalReader(code)
	}
	return oldFractionalReader(code, scale)
}

// oldTemporalReader reads the formats from before MySQL 5.6, which write a time's digits as one number.
func oldTemporalReader(code byte) valueReader {
	clock := func(n int64) packedTime { return packedTime(n/1e4<<36 | n/100%100<<30 | n%100<<24) }
	switch code {
	case gomysql.MYSQL_TYPE_TIME:
		return func(_ *change.Batch, r *wire.Reader) (change.Value, error) {
			n := int64(r.Little(3)<<40) >> 40
			return change.IntValue((n/1e4*3600 + n/100%100*60 + n%100) * change.Second), nil
		}
	case gomysql.MYSQL_TYPE_DATETIME:
		return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			n := int64(r.Little(8) % 1e14)
			return (packedTime((n/1e10*13+n/1e8%100)<<46|n/1e6%100<<41) | clock(n%1e6)).value(b, true, 0), nil
		}
	}
	return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
		return timestampValue(b, int64(r.Little(4))*change.Second, 0), nil
	}
}

// oldFractionalReader reads MariaDB 5.3's formats, which count in the column's smallest unit. Only the schema tells
// their precision, and so their size.
func oldFractionalReader(code byte, scale int) valueReader {
	unit := jsonw.Powers[maxTimeScale-scale]
	switch code {
	case gomysql.MYSQL_TYPE_TIME:
		const zero = 839 * 3600 * change.Second
		size := [...]int{3, 4, 4, 5, 5, 5, 6}[scale]
		return func(_ *change.Batch, r *wire.Reader) (change.Value, error) {
			return change.IntValue(int64(r.Big(size))*unit - zero), nil
		}
	case gomysql.MYSQL_TYPE_DATETIME:
		size := [...]int{5, 6, 6, 7, 7, 7, 8}[scale]
		return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
			n := int64(r.Big(size)) * unit
			days, seconds := n/change.Day, n%change.Day/change.Second // with 32 days to a month, as a packedTime has
			return packedTime(days<<41|seconds/3600<<36|seconds/60%60<<30|seconds%60<<24|n%change.Second).value(b, true, scale), nil
		}
	}
	return func(b *change.Batch, r *wire.Reader) (change.Value, error) {
		return timestampValue(b, int64(r.Big(4))*change.Second+int64(r.Big((scale+1)/2))*unit, scale), nil
	}
}
