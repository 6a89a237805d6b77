package change

import "encoding/binary"

// SplitGeometry takes a Geometry apart. The empty value, which MySQL can store, has no shape.
func SplitGeometry(value []byte) (srid uint32, wkb []byte, ok bool) {
	if len(value) < 4 {
		return 0, nil, len(value) == 0
	}
	return binary.LittleEndian.Uint32(value), value[4:], true
}
