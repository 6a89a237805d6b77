package connect

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const (
	geometryName = "io.debezium.data.geometry.Geometry"
	// emptyCollection starts a geometry that has nothing in it.
	emptyCollection = `{"wkb":"AQcAAAAAAAAA","srid":null`
)

func documented(name, doc string, fields ...Schema) Schema {
	s := Record(name, fields...)
	s.Doc = doc
	return s
}

func geometrySchema() Schema {
	extensions := MapOf(Schema{Type: "string"}, Schema{Type: "string"}).OrNull().As("extensions")
	s := documented(geometryName, "Geometry", Required("bytes", "wkb"), Optional("int32", "srid"), extensions)
	s.Version, s.Optional = 2, true
	return s
}

func pointSchema() Schema {
	return documented("io.debezium.data.geometry.Point", "Geometry (POINT)",
		Required("double", "x"), Required("double", "y"), Optional("bytes", "wkb"), Optional("int32", "srid"))
}

const zeroPoint = `{"x":0.0,"y":0.0,"wkb":"AQEAAAAAAAAAAAAAAAAAAAAAAAAA","srid":null}`

func (mp *Mapper) mapGeometry(c *change.Column) Mapping {
	switch {
	case mp.Server != change.Postgres && (c.Declared.Type == "POINT" || strings.EqualFold(c.SQLType, "point")):
		return Mapping{pointSchema(), writePoint, zeroPoint}
	case mp.Readable || c.Type == change.Geography:
		s := documented("io.debezium.data.geometry.Geography", "Geography", Required("bytes", "wkb"), Optional("int32", "srid"))
		return Mapping{s, geometryWriter("}"), emptyCollection + "}"}
	}
	return Mapping{geometrySchema(), geometryWriter(`,"extensions":null}`), emptyCollection + `,"extensions":null}`}
}

func geometryWriter(end string) Writer {
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		srid, wkb, ok := change.SplitGeometry(b.Bytes(v))
		if !ok {
			return dst, ErrMalformed
		}
		return append(appendShape(append(dst, '{'), wkb, srid), end...), nil
	}
}

func writePoint(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	srid, wkb, ok := change.SplitGeometry(b.Bytes(v))
	if ok && len(wkb) == 0 {
		return dst, ErrZeroDate // MySQL leaves this in old rows when a required column is added
	}
	if !ok || len(wkb) != 21 {
		return dst, ErrMalformed
	}
	x, y := binary.LittleEndian.Uint64(wkb[5:]), binary.LittleEndian.Uint64(wkb[13:])
	if wkb[0] == 0 {
		x, y = binary.BigEndian.Uint64(wkb[5:]), binary.BigEndian.Uint64(wkb[13:])
	}
	dst = appendXY(dst, math.Float64frombits(x), math.Float64frombits(y))
	return append(appendShape(append(dst, ','), wkb, srid), '}'), nil
}

func appendShape(dst, wkb []byte, srid uint32) []byte {
	dst = append(jsonw.Base64(append(dst, `"wkb":`...), wkb), `,"srid":`...)
	if srid == 0 {
		return append(dst, "null"...)
	}
	return jsonw.Uint(dst, uint64(srid))
}
