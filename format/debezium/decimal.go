package debezium

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var (
	errNonFinite = errors.New("a precise decimal cannot carry NaN or infinity: use --with decimal.handling.mode=string")
	errNotDouble = errors.New("the value is too large for a double: use --with decimal.handling.mode=string")
)

func decimalSchema(precision, scale int) schema {
	s := named("bytes", "org.apache.kafka.connect.data.Decimal", "scale", strconv.Itoa(scale))
	if precision > 0 {
		s.Parameters = append(s.Parameters, "connect.decimal.precision", strconv.Itoa(precision))
	}
	return s
}

func appendLiteral(dst []byte, b *change.Batch, v change.Value, scale int) []byte {
	if v.Kind == change.Scalar {
		return jsonw.Decimal(dst, v.Int(), scale)
	}
	return append(dst, b.Bytes(v)...)
}

func (e *encoder) mapDecimal(c *change.Column) mapping {
	scale := c.Scale
	switch {
	case e.config.Decimals == DecimalString:
		return mapping{schema{Type: "string"}, e.literalWriter(scale), zeroAtScale(scale)}
	case e.config.Decimals == DecimalDouble:
		return mapping{schema{Type: "double"}, func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			e.buffers.raw = appendLiteral(e.buffers.raw[:0], b, v, scale)
			f, ok := change.ParseFloat(e.buffers.raw, 64)
			if !ok {
				return dst, errNotDouble
			}
			return jsonw.Float(dst, f, 64), nil
		}, "0.0"}
	case c.Precision == 0:
		s := documented("io.debezium.data.VariableScaleDecimal", "Variable scaled decimal", required("int32", "scale"), required("bytes", "value"))
		return mapping{s, e.writeVariableScale, `{"scale":0,"value":"AA=="}`}
	}
	return mapping{decimalSchema(c.Precision, scale), func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		if v.Kind == change.Scalar {
			return jsonw.TwosComplement(dst, v.Int()), nil
		}
		return e.writeUnscaled(dst, b.Bytes(v), scale)
	}, `"AA=="`}
}

func zeroAtScale(scale int) string {
	return `"` + strconv.FormatFloat(0, 'f', max(scale, 0), 64) + `"`
}

func (e *encoder) literalWriter(scale int) writer {
	javaNames := !e.config.Readable
	return func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		if javaNames && v.Kind == change.Span {
			switch string(b.Bytes(v)) {
			case "NaN":
				return append(dst, `"NAN"`...), nil
			case "Infinity":
				return append(dst, `"POSITIVE_INFINITY"`...), nil
			case "-Infinity":
				return append(dst, `"NEGATIVE_INFINITY"`...), nil
			}
		}
		return append(appendLiteral(append(dst, '"'), b, v, scale), '"'), nil
	}
}

func (e *encoder) mapMoney(c *change.Column) mapping {
	if e.config.Decimals == DecimalString || e.config.Decimals == DecimalDouble {
		return e.mapDecimal(c)
	}
	stored, scale := c.Scale, 2
	if e.config.MoneyScale != nil {
		scale = *e.config.MoneyScale
	}
	return mapping{decimalSchema(0, scale), func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		if stored == scale {
			return jsonw.TwosComplement(dst, v.Int()), nil
		}
		e.buffers.raw = jsonw.Decimal(e.buffers.raw[:0], v.Int(), stored)
		dst, exact := e.buffers.unscaler.Append(dst, e.buffers.raw, scale)
		if !exact {
			return dst, fmt.Errorf("the amount has more than %d decimal places: use --with money.fraction.digits=%d", scale, stored)
		}
		return dst, nil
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
	dst, exact := e.buffers.unscaler.Append(dst, literal, scale)
	if !exact {
		return dst, fmt.Errorf("the value has more than %d decimal places: use --with decimal.handling.mode=string", scale)
	}
	return dst, nil
}
