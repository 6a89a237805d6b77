package sqlliteral

import (
	"encoding/hex"
	"math"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Text appends a value, without quotes, in a form that PostgreSQL reads and that loses nothing. Money has its column's scale.
func Text(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	if v.Kind == change.Scalar {
		return appendScalar(dst, c, v)
	}
	switch c.Type {
	case change.Bytes:
		return hex.AppendEncode(append(dst, `\x`...), b.Bytes(v))
	case change.Geometry, change.Geography:
		_, ewkb, _ := change.SplitGeometry(b.Bytes(v))
		return hex.AppendEncode(dst, ewkb)
	case change.Vector:
		return jsonw.Vector(dst, b.Bytes(v), 'g')
	}
	return append(dst, b.Bytes(v)...)
}

func appendScalar(dst []byte, c *change.Column, v change.Value) []byte {
	switch c.Type {
	case change.Bool:
		return strconv.AppendBool(dst, v.Int() != 0)
	case change.Int:
		return jsonw.Int(dst, v.Int())
	case change.Float:
		return appendFloat(dst, v.Float(), c.Bits)
	case change.Decimal, change.Money:
		return jsonw.Decimal(dst, v.Int(), c.Scale)
	case change.Time:
		return jsonw.Clock(dst, v.Int(), 0)
	case change.TimeTZ:
		return jsonw.ZonedClock(dst, v)
	case change.Date:
		return appendMoment(dst, v.Int(), -1)
	case change.Timestamp, change.TimestampTZ:
		days, micros := change.SplitDays(v.Int())
		return appendMoment(dst, days, micros)
	}
	return jsonw.Uint(dst, v.Uint())
}

// appendMoment writes no time of day for one below 0. PostgreSQL has no year 0, and no sign on a year.
func appendMoment(dst []byte, days, micros int64) []byte {
	year, month, day := change.DateOf(days)
	if shown := uint64(max(year, 1-year)); shown > 9999 {
		dst = append(jsonw.Uint(dst, shown), '-')
	} else {
		dst = append(jsonw.Padded(dst, shown, 4), '-')
	}
	if dst = jsonw.Padded(append(jsonw.Padded(dst, uint64(month), 2), '-'), uint64(day), 2); micros >= 0 {
		dst = jsonw.Clock(append(dst, ' '), micros, 0)
	}
	if year < 1 {
		dst = append(dst, " BC"...)
	}
	return dst
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case bits != 32:
		bits = 64
	}
	return strconv.AppendFloat(dst, f, 'g', -1, bits)
}
