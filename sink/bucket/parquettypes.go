package bucket

import (
	"bytes"
	"math/bits"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tailrace-cdc/tailrace/change"
)

// storage is how a column's values are put in a page.
type storage uint8

const (
	asText storage = iota
	asBytes
	asEWKB
	asBool
	asInt32
	asInt64
	asFloat
	asDouble
	asDecimal64
	asDecimal128
)

var physicalTypes = [...]format.Type{
	asText: format.ByteArray, asBytes: format.ByteArray, asEWKB: format.ByteArray, asBool: format.Boolean, asInt32: format.Int32, asInt64: format.Int64,
	asFloat: format.Float, asDouble: format.Double, asDecimal64: format.Int64, asDecimal128: format.FixedLenByteArray,
}

// widestDecimal is the most digits that Spark, DuckDB and their like read exactly.
const widestDecimal = 38

type parquetType struct {
	storage storage
	logical format.LogicalTypeValue
	// converted is the same for older readers.
	converted thrift.Null[deprecated.ConvertedType]
	// fits is nil if every value does.
	fits func(*change.Batch, change.Value) bool
}

func isScalar(_ *change.Batch, v change.Value) bool { return v.Kind == change.Scalar }

// parquetTypeOf gives text where Parquet has no type that holds a column's ordinary values, or none that most readers know.
func parquetTypeOf(c *change.Column) parquetType {
	micros, narrow := format.TimeUnit{Value: new(format.MicroSeconds)}, c.Bits > 0 && c.Bits <= 32
	switch {
	case c.Type == change.Bool:
		return parquetType{storage: asBool}
	case c.Type == change.Int && narrow, c.Type == change.Year:
		return parquetType{storage: asInt32}
	case c.Type == change.Int, c.Type == change.Uint && narrow:
		return parquetType{storage: asInt64}
	case c.Type == change.Uint:
		return parquetType{asInt64, &format.IntType{BitWidth: 64}, thrift.New(deprecated.Uint64), nil}
	case c.Type == change.Float && narrow:
		return parquetType{storage: asFloat}
	case c.Type == change.Float:
		return parquetType{storage: asDouble}
	case c.Type == change.Money:
		return decimalType(change.MaxScalarDigits+1, c.Scale)
	case c.Type == change.Decimal && c.Precision > 0 && c.Precision <= widestDecimal && c.Scale >= 0 && c.Scale <= c.Precision:
		return decimalType(c.Precision, c.Scale)
	case c.Type == change.Date:
		return parquetType{asInt32, new(format.DateType), thrift.New(deprecated.Date), isScalar}
	case c.Type == change.Timestamp:
		return parquetType{storage: asInt64, logical: &format.TimestampType{Unit: micros}, fits: isScalar}
	case c.Type == change.TimestampTZ:
		return parquetType{asInt64, &format.TimestampType{IsAdjustedToUTC: true, Unit: micros}, thrift.New(deprecated.TimestampMicros), isScalar}
	case c.Type == change.Bytes:
		return parquetType{storage: asBytes}
	case c.Type == change.Geometry, c.Type == change.Geography:
		return parquetType{storage: asEWKB}
	case c.Type == change.JSON && !c.Unchecked:
		return parquetType{asText, new(format.JsonType), thrift.New(deprecated.Json), nil}
	}
	return parquetType{asText, new(format.StringType), thrift.New(deprecated.UTF8), nil}
}

func decimalType(precision, scale int) parquetType {
	t := parquetType{asDecimal64, &format.DecimalType{Scale: int32(scale), Precision: int32(precision)}, thrift.New(deprecated.Decimal), nil}
	if precision > change.MaxScalarDigits {
		t.storage = asDecimal128
	}
	t.fits = func(b *change.Batch, v change.Value) bool {
		_, _, digits := unscaled(b, v, scale)
		return digits <= precision
	}
	return t
}

func (t parquetType) element(name string) format.SchemaElement {
	e := format.SchemaElement{
		Name: name, Type: thrift.New(physicalTypes[t.storage]), RepetitionType: thrift.New(format.Optional),
		ConvertedType: t.converted, LogicalType: format.LogicalType{Value: t.logical},
	}
	if decimal, is := t.logical.(*format.DecimalType); is {
		e.Precision, e.Scale = thrift.New(decimal.Precision), thrift.New(decimal.Scale)
	}
	if t.storage == asDecimal128 {
		e.TypeLength = thrift.New[int32](16)
	}
	return e
}

// unscaled returns a decimal's digits at a scale, in two's complement. For a Span it counts them too, and gives more
// than widestDecimal for one that has no such form.
func unscaled(b *change.Batch, v change.Value, scale int) (high, low uint64, digits int) {
	if v.Kind == change.Scalar {
		return uint64(v.Int() >> 63), v.Uint(), 0
	}
	literal, negative := bytes.CutPrefix(b.Bytes(v), []byte("-"))
	whole, fraction, _ := bytes.Cut(literal, []byte("."))
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	if digits = len(whole) + scale; digits > widestDecimal || len(fraction) > scale {
		return 0, 0, widestDecimal + 1
	}
	for i := range digits {
		digit := byte(0)
		if i < len(whole) {
			digit = whole[i] - '0'
		} else if i-len(whole) < len(fraction) {
			digit = fraction[i-len(whole)] - '0'
		}
		if digit > 9 {
			return 0, 0, widestDecimal + 1
		}
		over, product := bits.Mul64(low, 10)
		sum, carry := bits.Add64(product, uint64(digit), 0)
		high, low = high*10+over+carry, sum
	}
	if negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	return high, low, digits
}
