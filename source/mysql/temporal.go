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

// temporalReader returns nil for a type that is no date or time.
func temporalReader(code byte, scale int) valueReader {
	if scale > 6 {
		return nil
	}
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
			if micros := int64(r.Big(4))*change.Second + fraction(r); micros != 0 {
				return change.IntValue(micros), nil
			}
			return packedTime(0).value(b, true, scale), nil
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
	return nil
}
