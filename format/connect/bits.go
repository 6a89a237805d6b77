package connect

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

func (mp *Mapper) mapBits(c *change.Column) Mapping {
	length := c.Length
	switch {
	case mp.Readable:
		return Mapping{Write: WriteText}
	case length == 1:
		return Mapping{Schema{Type: "boolean"}, func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			return strconv.AppendBool(dst, bytes.IndexByte(b.Bytes(v), '1') >= 0), nil
		}, "false"}
	case length == 0:
		length = math.MaxInt32
	}
	// Debezium gives MySQL's all their bytes, and PostgreSQL's only those up to the highest 1.
	width := 0
	if mp.Server != change.Postgres {
		width = (c.Length + 7) / 8
	}
	return Mapping{Named("bytes", "io.debezium.data.Bits", "length", strconv.Itoa(length)), func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		packed := appendLittleEndian(mp.buffers.raw[:0], bytes.TrimLeft(b.Bytes(v), "0"))
		for len(packed) < width {
			packed = append(packed, 0)
		}
		mp.buffers.raw = packed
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
