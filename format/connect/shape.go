package connect

import (
	"encoding/binary"
	"math"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// shapeWriter appends a shape from its coordinates. Only a path can be open.
type shapeWriter func(dst []byte, xy []float64, open bool) []byte

// The kinds of shape in WKB.
const (
	wkbPoint      = 1
	wkbLineString = 2
	wkbPolygon    = 3
)

// mapShape takes PostgreSQL's own geometric types.
func (mp *Mapper) mapShape(shape change.Type) Mapping {
	s, write, zero := mp.shapeType(shape)
	if mp.Readable && s.Name == geometryName {
		write = listWriter(shape)
	}
	return Mapping{s, func(dst []byte, b *change.Batch, v change.Value) (_ []byte, err error) {
		text, ok := b.Bytes(v), false
		if mp.buffers.coordinates, ok = change.AppendCoordinates(mp.buffers.coordinates[:0], shape, text); !ok {
			return dst, ErrMalformed
		}
		return write(dst, mp.buffers.coordinates, text[0] == '['), nil
	}, zero}
}

func (mp *Mapper) shapeType(shape change.Type) (_ Schema, _ shapeWriter, zero string) {
	withZero := func(s Schema, write shapeWriter, xy ...float64) (Schema, shapeWriter, string) {
		return s, write, string(write(nil, xy, false))
	}
	switch shape {
	case change.Point:
		return withZero(pointSchema(), mp.appendPoint, 0, 0)
	case change.Line:
		s := documented("io.debezium.data.geometry.Line", "Geometry (LINE)", Required("double", "a"), Required("double", "b"), Required("double", "c"))
		return withZero(s.OrNull(), appendLine, 0, 1, 0)
	case change.Circle:
		s := documented("io.debezium.data.geometry.Circle", "Geometry (CIRCLE)", pointSchema().As("center"), Required("double", "radius"))
		return withZero(s.OrNull(), mp.appendCircle, 0, 0, 0)
	case change.Segment:
		return withZero(geometrySchema(), func(dst []byte, xy []float64, _ bool) []byte { return mp.appendLineString(dst, xy, `"lseg"`) }, 0, 0, 1, 0)
	case change.Box:
		return withZero(geometrySchema(), mp.appendBox, 0, 0, 1, 1)
	case change.Polygon:
		return withZero(geometrySchema(), func(dst []byte, xy []float64, _ bool) []byte { return mp.appendRing(dst, xy, `"polygon"`) }, 0, 0, 1, 0, 0, 1)
	}
	return geometrySchema(), mp.appendPath, string(mp.appendLineString(nil, []float64{0, 0, 1, 0}, `"path"`))
}

func appendXY(dst []byte, x, y float64) []byte {
	return jsonw.Float(append(jsonw.Float(append(dst, `{"x":`...), x, 64), `,"y":`...), y, 64)
}

// listWriter writes the readable form of a shape that has several points.
func listWriter(shape change.Type) shapeWriter {
	return func(dst []byte, xy []float64, open bool) []byte {
		if shape == change.Path {
			dst = append(dst, `{"points":`...)
		}
		dst = append(dst, '[')
		for i := 0; i < len(xy); i += 2 {
			dst = append(appendXY(jsonw.Comma(dst, i), xy[i], xy[i+1]), '}')
		}
		switch {
		case shape != change.Path:
			return append(dst, ']')
		case open:
			return append(dst, `],"closed":false}`...)
		}
		return append(dst, `],"closed":true}`...)
	}
}

func (mp *Mapper) appendPoint(dst []byte, xy []float64, _ bool) []byte {
	if dst = appendXY(dst, xy[0], xy[1]); !mp.Readable {
		mp.buffers.raw = appendDoubles(startWKB(mp.buffers.raw, wkbPoint), xy[:2])
		dst = appendShape(append(dst, ','), mp.buffers.raw, 0)
	}
	return append(dst, '}')
}

func appendLine(dst []byte, abc []float64, _ bool) []byte {
	dst = jsonw.Float(append(dst, `{"a":`...), abc[0], 64)
	dst = jsonw.Float(append(dst, `,"b":`...), abc[1], 64)
	return append(jsonw.Float(append(dst, `,"c":`...), abc[2], 64), '}')
}

func (mp *Mapper) appendCircle(dst []byte, xy []float64, _ bool) []byte {
	dst = mp.appendPoint(append(dst, `{"center":`...), xy, false)
	return append(jsonw.Float(append(dst, `,"radius":`...), xy[2], 64), '}')
}

func (mp *Mapper) appendPath(dst []byte, xy []float64, open bool) []byte {
	if open {
		return mp.appendLineString(dst, xy, `"path","closed":"false"`)
	}
	return mp.appendLineString(dst, xy, `"path","closed":"true"`)
}

func (mp *Mapper) appendBox(dst []byte, xy []float64, _ bool) []byte {
	ring := [...]float64{xy[0], xy[1], xy[0], xy[3], xy[2], xy[3], xy[2], xy[1], xy[0], xy[1]}
	mp.buffers.raw = appendDoubles(startWKB(mp.buffers.raw, wkbPolygon, 1, 5), ring[:])
	return appendExtended(dst, mp.buffers.raw, `"box"`)
}

func (mp *Mapper) appendRing(dst []byte, xy []float64, extensions string) []byte {
	var closing []float64
	if last := xy[len(xy)-2:]; len(xy) > 2 && (last[0] != xy[0] || last[1] != xy[1]) {
		closing = xy[:2]
	}
	mp.buffers.raw = appendDoubles(appendDoubles(startWKB(mp.buffers.raw, wkbPolygon, 1, (len(xy)+len(closing))/2), xy), closing)
	return appendExtended(dst, mp.buffers.raw, extensions)
}

func (mp *Mapper) appendLineString(dst []byte, xy []float64, extensions string) []byte {
	mp.buffers.raw = appendDoubles(startWKB(mp.buffers.raw, wkbLineString, len(xy)/2), xy)
	return appendExtended(dst, mp.buffers.raw, extensions)
}

// appendExtended writes a geometry whose extensions say which of PostgreSQL's types it was.
func appendExtended(dst, wkb []byte, extensions string) []byte {
	dst = append(appendShape(append(dst, '{'), wkb, 0), `,"extensions":{"type":`...)
	return append(append(dst, extensions...), "}}"...)
}

// startWKB overwrites a buffer with the byte order, the kind of shape and its counts.
func startWKB(buffer []byte, header ...int) []byte {
	const littleEndian = 1
	wkb := append(buffer[:0], littleEndian) //nolint:gocritic // the caller stores it
	for _, n := range header {
		wkb = binary.LittleEndian.AppendUint32(wkb, uint32(n))
	}
	return wkb
}

func appendDoubles(wkb []byte, numbers []float64) []byte {
	const javaNaN = 0x7FF8 << 48
	for _, f := range numbers {
		bits := math.Float64bits(f)
		if math.IsNaN(f) {
			bits = javaNaN
		}
		wkb = binary.LittleEndian.AppendUint64(wkb, bits)
	}
	return wkb
}
