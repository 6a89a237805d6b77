package debezium

import (
	"bytes"
	"errors"
	"fmt"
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

	errNotUTF8   = errors.New("the text is not valid UTF-8: correct the row and leave the table out with --tables until the feed is past it")
	errNonFinite = errors.New("a precise decimal cannot carry NaN or infinity: use --with decimal.handling.mode=string")
	errUnsigned  = errors.New("the value is above the largest int64: use --with bigint.unsigned.handling.mode=precise")
)

func (e *encoder) mapColumn(c *change.Column) mapping {
	switch c.Type {
	case change.Bool:
		return mapping{schema{Type: "boolean"}, writeBool, "false"}
	case change.Int:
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
		return mapping{e.enumSchema(c.Labels), writeText, `""`}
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

func (e *encoder) enumSchema(labels []string) schema {
	allowed := make([]string, len(labels))
	for i, label := range labels {
		if allowed[i] = label; e.server.Kind == change.MySQL {
			allowed[i] = strings.ReplaceAll(label, ",", `\,`)
		}
	}
	return named("string", "io.debezium.data.Enum", "allowed", strings.Join(allowed, ","))
}

func writeBool(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
	return strconv.AppendBool(dst, v.Int() != 0), nil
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
	// Debezium takes MySQL's FLOAT(M,D) for a double.
	if bits == 64 || c.Precision > 0 && !e.config.Readable {
		kind, bits = "double", 64
	}
	return mapping{schema{Type: kind}, func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		return jsonw.Float(dst, v.Float(), bits), nil
	}, "0.0"}
}

func decimalSchema(precision, scale int) schema {
	s := named("bytes", "org.apache.kafka.connect.data.Decimal", "scale", strconv.Itoa(scale))
	if precision > 0 {
		s.Parameters = append(s.Parameters, "connect.decimal.precision", strconv.Itoa(precision))
	}
	return s
}

func (e *encoder) mapDecimal(c *change.Column) mapping {
	scale := c.Scale
	literal := func(dst []byte, b *change.Batch, v change.Value) []byte {
		if v.Kind == change.Scalar {
			return jsonw.Decimal(dst, v.Int(), scale)
		}
		return append(dst, b.Bytes(v)...)
	}
	switch {
	case e.config.Decimals == DecimalString:
		return mapping{schema{Type: "string"}, func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			return append(literal(append(dst, '"'), b, v), '"'), nil
		}, `"0"`}
	case e.config.Decimals == DecimalDouble:
		return mapping{schema{Type: "double"}, func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			f, err := strconv.ParseFloat(string(literal(dst, b, v)[len(dst):]), 64)
			if err != nil {
				return dst, errors.New("the value is too large for a double: use --with decimal.handling.mode=string")
			}
			return jsonw.Float(dst, f, 64), nil
		}, "0.0"}
	case c.Precision == 0:
		s := named("struct", "io.debezium.data.VariableScaleDecimal")
		s.Doc, s.Fields = "Variable scaled decimal", []schema{{Type: "int32", Field: "scale"}, {Type: "bytes", Field: "value"}}
		return mapping{s, e.writeVariableScale, `{"scale":0,"value":"AA=="}`}
	}
	return mapping{decimalSchema(c.Precision, scale), func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		if v.Kind == change.Scalar {
			return jsonw.TwosComplement(dst, v.Int()), nil
		}
		return e.writeUnscaled(dst, b.Bytes(v), scale)
	}, `"AA=="`}
}

func (e *encoder) writeVariableScale(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	_, fraction, _ := bytes.Cut(b.Bytes(v), []byte("."))
	scale := len(bytes.TrimRight(fraction, "0"))
	dst = append(jsonw.Int(append(dst, `{"scale":`...), int64(scale)), `,"value":`...)
	dst, err := e.writeUnscaled(dst, b.Bytes(v), scale)
	return append(dst, '}'), err
}

func (e *encoder) writeUnscaled(dst, literal []byte, scale int) ([]byte, error) {
	if change.IsNonFinite(literal) {
		return dst, errNonFinite
	}
	dst, exact := e.unscaler.Append(dst, literal, scale)
	if !exact {
		return dst, fmt.Errorf("the value has more than %d decimal places: use --with decimal.handling.mode=string", scale)
	}
	return dst, nil
}
