package debezium

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

func (e *encoder) mapBits(c *change.Column) mapping {
	length := c.Length
	switch {
	case e.config.Readable:
		return mapping{write: writeText}
	case length == 1:
		return mapping{schema{Type: "boolean"}, func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			return strconv.AppendBool(dst, bytes.IndexByte(b.Bytes(v), '1') >= 0), nil
		}, "false"}
	case length == 0:
		length = math.MaxInt32
	}
	// Debezium gives MySQL's all their bytes, and PostgreSQL's only those up to the highest 1.
	width := 0
	if e.server.Kind != change.Postgres {
		width = (c.Length + 7) / 8
	}
	return mapping{named("bytes", "io.debezium.data.Bits", "length", strconv.Itoa(length)), func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		packed := appendLittleEndian(e.buffers.raw[:0], bytes.TrimLeft(b.Bytes(v), "0"))
		for len(packed) < width {
			packed = append(packed, 0)
		}
		e.buffers.raw = packed
		return jsonw.Base64(dst, packed), nil
	}, `""`}
}

// appendLittleEndian packs binary digits into bytes, the least significant first.
func appendLittleEndian(dst, digits []byte) []byte {
	for end := len(digits); end > 0; end -= 8 {
		var eight byte
		for _, digit := range digits[max(end-8, 0):end] {
			eight = eight<<1 | digit&1
		}
		dst = append(dst, eight)
	}
	return dst
}
