package bucket

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// appendValue appends the text of a Scalar or a Span.
func appendValue(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	if v.Kind == change.Scalar {
		return appendScalar(dst, c, v)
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

func appendScalar(dst []byte, c *change.Column, v change.Value) []byte {
	switch c.Type {
	case change.Bool:
		return strconv.AppendBool(dst, v.Int() != 0)
	case change.Uint:
		return jsonw.Uint(dst, v.Uint())
	case change.Float:
		return appendFloat(dst, v.Float(), c.Bits)
	case change.Decimal, change.Money:
		return jsonw.Decimal(dst, v.Int(), c.Scale)
	case change.Date:
		return jsonw.Date(dst, v.Int())
	case change.Time:
		return jsonw.Clock(dst, v.Int(), 0)
	case change.TimeTZ:
		micros, offset := v.ZonedTime()
		if dst = jsonw.Clock(dst, micros, 0); offset >= 0 {
			dst = append(dst, '+')
		}
		if dst = jsonw.Clock(dst, offset*change.Second, 0); offset%60 == 0 {
			return dst[:len(dst)-len(":00")]
		}
		return dst
	case change.Timestamp:
		return jsonw.Timestamp(dst, v.Int(), 0)
	case change.TimestampTZ:
		return append(jsonw.Timestamp(dst, v.Int(), 0), 'Z')
	}
	return jsonw.Int(dst, v.Int())
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case bits == 32:
		return jsonw.Float(dst, f, 32)
	}
	return jsonw.Float(dst, f, 64)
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
