package debezium

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var errGeometry = errors.New("the value is not a geometry of the column's type: correct the row and leave the table out with --tables until the feed is past it")

// emptyCollection is the WKB of a shape with nothing in it.
const emptyCollection = `"AQcAAAAAAAAA"`

func structOf(name, doc string, fields ...schema) schema {
	return schema{Type: "struct", Name: name, Version: 1, Doc: doc, Fields: fields}
}

func geometrySchema() schema {
	extensions := optional("map", "extensions")
	extensions.Keys, extensions.Values = &schema{Type: "string"}, &schema{Type: "string"}
	s := structOf("io.debezium.data.geometry.Geometry", "Geometry", required("bytes", "wkb"), optional("int32", "srid"), extensions)
	s.Version, s.Optional = 2, true
	return s
}

func pointSchema() schema {
	return structOf("io.debezium.data.geometry.Point", "Geometry (POINT)",
		required("double", "x"), required("double", "y"), optional("bytes", "wkb"), optional("int32", "srid"))
}

const zeroPoint = `{"x":0.0,"y":0.0,"wkb":"AQEAAAAAAAAAAAAAAAAAAAAAAAAA","srid":null}`

func (e *encoder) mapGeometry(c *change.Column) mapping {
	switch {
	case e.server.Kind != change.Postgres && (c.Declared.Type == "POINT" || strings.EqualFold(c.SQLType, "point")):
		return mapping{pointSchema(), writePoint, zeroPoint}
	case e.config.Readable:
		return mapping{write: geometryWriter("}")}
	}
	return mapping{geometrySchema(), geometryWriter(`,"extensions":null}`), `{"wkb":` + emptyCollection + `,"srid":null,"extensions":null}`}
}

func geometryWriter(end string) writer {
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		srid, wkb, ok := change.SplitGeometry(b.Bytes(v))
		if !ok {
			return dst, errGeometry
		}
		return append(appendShape(append(dst, '{'), wkb, srid), end...), nil
	}
}

func writePoint(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	srid, wkb, ok := change.SplitGeometry(b.Bytes(v))
	if ok && len(wkb) == 0 {
		return dst, errZeroDate // MySQL leaves this in old rows when a required column is added
	}
	if !ok || len(wkb) != 21 {
		return dst, errGeometry
	}
	x, y := binary.LittleEndian.Uint64(wkb[5:]), binary.LittleEndian.Uint64(wkb[13:])
	if wkb[0] == 0 {
		x, y = binary.BigEndian.Uint64(wkb[5:]), binary.BigEndian.Uint64(wkb[13:])
	}
	dst = jsonw.Float(append(dst, `{"x":`...), math.Float64frombits(x), 64)
	dst = jsonw.Float(append(dst, `,"y":`...), math.Float64frombits(y), 64)
	return append(appendShape(append(dst, ','), wkb, srid), '}'), nil
}

func appendShape(dst, wkb []byte, srid uint32) []byte {
	dst = append(jsonw.Base64(append(dst, `"wkb":`...), wkb), `,"srid":`...)
	if srid == 0 {
		return append(dst, "null"...)
	}
	return jsonw.Uint(dst, uint64(srid))
}
