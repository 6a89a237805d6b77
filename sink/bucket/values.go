package bucket

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// appendValue appends the text of a Scalar or a Span.
func appendValue(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	if v.Kind == change.Scalar {
		return appendScalar(dst, b, c, v)
	}
	switch data := b.Bytes(v); c.Type {
	case change.Bytes:
		return base64.StdEncoding.AppendEncode(dst, data)
	case change.Geometry, change.Geography:
		return hex.AppendEncode(dst, appendEWKB(nil, data))
	case change.Vector:
		return jsonw.Vector(dst, data, 'g')
	default:
		return append(dst, data...)
	}
}

// isVerbatim reports whether the text of a column's Spans is their bytes.
func isVerbatim(c *change.Column) bool {
	return c.Type != change.Bytes && c.Type != change.Geometry && c.Type != change.Geography && c.Type != change.Vector
}

// appendScalar differs from SQL's text only in its times, which are ISO 8601.
func appendScalar(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	switch c.Type {
	case change.Date:
		return jsonw.Date(dst, v.Int())
	case change.TimeTZ:
		return bytes.TrimSuffix(sqlliteral.Text(dst, b, c, v), []byte(":00"))
	case change.Timestamp:
		return jsonw.Timestamp(dst, v.Int(), 0)
	case change.TimestampTZ:
		return append(jsonw.Timestamp(dst, v.Int(), 0), 'Z')
	}
	return sqlliteral.Text(dst, b, c, v)
}

// appendEWKB appends a Geometry as PostGIS writes it, with any SRID after the kind of shape.
func appendEWKB(dst, geometry []byte) []byte {
	const hasSRID = 0x20000000
	srid, wkb, _ := change.SplitGeometry(geometry)
	if srid == 0 || len(wkb) < 5 {
		return append(dst, wkb...)
	}
	var order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	} = binary.LittleEndian
	if wkb[0] == 0 {
		order = binary.BigEndian
	}
	kind := order.Uint32(wkb[1:])
	if kind&hasSRID != 0 {
		return append(dst, wkb...)
	}
	return append(order.AppendUint32(order.AppendUint32(append(dst, wkb[0]), kind|hasSRID), srid), wkb[5:]...)
}
