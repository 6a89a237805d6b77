package connect

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var errWideVector = errors.New("the sparse vector has more dimensions than its schema's int16: use --with schemas.enable=false")

func (mp *Mapper) mapVector(c *change.Column) Mapping {
	kind, name := "float", "io.debezium.data.FloatVector"
	if mp.Server == change.Postgres && c.Bits == 32 {
		kind, name = "double", "io.debezium.data.DoubleVector" // of the floats' shortest digits
	}
	s := Named("array", name)
	s.Items = &Schema{Type: kind}
	return Mapping{s, writeVector, "[]"}
}

// VectorText returns the Writer of a vector as one string, with its floats in a format of strconv's.
func VectorText(format byte) Writer {
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		floats := b.Bytes(v)
		if len(floats)%4 != 0 {
			return dst, ErrMalformed
		}
		return append(jsonw.Vector(append(dst, '"'), floats, format), '"'), nil
	}
}

func writeVector(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	floats := b.Bytes(v)
	if len(floats)%4 != 0 {
		return dst, ErrMalformed
	}
	dst = append(dst, '[')
	for i := 0; i < len(floats); i += 4 {
		dst = jsonw.Float(jsonw.Comma(dst, i), float64(math.Float32frombits(binary.LittleEndian.Uint32(floats[i:]))), 32)
	}
	return append(dst, ']'), nil
}

// mapSparseVector writes the entries as Kafka Connect writes a map whose keys are not strings: as a list of pairs.
func (mp *Mapper) mapSparseVector(c *change.Column) Mapping {
	index, wide := "int16", c.Length > math.MaxInt16
	if wide {
		index = "int32"
	}
	s := documented("io.debezium.data.SparseDoubleVector", "Sparse double vector",
		Required(index, "dimensions"), MapOf(Schema{Type: index}, Schema{Type: "double"}).As("vector"))
	return Mapping{s, func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		entries, dimensions, ok := change.SplitSparseVector(b.Bytes(v))
		switch {
		case !ok:
			return dst, ErrMalformed
		case dimensions > math.MaxInt16 && !wide && mp.Schemas:
			return dst, errWideVector
		}
		dst, err := mp.appendSparseEntries(append(jsonw.Int(append(dst, `{"dimensions":`...), dimensions), `,"vector":[`...), entries)
		return append(dst, "]}"...), err
	}, `{"dimensions":0,"vector":[]}`}
}

func (mp *Mapper) appendSparseEntries(dst, entries []byte) ([]byte, error) {
	s := &mp.buffers
	s.order, s.coordinates = s.order[:0], s.coordinates[:0]
	for len(entries) > 0 {
		index, value, rest, ok := change.CutSparseEntry(entries)
		if !ok {
			return dst, ErrMalformed
		}
		s.order = append(s.order, hashEntry(uint32(index), len(s.coordinates)))
		s.coordinates, entries = append(s.coordinates, float64(index), value), rest
	}
	if !mp.Readable {
		sortAsHashMap(s.order, 1)
	}
	for i, entry := range s.order {
		pair := s.coordinates[uint32(entry):]
		dst = append(jsonw.Int(append(jsonw.Comma(dst, i), '['), int64(pair[0])), ',')
		dst = append(jsonw.Float(dst, pair[1], 32), ']')
	}
	return dst, nil
}
