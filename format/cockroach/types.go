package cockroach

import (
	"encoding/hex"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// types maps columns to the values of CockroachDB's to_jsonb, and to the schemas of its enriched envelope.
type types struct {
	connect.Mapper
	printer
	nullAsObject bool
	// inArray is set while an array's elements are mapped.
	inArray bool
}

func mapping(schemaType, name string, write connect.Writer) connect.Mapping {
	return connect.Mapping{Schema: connect.Schema{Type: schemaType, Name: name}, Write: write}
}

func (t *types) mapColumn(c *change.Column) connect.Mapping {
	switch c.Type {
	case change.Bool:
		return mapping("boolean", "", connect.WriteBool)
	case change.Int, change.Year:
		return mapping("int64", "", connect.WriteInt)
	case change.Uint:
		if c.Bits == 64 {
			return mapDecimal(t.Standard(c).Write, 20, 0)
		}
		return mapping("int64", "", connect.WriteInt)
	case change.Float:
		return mapping("float64", "", floatWriter(c.Bits))
	case change.Decimal, change.Money:
		return mapDecimal(decimalWriter(c.Scale), c.Precision, c.Scale)
	case change.Bytes:
		return mapping("bytes", "", writeBytes)
	case change.JSON:
		return mapping("json", "", t.documentWriter(c.Unchecked, t.inArray))
	case change.Hstore:
		return mapping("json", "", t.respelled(t.Standard(c).Write))
	case change.Date, change.Time, change.TimeTZ, change.Timestamp, change.TimestampTZ, change.Interval:
		return t.mapTemporal(c)
	case change.Geometry:
		return mapping("struct", "geometry", writeGeometry)
	case change.Geography:
		return mapping("struct", "geography", writeGeometry)
	case change.Vector:
		return mapping("string", "", connect.VectorText('g'))
	case change.Array:
		nested := t.inArray
		t.inArray = true
		m := t.Standard(c)
		t.inArray, m.Schema.Items.Optional, m.Write = nested, false, t.respelled(m.Write)
		return m
	}
	return mapping("string", "", t.writeText)
}

// respelled passes a writer's JSON through the printer.
func (t *types) respelled(write connect.Writer) connect.Writer {
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		start := len(dst)
		dst, err := write(dst, b, v)
		if err != nil {
			return dst, err
		}
		return t.canonical(dst, start), nil
	}
}

func (t *types) writeText(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	start := len(dst)
	dst, err := connect.WriteText(dst, b, v)
	if escaped := len(dst)-start > len(b.Bytes(v))+len(`""`); escaped && err == nil {
		dst = t.canonical(dst, start)
	}
	return dst, err
}

func (t *types) documentWriter(unchecked, element bool) connect.Writer {
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		start, document := len(dst), b.Bytes(v)
		if !utf8.Valid(document) || unchecked && !jsonw.Valid(document) {
			return t.writeText(dst, b, v)
		}
		switch dst, ok := t.print(dst, document); {
		case !ok:
			return dst, connect.ErrMalformed
		case string(dst[start:]) != "null":
			return dst, nil
		case t.nullAsObject:
			return append(dst[:start], `{"__crdb_json_null__": true}`...), nil
		case element:
			return dst, nil
		}
		return dst, connect.ErrJSONNull
	}
}

func mapDecimal(write connect.Writer, precision, scale int) connect.Mapping {
	m := mapping("float64", "decimal", write)
	m.Schema.Parameters = []string{"precision", strconv.Itoa(precision), "scale", strconv.Itoa(scale)}
	return m
}

func decimalWriter(scale int) connect.Writer {
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		switch {
		case v.Kind == change.Scalar:
			return jsonw.AsBigDecimal(jsonw.Decimal(dst, v.Int(), scale), len(dst)), nil
		case change.IsNonFinite(b.Bytes(v)):
			return connect.WriteText(dst, b, v)
		}
		return appendNumber(dst, b.Bytes(v)), nil
	}
}

func floatWriter(bits int) connect.Writer {
	return func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		return appendFloat(dst, v.Float(), bits), nil
	}
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return jsonw.Float(dst, f, bits)
	}
	var digits [32]byte
	return appendNumber(dst, strconv.AppendFloat(digits[:0], f, 'e', -1, bits))
}

func writeBytes(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	return append(hex.AppendEncode(append(dst, `"\\x`...), b.Bytes(v)), '"'), nil
}
