package change

import (
	"encoding/binary"
	"encoding/hex"
)

// SplitGeometry takes a Geometry apart. The empty value, which MySQL can store, has no shape.
func SplitGeometry(value []byte) (srid uint32, wkb []byte, ok bool) {
	if len(value) < 4 {
		return 0, nil, len(value) == 0
	}
	return binary.LittleEndian.Uint32(value), value[4:], true
}

// parseEWKB reads PostGIS's hexadecimal: the byte order, the kind of shape with flags, and the SRID if one is flagged.
func parseEWKB(b *Batch, text []byte) (Value, bool) {
	const hasSRID = 0x20000000
	data, err := hex.AppendDecode(append(b.Data, 0, 0, 0, 0), text)
	srid, ewkb := data[len(b.Data):], data[len(b.Data)+4:]
	if err != nil || len(ewkb) < 9 {
		return Value{}, false
	}
	kind, id := binary.LittleEndian.Uint32(ewkb[1:]), binary.LittleEndian.Uint32(ewkb[5:])
	if ewkb[0] == 0 {
		kind, id = binary.BigEndian.Uint32(ewkb[1:]), binary.BigEndian.Uint32(ewkb[5:])
	}
	if kind&hasSRID != 0 {
		binary.LittleEndian.PutUint32(srid, id)
	}
	return b.Extend(data), true
}

// AppendCoordinates appends the numbers in a value of one of PostgreSQL's own shapes, from Point to Circle.
// It reports false unless there are as many as the shape has.
func AppendCoordinates(dst []float64, shape Type, text []byte) ([]float64, bool) {
	first, start := len(dst), 0
	for i, c := range text {
		switch c {
		case '(', ')', '[', ']', '{', '}', '<', '>', ',':
			if start < i {
				f, ok := ParseFloat(text[start:i], 64)
				if !ok {
					return dst, false
				}
				dst = append(dst, f)
			}
			start = i + 1
		}
	}
	count := len(dst) - first
	fits := count > 0 && count%2 == 0
	switch shape {
	case Point:
		fits = count == 2
	case Line, Circle:
		fits = count == 3
	case Segment, Box:
		fits = count == 4
	}
	return dst, fits && start == len(text)
}
