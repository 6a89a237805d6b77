// Package sqltext writes a value as the text that TiCDC makes of it, to hash it or to put it in Canal-JSON.
package sqltext

import (
	"bytes"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Writer appends, without quotes or escapes, one value that is neither NULL nor unlogged.
type Writer func(dst []byte, b *change.Batch, v change.Value) []byte

// For returns a column's Writer. An ENUM is its index, a SET its mask, and a BIT its number; instants are in UTC.
// PostgreSQL's labels and bit strings stay as they are, since a label's index can change and the bits can be many.
func For(server string, c *change.Column) Writer {
	scale, bits := c.Scale, c.Bits
	switch c.Type {
	case change.Bool, change.Int, change.Year:
		return scalar(jsonw.Int)
	case change.Uint:
		return scalar(func(dst []byte, n int64) []byte { return jsonw.Uint(dst, uint64(n)) })
	case change.Float:
		return func(dst []byte, _ *change.Batch, v change.Value) []byte {
			return strconv.AppendFloat(dst, v.Float(), 'f', -1, bits)
		}
	case change.Decimal, change.Money:
		return scalar(func(dst []byte, n int64) []byte { return jsonw.Decimal(dst, n, scale) })
	case change.Date:
		return scalar(jsonw.Date)
	case change.Time:
		return scalar(func(dst []byte, n int64) []byte { return jsonw.Clock(dst, n, scale) })
	case change.TimeTZ:
		return func(dst []byte, _ *change.Batch, v change.Value) []byte {
			return jsonw.Clock(dst, v.TimeInUTC(), scale)
		}
	case change.Timestamp, change.TimestampTZ:
		return timestampWriter(scale)
	case change.Enum, change.Set:
		if server != change.Postgres {
			return labelWriter(c)
		}
	case change.BitString:
		if server != change.Postgres {
			return writeBits
		}
	}
	return func(dst []byte, b *change.Batch, v change.Value) []byte { return append(dst, b.Bytes(v)...) }
}

// scalar makes the Writer of a type whose Spans are already text.
func scalar(write func([]byte, int64) []byte) Writer {
	return func(dst []byte, b *change.Batch, v change.Value) []byte {
		if v.Kind == change.Span {
			return append(dst, b.Bytes(v)...)
		}
		return write(dst, v.Int())
	}
}

func timestampWriter(scale int) Writer {
	iso := scalar(func(dst []byte, n int64) []byte { return jsonw.Timestamp(dst, n, scale) })
	return func(dst []byte, b *change.Batch, v change.Value) []byte {
		start := len(dst)
		dst = iso(dst, b, v)
		if at := bytes.IndexByte(dst[start:], 'T'); at >= 0 {
			dst[start+at] = ' '
		}
		return dst
	}
}

func labelWriter(c *change.Column) Writer {
	isSet, numbers := c.Type == change.Set, make(map[string]uint64, len(c.Labels))
	for i, label := range c.Labels {
		if numbers[label] = uint64(i + 1); isSet {
			numbers[label] = 1 << i
		}
	}
	return func(dst []byte, b *change.Batch, v change.Value) []byte {
		if !isSet {
			return jsonw.Uint(dst, numbers[string(b.Bytes(v))])
		}
		var mask uint64
		for label, rest, more := []byte(nil), b.Bytes(v), len(b.Bytes(v)) > 0; more; {
			label, rest, more = bytes.Cut(rest, []byte(","))
			mask |= numbers[string(label)]
		}
		return jsonw.Uint(dst, mask)
	}
}

func writeBits(dst []byte, b *change.Batch, v change.Value) []byte {
	var n uint64
	for _, digit := range b.Bytes(v) {
		n = n<<1 | uint64(digit&1)
	}
	return jsonw.Uint(dst, n)
}
