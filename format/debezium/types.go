package debezium

import (
	"bytes"
	"errors"
	"math"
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

var (
	// errZeroDate asks for padding, and errJSONNull for a note: both values would otherwise pass for another.
	errZeroDate = errors.New("the date has a zero part")
	errJSONNull = errors.New("the document is JSON's null")

	errNotBoolean = errors.New("the column is declared BOOLEAN and holds a number other than 0 and 1: use --format json")
	errNotUTF8    = errors.New("the text is not valid UTF-8: correct the row and leave the table out with --tables until the feed is past it")
	errNonFinite  = errors.New("a precise decimal cannot carry NaN or infinity: use --with decimal.handling.mode=string")
	errUnsigned   = errors.New("the value is above the largest int64: use --with bigint.unsigned.handling.mode=precise")
)

func (e *encoder) mapColumn(c *change.Column) mapping {
	switch c.Type {
	case change.Bool:
		return mapping{schema{Type: "boolean"}, writeBool, "false"}
	case change.Int:
		if isDeclaredBoolean(c) && !e.config.Readable {
			return mapping{schema{Type: "boolean"}, writeDeclaredBoolean, "false"}
		}
		return mapping{intSchema(c.Bits), writeInt, "0"}
	case change.Uint:
		return e.mapUnsigned(c)
	case change.Year:
		return mapping{named("int32", "io.debezium.time.Year"), writeInt, "0"}
	case change.Float:
		return e.mapFloat(c)
	case change.Decimal:
		return e.mapDecimal(c)
	case change.Bytes:
		return mapping{schema{Type: "bytes"}, writeBytes, `""`}
	case change.JSON:
		if e.config.Readable {
			return mapping{write: writeEmbedded}
		}
		return mapping{named("string", "io.debezium.data.Json"), writeText, `""`}
	case change.UUID:
		return mapping{named("string", "io.debezium.data.Uuid"), writeText, `""`}
	case change.Enum:
		return mapping{e.labelSchema("io.debezium.data.Enum", c.Labels), writeText, `""`}
	case change.Set:
		return mapping{e.labelSchema("io.debezium.data.EnumSet", c.Labels), writeText, `""`}
	case change.BitString:
		return e.mapBits(c)
	case change.Geometry:
		return e.mapGeometry(c)
	case change.Vector:
		return e.mapVector(c)
	case change.Date, change.Time, change.TimeTZ, change.Timestamp, change.TimestampTZ:
		return e.mapTemporal(c)
	}
	return mapping{schema{Type: "string"}, writeText, `""`}
}

func intSchema(bits int) schema {
	width := 8
	for width < min(bits, 64) {
		width *= 2
	}
	return schema{Type: "int" + strconv.Itoa(width)}
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, ",", `\,`)

func (e *encoder) labelSchema(name string, labels []string) schema {
	allowed := make([]string, len(labels))
	for i, label := range labels {
		if allowed[i] = label; e.server.Kind != change.Postgres {
			allowed[i] = labelEscaper.Replace(label)
		}
	}
	return named("string", name, "allowed", strings.Join(allowed, ","))
}

func writeBool(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
	return strconv.AppendBool(dst, v.Int() != 0), nil
}

// isDeclaredBoolean reports whether a MySQL TINYINT was spelled BOOLEAN.
func isDeclaredBoolean(c *change.Column) bool {
	return c.Declared.Type == "BOOLEAN" || c.Declared.Type == "BOOL"
}

func writeDeclaredBoolean(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	if v.Uint() > 1 {
		return dst, errNotBoolean
	}
	return writeBool(dst, b, v)
}

func writeInt(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
	return jsonw.Int(dst, v.Int()), nil
}

func writeText(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	dst, valid := jsonw.String(dst, b.Bytes(v))
	if !valid {
		return dst, errNotUTF8
	}
	return dst, nil
}

func writeBytes(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	return jsonw.Base64(dst, b.Bytes(v)), nil
}

func writeEmbedded(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	if string(bytes.TrimSpace(b.Bytes(v))) == "null" {
		return dst, errJSONNull
	}
	return jsonw.Embed(dst, b.Bytes(v)), nil
}

func (e *encoder) mapUnsigned(c *change.Column) mapping {
	if c.Bits == 64 && e.config.PreciseUnsigned {
		return mapping{decimalSchema(0, 0), func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
			var digits [20]byte
			dst, _ = e.unscaler.Append(dst, strconv.AppendUint(digits[:0], v.Uint(), 10), 0)
			return dst, nil
		}, `"AA=="`}
	}
	typed := !e.config.Readable
	return mapping{intSchema(c.Bits + 1), func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		if typed && v.Uint() > math.MaxInt64 {
			return dst, errUnsigned
		}
		return jsonw.Uint(dst, v.Uint()), nil
	}, "0"}
}

func (e *encoder) mapFloat(c *change.Column) mapping {
	kind, bits := "float", c.Bits
	spelling, _, _ := strings.Cut(c.Declared.Type, " ")
	switch {
	case e.config.Readable:
	case spelling == "REAL": // a double, which Debezium declares as a float; we keep all its digits
	case bits == 64, c.Declared.Scale != nil && e.server.Kind != change.Postgres, spelling == "" && c.Precision > 0, spelling == "FLOAT4":
		// Debezium takes MySQL's FLOAT(M,D) and FLOAT4 for doubles.
		kind, bits = "double", 64
	}
	return mapping{schema{Type: kind}, func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		return jsonw.Float(dst, v.Float(), bits), nil
	}, "0.0"}
}
