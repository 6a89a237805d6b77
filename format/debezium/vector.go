package debezium

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var errVector = errors.New("the value is not a vector: correct the row and leave the table out with --tables until the feed is past it")

func (e *encoder) mapVector(*change.Column) mapping {
	s := named("array", "io.debezium.data.FloatVector")
	s.Items = &schema{Type: "float"}
	return mapping{s, writeVector, "[]"}
}

func writeVector(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	floats := b.Bytes(v)
	if len(floats)%4 != 0 {
		return dst, errVector
	}
	dst = append(dst, '[')
	for i := 0; i < len(floats); i += 4 {
		dst = jsonw.Float(comma(dst, i), float64(math.Float32frombits(binary.LittleEndian.Uint32(floats[i:]))), 32)
	}
	return append(dst, ']'), nil
}
