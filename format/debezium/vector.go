package debezium

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var errWideVector = errors.New("the sparse vector has more dimensions than its schema's int16: use --with schemas.enable=false")

func (e *encoder) mapVector(c *change.Column) mapping {
	kind, name := "float", "io.debezium.data.FloatVector"
	if e.server.Kind == change.Postgres && c.Bits == 32 {
		kind, name = "double", "io.debezium.data.DoubleVector" // of the floats' shortest digits
	}
	s := named("array", name)
	s.Items = &schema{Type: kind}
	return mapping{s, writeVector, "[]"}
}

func writeVector(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	floats := b.Bytes(v)
	if len(floats)%4 != 0 {
		return dst, errMalformed
	}
	dst = append(dst, '[')
	for i := 0; i < len(floats); i += 4 {
		dst = jsonw.Float(comma(dst, i), float64(math.Float32frombits(binary.LittleEndian.Uint32(floats[i:]))), 32)
	}
	return append(dst, ']'), nil
}

// mapSparseVector writes the entries as Kafka Connect writes a map whose keys are not strings: as a list of pairs.
func (e *encoder) mapSparseVector(c *change.Column) mapping {
	index, wide := "int16", c.Length > math.MaxInt16
	if wide {
		index = "int32"
	}
	s := documented("io.debezium.data.SparseDoubleVector", "Sparse double vector",
		required(index, "dimensions"), mapOf(schema{Type: index}, schema{Type: "double"}).as("vector"))
	return mapping{s, func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		entries, dimensions, ok := change.SplitSparseVector(b.Bytes(v))
		switch {
		case !ok:
			return dst, errMalformed
		case dimensions > math.MaxInt16 && !wide && e.config.Schemas:
			return dst, errWideVector
		}
		dst, err := e.appendSparseEntries(append(jsonw.Int(append(dst, `{"dimensions":`...), dimensions), `,"vector":[`...), entries)
		return append(dst, "]}"...), err
	}, `{"dimensions":0,"vector":[]}`}
}

func (e *encoder) appendSparseEntries(dst, entries []byte) ([]byte, error) {
	s := &e.buffers
	s.order, s.coordinates = s.order[:0], s.coordinates[:0]
	for len(entries) > 0 {
		index, value, rest, ok := change.CutSparseEntry(entries)
		if !ok {
			return dst, errMalformed
		}
		s.order = append(s.order, hashEntry(uint32(index), len(s.coordinates)))
		s.coordinates, entries = append(s.coordinates, float64(index), value), rest
	}
	if !e.config.Readable {
		sortAsHashMap(s.order, 1)
	}
	for i, entry := range s.order {
		pair := s.coordinates[uint32(entry):]
		dst = append(jsonw.Int(append(comma(dst, i), '['), int64(pair[0])), ',')
		dst = append(jsonw.Float(dst, pair[1], 32), ']')
	}
	return dst, nil
}
