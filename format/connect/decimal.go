package connect

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var (
	errNonFinite = errors.New("a precise decimal cannot carry NaN or infinity: use --with decimal.handling.mode=string")
	// ErrNotDouble is a Writer's refusal of a decimal.
	ErrNotDouble = errors.New("the value is too large for a double: use --with decimal.handling.mode=string")
)

// DecimalName is that of a precise decimal's schema.
const DecimalName = Logical + "Decimal"

func decimalSchema(precision, scale int) Schema {
	s := Named("bytes", DecimalName, "scale", strconv.Itoa(scale))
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

func (mp *Mapper) mapDecimal(c *change.Column) Mapping {
	scale := c.Scale
	switch {
	case mp.Decimals == DecimalString:
		return Mapping{Schema{Type: "string"}, mp.literalWriter(scale), zeroAtScale(scale)}
	case mp.Decimals == DecimalDouble:
		return Mapping{Schema{Type: "double"}, func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			mp.buffers.raw = appendLiteral(mp.buffers.raw[:0], b, v, scale)
			f, ok := change.ParseFloat(mp.buffers.raw, 64)
			if !ok {
				return dst, ErrNotDouble
			}
			return jsonw.Float(dst, f, 64), nil
		}, "0.0"}
	case c.Precision == 0:
		s := documented("io.debezium.data.VariableScaleDecimal", "Variable scaled decimal", Required("int32", "scale"), Required("bytes", "value"))
		return Mapping{s, mp.writeVariableScale, `{"scale":0,"value":"AA=="}`}
	}
	return Mapping{decimalSchema(c.Precision, scale), func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
		if v.Kind == change.Scalar {
			return jsonw.TwosComplement(dst, v.Int()), nil
		}
		return mp.writeUnscaled(dst, b.Bytes(v), scale)
	}, `"AA=="`}
}

func zeroAtScale(scale int) string {
	return `"` + strconv.FormatFloat(0, 'f', max(scale, 0), 64) + `"`
}

func (mp *Mapper) literalWriter(scale int) Writer {
	javaNames := !mp.Readable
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

func (mp *Mapper) mapMoney(c *change.Column) Mapping {
	if mp.Decimals == DecimalString || mp.Decimals == DecimalDouble {
		return mp.mapDecimal(c)
	}
	stored, scale := c.Scale, 2
	if mp.MoneyScale != nil {
		scale = *mp.MoneyScale
	}
	return Mapping{decimalSchema(0, scale), func(dst []byte, _ *change.Batch, v change.Value) ([]byte, error) {
		if stored == scale {
			return jsonw.TwosComplement(dst, v.Int()), nil
		}
		mp.buffers.raw = jsonw.Decimal(mp.buffers.raw[:0], v.Int(), stored)
		dst, exact := mp.buffers.unscaler.Append(dst, mp.buffers.raw, scale)
		if !exact {
			return dst, fmt.Errorf("the amount has more than %d decimal places: use --with money.fraction.digits=%d", scale, stored)
		}
		return dst, nil
	}, `"AA=="`}
}

func (mp *Mapper) writeVariableScale(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	_, fraction, _ := bytes.Cut(b.Bytes(v), []byte("."))
	scale := len(bytes.TrimRight(fraction, "0"))
	dst = append(jsonw.Int(append(dst, `{"scale":`...), int64(scale)), `,"value":`...)
	dst, err := mp.writeUnscaled(dst, b.Bytes(v), scale)
	return append(dst, '}'), err
}

func (mp *Mapper) writeUnscaled(dst, literal []byte, scale int) ([]byte, error) {
	if change.IsNonFinite(literal) {
		return dst, errNonFinite
	}
	dst, exact := mp.buffers.unscaler.Append(dst, literal, scale)
	if !exact {
		return dst, fmt.Errorf("the value has more than %d decimal places: use --with decimal.handling.mode=string", scale)
	}
	return dst, nil
}

// InHeader returns a key's fields as Kafka Connect writes them in a header, where a precise decimal is a number.
func (mp *Mapper) InHeader(key Fields) Fields {
	for i, f := range key {
		c := f.Column
		if c.Type != change.Decimal && c.Type != change.Money && c.Type != change.Uint || mp.Map(c).Schema.Name != DecimalName {
			continue
		}
		key = slices.Clone(key)
		key[i].Write = func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			switch {
			case c.Type == change.Uint:
				return jsonw.Uint(dst, v.Uint()), nil
			case v.Kind == change.Span && change.IsNonFinite(b.Bytes(v)):
				return dst, errNonFinite
			}
			return jsonw.AsBigDecimal(appendLiteral(dst, b, v, c.Scale), len(dst)), nil
		}
	}
	return key
}
