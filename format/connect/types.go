package connect

import (
	"errors"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const leaveOut = "correct the row and leave the table out with --tables until the feed is past it"

var (
	// ErrZeroDate is a Writer's request for padding, since the value would otherwise pass for another.
	ErrZeroDate = errors.New("the date has a zero part")
	// ErrJSONNull is a Writer's request for a null that is noted, since it would otherwise pass for SQL's.
	ErrJSONNull = errors.New("the document is JSON's null")

	errNotUTF8 = errors.New("the text is not valid UTF-8: " + leaveOut)
	// ErrMalformed is a Writer's refusal of text that it cannot read.
	ErrMalformed = errors.New("the value is not one of the column's type: " + leaveOut)
)

// textNames holds Debezium's names for the types that travel as their text.
var textNames = map[change.Type]string{
	change.JSON: "io.debezium.data.Json", change.UUID: "io.debezium.data.Uuid", change.XML: "io.debezium.data.Xml",
	change.LabelPath: "io.debezium.data.Ltree", change.Lexemes: "io.debezium.data.Tsvector",
}

// Standard is Map without the Override, which may call it to start from Debezium's mapping.
func (mp *Mapper) Standard(c *change.Column) Mapping {
	switch c.Type {
	case change.Bool:
		return Mapping{Schema{Type: "boolean"}, WriteBool, "false"}
	case change.Int:
		return mp.mapInt(c)
	case change.Uint:
		return mp.mapUnsigned(c)
	case change.Year:
		return Mapping{Named("int32", "io.debezium.time.Year"), WriteInt, "0"}
	case change.Float:
		return mp.mapFloat(c)
	case change.Decimal:
		return mp.mapDecimal(c)
	case change.Money:
		return mp.mapMoney(c)
	case change.Bytes:
		return mp.mapBytes()
	case change.Opaque:
		if mp.UnknownAsBytes {
			return mp.mapBytes()
		}
	case change.JSON:
		return mp.mapJSON(c)
	case change.Enum:
		return mp.mapLabels("io.debezium.data.Enum", c.Labels)
	case change.Set:
		return mp.mapLabels("io.debezium.data.EnumSet", c.Labels)
	case change.BitString:
		return mp.mapBits(c)
	case change.Date, change.Time, change.TimeTZ, change.Timestamp, change.TimestampTZ:
		return mp.mapTemporal(c)
	case change.Interval:
		return mp.mapInterval(c)
	case change.Geometry, change.Geography:
		return mp.mapGeometry(c)
	case change.Point, change.Line, change.Segment, change.Box, change.Path, change.Polygon, change.Circle:
		return mp.mapShape(c.Type)
	case change.Vector:
		return mp.mapVector(c)
	case change.SparseVector:
		return mp.mapSparseVector(c)
	case change.Hstore:
		return mp.mapHstore()
	case change.Array:
		if !mp.ArraysAsText {
			return mp.mapArray(c)
		}
	}
	return mapText(c.Type)
}

func mapText(t change.Type) Mapping {
	if name, has := textNames[t]; has {
		return Mapping{Named("string", name), WriteText, `""`}
	}
	return Mapping{Schema{Type: "string"}, WriteText, `""`}
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, ",", `\,`)

func (mp *Mapper) mapLabels(name string, labels []string) Mapping {
	allowed := make([]string, len(labels))
	for i, label := range labels {
		if allowed[i] = label; mp.Server != change.Postgres {
			allowed[i] = labelEscaper.Replace(label)
		}
	}
	return Mapping{Named("string", name, "allowed", strings.Join(allowed, ",")), WriteText, `""`}
}

func (mp *Mapper) mapBytes() Mapping {
	kind, write := "string", jsonw.Base64
	switch mp.Binary {
	case BinaryBase64:
	case BinaryBase64URL:
		write = jsonw.Base64URL
	case BinaryHex:
		write = jsonw.Hex
	default:
		kind = "bytes"
	}
	return Mapping{Schema{Type: kind}, func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		return write(dst, b.Bytes(v)), nil
	}, `""`}
}

// WriteBool is the Writer of a Scalar as true or false.
func WriteBool(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
	return strconv.AppendBool(dst, v.Int() != 0), nil
}

// WriteText is the Writer of a Span as a string.
func WriteText(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	return AppendText(dst, b.Bytes(v))
}

// AppendText appends a JSON string, and refuses text that is not UTF-8.
func AppendText(dst, text []byte) ([]byte, error) {
	dst, valid := jsonw.String(dst, text)
	if !valid {
		return dst, errNotUTF8
	}
	return dst, nil
}
