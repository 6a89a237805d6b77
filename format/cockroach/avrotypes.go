package cockroach

import (
	"encoding/binary"
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var errInfinite = errors.New("a date or timestamp in Avro cannot be infinite: use --with encoding=json until the feed is past it")

// mapToAvro is mapColumn for Avro. A schema's name is its logical type, and a decimal's parameters its precision and scale.
func (t *types) mapToAvro(c *change.Column) connect.Mapping {
	switch c.Type {
	case change.Bool, change.Int, change.Year, change.TimeTZ, change.Vector:
		m := t.mapColumn(c)
		return mapping(m.Schema.Type, "", m.Write)
	case change.Uint:
		if c.Bits == 64 {
			return mapAvroDecimal(t.Standard(c).Write, 20, 0)
		}
		return t.mapColumn(c)
	case change.Float:
		return mapping("double", "", floatWriter(c.Bits))
	case change.Money:
		return t.mapToAvro(&change.Column{Type: change.Decimal, Precision: 19, Scale: c.Scale})
	case change.Decimal:
		if c.Precision == 0 || c.Scale < 0 || c.Scale > c.Precision { // which Avro's decimal cannot say
			return mapping("string", "", (&connect.Mapper{Readable: true, Modes: connect.Modes{Decimals: connect.DecimalString}}).Standard(c).Write)
		}
		return mapAvroDecimal(t.Standard(c).Write, c.Precision, c.Scale)
	case change.Bytes:
		return t.Standard(c)
	case change.Hstore:
		return mapping("string", "", t.Standard(c).Write)
	case change.JSON:
		return mapping("string", "", t.quotedDocument(c.Unchecked))
	case change.Date:
		return mapping("int32", "date", finite(t.Standard(c).Write))
	case change.Time:
		return mapping("int64", "time-micros", connect.WriteInt)
	case change.Timestamp, change.TimestampTZ:
		return mapping("int64", "timestamp-micros", finite(t.Standard(&change.Column{Type: change.Timestamp}).Write))
	case change.BitString:
		return connect.Mapping{Schema: connect.ListOf(connect.Schema{Type: "int64", Name: "word"}), Write: writeWords}
	case change.Geometry, change.Geography:
		return mapping("bytes", "", ewkbWriter())
	case change.Array:
		if !t.ArraysAsText {
			element, array := *c.Element, *c
			element.Nullable, array.Element = true, &element
			return t.Standard(&array)
		}
	}
	return mapping("string", "", connect.WriteText)
}

// avroType lets every column be null, so that each version of a table is compatible with the next.
func avroType(s connect.Schema) avro.Type {
	t := avro.Type{Kind: avro.Array}.OrNull()
	switch {
	case s.Name == "word": // of a bit string
		return avro.Type{Kind: avro.Long}
	case s.Type == "array":
		t.Items = new(avroType(*s.Items))
	default:
		if t.Kind = avro.FromConnect(connect.Schema{Type: s.Type}).Kind; s.Name != "" {
			t.Properties = avro.Property("logicalType", s.Name)
		}
	}
	if s.Name == "decimal" {
		t.Union = avro.NullFirstStringLast
		t.Properties += `,"precision":` + s.Parameters[0] + `,"scale":` + s.Parameters[1]
	}
	return t
}

func mapAvroDecimal(write connect.Writer, precision, scale int) connect.Mapping {
	m := mapping("bytes", "decimal", func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		if v.Kind == change.Span && change.IsNonFinite(b.Bytes(v)) {
			return append(dst, b.Bytes(v)...), nil
		}
		return write(dst, b, v)
	})
	m.Schema.Parameters = []string{strconv.Itoa(precision), strconv.Itoa(scale)}
	return m
}

func finite(write connect.Writer) connect.Writer {
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		if v.Kind == change.Span && change.IsInfinity(b.Bytes(v)) {
			return dst, errInfinite
		}
		return write(dst, b, v)
	}
}

func (t *types) quotedDocument(unchecked bool) connect.Writer {
	var text []byte
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		document, ok := b.Bytes(v), false
		if !utf8.Valid(document) || unchecked && !jsonw.Valid(document) {
			return connect.AppendText(dst, document)
		}
		if text, ok = t.print(text[:0], document); !ok {
			return dst, connect.ErrMalformed
		}
		return connect.AppendText(dst, text)
	}
}

// writeWords writes how many bits of the last word are used, and then the words, each filled from its highest bit.
func writeWords(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	digits := b.Bytes(v)
	dst = jsonw.Int(append(dst, '['), int64((len(digits)-1)%64+1))
	for ; len(digits) > 0; digits = digits[min(64, len(digits)):] {
		var word uint64
		for i, digit := range digits[:min(64, len(digits))] {
			word |= uint64(digit&1) << (63 - i)
		}
		dst = jsonw.Int(append(dst, ','), int64(word))
	}
	return append(dst, ']'), nil
}

// ewkbWriter puts the SRID inside a shape that does not have it there.
func ewkbWriter() connect.Writer {
	var ewkb []byte
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		srid, wkb, ok := change.SplitGeometry(b.Bytes(v))
		if !ok {
			return dst, connect.ErrMalformed
		}
		r := shapeReader{rest: wkb}
		r.bigEndian = r.read(1) == 0
		kind, order := uint32(r.read(4)), binary.AppendByteOrder(binary.LittleEndian)
		if srid == 0 || r.failed || kind&hasSRID != 0 {
			return jsonw.Base64(dst, wkb), nil
		} else if r.bigEndian {
			order = binary.BigEndian
		}
		ewkb = append(order.AppendUint32(order.AppendUint32(append(ewkb[:0], wkb[0]), kind|hasSRID), srid), r.rest...)
		return jsonw.Base64(dst, ewkb), nil
	}
}
