package database

import (
	"encoding/binary"
	"math"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// binaryWriter appends a value in the form that costs PostgreSQL least to read. It reports false for one that it leaves to text.
type binaryWriter func(dst []byte, b *change.Batch, v change.Value) ([]byte, bool)

// epochDays is the first day of 2000, from which PostgreSQL counts.
const epochDays = 10957

// binaryWriterFor returns nil unless a field and its column have one of the common pairs of types.
func binaryWriterFor(f *field) binaryWriter {
	scalar := func(least, most int64, write func(dst []byte, n int64) []byte) binaryWriter {
		return func(dst []byte, _ *change.Batch, v change.Value) ([]byte, bool) {
			return write(dst, v.Int()), v.Kind == change.Scalar && least <= v.Int() && v.Int() <= most
		}
	}
	integer := f.Type == change.Int || f.Type == change.Year || f.Type == change.Uint && f.Bits < 64
	text := f.Type == change.Text || f.Type == change.Enum || f.Type == change.Set
	switch base := f.to.base; {
	case integer && base == "smallint":
		return scalar(math.MinInt16, math.MaxInt16, func(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint16(dst, uint16(n)) })
	case integer && base == "integer":
		return scalar(math.MinInt32, math.MaxInt32, func(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint32(dst, uint32(n)) })
	case integer && base == "bigint", f.Type == change.Float && f.Bits == 64 && base == "double precision":
		return scalar(math.MinInt64, math.MaxInt64, func(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) })
	case f.Type == change.Float && f.Bits == 32 && base == "real":
		return func(dst []byte, _ *change.Batch, v change.Value) ([]byte, bool) {
			return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(v.Float()))), true
		}
	case f.Type == change.Bool && base == "boolean":
		return scalar(0, 1, func(dst []byte, n int64) []byte { return append(dst, byte(n)) })
	case f.Type == change.Decimal && base == "numeric" && f.Scale >= 0 && f.Scale <= 15:
		return scalar(-1e18, 1e18, func(dst []byte, n int64) []byte { return appendNumeric(dst, n, f.Scale) })
	case f.Type == change.Date && base == "date":
		return scalar(firstDay, lastDay, func(dst []byte, days int64) []byte { return binary.BigEndian.AppendUint32(dst, uint32(days-epochDays)) })
	case f.Type == f.to.Type && (f.Type == change.Timestamp || f.Type == change.TimestampTZ):
		return scalar(firstDay*change.Day, lastDay*change.Day, func(dst []byte, micros int64) []byte {
			return binary.BigEndian.AppendUint64(dst, uint64(micros-epochDays*change.Day))
		})
	case text && (base == "text" || base == "character varying" || base == "bpchar"), f.Type == change.Bytes && base == "bytea":
		return func(dst []byte, b *change.Batch, v change.Value) ([]byte, bool) {
			return append(dst, b.Bytes(v)...), true
		}
	}
	return nil
}

// appendNumeric writes five digits of base 10,000 before the point, and as many after it as the scale needs.
func appendNumeric(dst []byte, n int64, scale int) []byte {
	var sign uint16
	if n < 0 {
		n, sign = -n, 0x4000
	}
	const before = 5
	after := (scale + 3) / 4
	for _, word := range [...]uint16{uint16(before + after), before - 1, sign, uint16(scale)} {
		dst = binary.BigEndian.AppendUint16(dst, word)
	}
	whole, fraction := n/jsonw.Powers[scale], n%jsonw.Powers[scale]*jsonw.Powers[4*after-scale]
	for i := before - 1; i >= 0; i-- {
		dst = binary.BigEndian.AppendUint16(dst, uint16(whole/jsonw.Powers[4*i]%10000))
	}
	for i := after - 1; i >= 0; i-- {
		dst = binary.BigEndian.AppendUint16(dst, uint16(fraction/jsonw.Powers[4*i]%10000))
	}
	return dst
}

// appendBinaryCopy reports false unless all the values have that form.
func appendBinaryCopy(dst []byte, fields []*field, rows []image) ([]byte, bool) {
	for _, f := range fields {
		if f.binary == nil {
			return dst, false
		}
	}
	dst = append(dst, "PGCOPY\n\377\r\n\000\000\000\000\000\000\000\000\000"...)
	for _, row := range rows {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(fields)))
		for _, f := range fields {
			v := row.values[f.place]
			if dst = append(dst, 0xFF, 0xFF, 0xFF, 0xFF); v.Kind == change.Null {
				continue
			}
			start, written := len(dst), false
			if dst, written = f.binary(dst, row.batch, v); !written {
				return dst, false
			}
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return append(dst, 0xFF, 0xFF), true
}
