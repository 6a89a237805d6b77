package debezium

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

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
