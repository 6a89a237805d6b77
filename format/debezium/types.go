package debezium

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// writer appends one value that is neither NULL nor unlogged.
type writer func(dst []byte, b *change.Batch, v change.Value) ([]byte, error)

// mapping is how a column travels: its Kafka Connect schema and the writer of its values.
type mapping struct {
	schema schema
	write  writer
	// zero is what Debezium puts in a required field for which it has no value.
	zero string
}

// buffers is the memory that an encoder's writers reuse.
type buffers struct {
	unscaler       jsonw.Unscaler
	raw, unescaped []byte
	coordinates    []float64
	order          []uint64
	// elements is a stack, with an entry for each array that is being written.
	elements change.Batch
}

const leaveOut = "correct the row and leave the table out with --tables until the feed is past it"

var (
	// errZeroDate asks for padding, and errJSONNull for a note: both values would otherwise pass for another.
	errZeroDate = errors.New("the date has a zero part")
	errJSONNull = errors.New("the document is JSON's null")

	errNotUTF8   = errors.New("the text is not valid UTF-8: " + leaveOut)
	errMalformed = errors.New("the value is not one of the column's type: " + leaveOut)
)

// textNames holds Debezium's names for the types that travel as their text.
var textNames = map[change.Type]string{
	change.JSON: "io.debezium.data.Json", change.UUID: "io.debezium.data.Uuid", change.XML: "io.debezium.data.Xml",
	change.LabelPath: "io.debezium.data.Ltree", change.Lexemes: "io.debezium.data.Tsvector",
}

func (e *encoder) mapColumn(c *change.Column) mapping {
	switch c.Type {
	case change.Bool:
		return mapping{schema{Type: "boolean"}, writeBool, "false"}
	case change.Int:
		return e.mapInt(c)
	case change.Uint:
		return e.mapUnsigned(c)
	case change.Year:
		return mapping{named("int32", "io.debezium.time.Year"), writeInt, "0"}
	case change.Float:
		return e.mapFloat(c)
	case change.Decimal:
		return e.mapDecimal(c)
	case change.Money:
		return e.mapMoney(c)
	case change.Bytes:
		return e.mapBytes()
	case change.Opaque:
		if e.config.UnknownAsBytes {
			return e.mapBytes()
		}
	case change.JSON:
		if e.config.Readable {
			return mapping{write: writeEmbedded}
		}
	case change.Enum:
		return e.mapLabels("io.debezium.data.Enum", c.Labels)
	case change.Set:
		return e.mapLabels("io.debezium.data.EnumSet", c.Labels)
	case change.BitString:
		return e.mapBits(c)
	case change.Date, change.Time, change.TimeTZ, change.Timestamp, change.TimestampTZ:
		return e.mapTemporal(c)
	case change.Interval:
		return e.mapInterval(c)
	case change.Geometry, change.Geography:
		return e.mapGeometry(c)
	case change.Point, change.Line, change.Segment, change.Box, change.Path, change.Polygon, change.Circle:
		return e.mapShape(c.Type)
	case change.Vector:
		return e.mapVector(c)
	case change.SparseVector:
		return e.mapSparseVector(c)
	case change.Hstore:
		return e.mapHstore()
	case change.Array:
		if !e.config.ArraysAsText {
			return e.mapArray(c)
		}
	}
	return mapText(c.Type)
}

func mapText(t change.Type) mapping {
	if name, has := textNames[t]; has {
		return mapping{named("string", name), writeText, `""`}
	}
	return mapping{schema{Type: "string"}, writeText, `""`}
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, ",", `\,`)

func (e *encoder) mapLabels(name string, labels []string) mapping {
	allowed := make([]string, len(labels))
	for i, label := range labels {
		if allowed[i] = label; e.server.Kind != change.Postgres {
			allowed[i] = labelEscaper.Replace(label)
		}
	}
	return mapping{named("string", name, "allowed", strings.Join(allowed, ",")), writeText, `""`}
}

func (e *encoder) mapBytes() mapping {
	kind, write := "string", jsonw.Base64
	switch e.config.Binary {
	case BinaryBase64:
	case BinaryBase64URL:
		write = jsonw.Base64URL
	case BinaryHex:
		write = jsonw.Hex
	default:
		kind = "bytes"
	}
	return mapping{schema{Type: kind}, func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		return write(dst, b.Bytes(v)), nil
	}, `""`}
}

func writeBool(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
	return strconv.AppendBool(dst, v.Int() != 0), nil
}

func writeText(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	return appendText(dst, b.Bytes(v))
}

func appendText(dst, text []byte) ([]byte, error) {
	dst, valid := jsonw.String(dst, text)
	if !valid {
		return dst, errNotUTF8
	}
	return dst, nil
}

func writeEmbedded(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	if string(bytes.TrimSpace(b.Bytes(v))) == "null" {
		return dst, errJSONNull
	}
	return jsonw.Embed(dst, b.Bytes(v)), nil
}

// written renders a value from its SQL text while a plan is made.
func (m mapping) written(c *change.Column, text string) (string, error) {
	var b change.Batch
	v, err := b.Parse(c, []byte(text))
	if err != nil {
		return "", err
	}
	value, err := m.write(nil, &b, v)
	return string(value), err
}

// withZero sets the zero from SQL text that is known to be good.
func (m mapping) withZero(c *change.Column, text string) mapping {
	m.zero, _ = m.written(c, text)
	return m
}
