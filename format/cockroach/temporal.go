package cockroach

import (
	"bytes"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

func (t *types) mapTemporal(c *change.Column) connect.Mapping {
	iso := t.Standard(&change.Column{Type: c.Type, Scale: jsonw.ShortestFraction}).Write
	switch c.Type {
	case change.Interval:
		return mapping("string", "", writeInterval)
	case change.TimeTZ:
		return mapping("string", "time", writeZonedTime)
	case change.Time:
		return mapping("string", "time", iso)
	case change.Date:
		return mapping("string", "date", withEra(withoutPlus(iso)))
	}
	return mapping("string", "timestamp", withoutPlus(iso))
}

// withoutPlus drops the sign that ISO 8601 gives a year after 9999.
func withoutPlus(iso connect.Writer) connect.Writer {
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		sign := len(dst) + len(`"`)
		dst, err := iso(dst, b, v)
		if err == nil && dst[sign] == '+' {
			dst = slices.Delete(dst, sign, sign+1)
		}
		return dst, err
	}
}

// withEra writes a date before the year 1 as BC. MySQL's year 0 is the same year.
func withEra(write connect.Writer) connect.Writer {
	yearOne, _ := change.Days(1, 1, 1)
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		if v.Kind != change.Scalar || v.Int() >= yearOne {
			return write(dst, b, v)
		}
		year, month, day := change.DateOf(v.Int())
		dst = append(jsonw.Padded(append(dst, '"'), uint64(1-year), 4), '-')
		dst = append(jsonw.Padded(dst, uint64(month), 2), '-')
		return append(jsonw.Padded(dst, uint64(day), 2), ` BC"`...), nil
	}
}

func writeZonedTime(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
	dst = jsonw.ZonedClock(append(dst, '"'), v)
	return append(bytes.TrimSuffix(bytes.TrimSuffix(dst, []byte(":00")), []byte(":00")), '"'), nil
}

// writeInterval writes PostgreSQL's traditional style, in which a positive part has a sign if it follows a negative one.
func writeInterval(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	d, ok := change.ReadInterval(b.Bytes(v))
	if change.IsInfinity(b.Bytes(v)) {
		return connect.WriteText(dst, b, v)
	} else if !ok {
		return dst, connect.ErrMalformed
	}
	dst = append(dst, '"')
	start, negative := len(dst), false
	begin := func(n int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if negative && n > 0 {
			dst = append(dst, '+')
		}
		negative = n < 0
	}
	for _, part := range [...]struct {
		n    int64
		unit string
	}{{d.Months / 12, " year"}, {d.Months % 12, " mon"}, {d.Days, " day"}} {
		if part.n != 0 {
			begin(part.n)
			if dst = append(jsonw.Int(dst, part.n), part.unit...); part.n != 1 {
				dst = append(dst, 's')
			}
		}
	}
	if d.Micros != 0 || len(dst) == start {
		begin(d.Micros)
		dst = jsonw.Clock(dst, d.Micros, 0)
	}
	return append(dst, '"'), nil
}
