package envelope

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// form is a way to write a column's values in JSON. The names are stored.
type form string

const (
	// unseen is that of a column that has only been null.
	unseen     form = "unseen"
	asText     form = "text"
	asEmbedded form = "embedded"
	asBool     form = "bool"
	asInteger  form = "integer"
	asFloat    form = "float"
	// asSQL is a string that the column's own Parser reads.
	asSQL form = "sql"

	// asNumber is a number or a string, with or without an exponent.
	asNumber        form = "number"
	asUnscaled      form = "unscaled"
	asScaleAndValue form = "scale-and-value"

	asBase64     form = "base64"
	asBase64URL  form = "base64-url"
	asHex        form = "hex"
	asLatin1     form = "latin1"
	asPackedBits form = "packed-bits"
	// asNumbered is an ENUM's index, a SET's mask, or the number that bits make.
	asNumbered form = "numbered"

	asDays     form = "days"
	asMillis   form = "millis"
	asMicros   form = "micros"
	asNanos    form = "nanos"
	asISO      form = "iso"
	asZonedISO form = "zoned-iso"
	asLocal    form = "local"
	asParts    form = "parts"

	asWKB         form = "wkb"
	asCoordinates form = "coordinates"
	asFloats      form = "floats"
	asEntries     form = "entries"
	asPairs       form = "pairs"
)

// formHints end the refusal of a value.
var formHints = map[form]string{
	asNanos: ", or has a finer part than a microsecond", asISO: ", or has a finer part than a microsecond",
	asHex: ": check source.binary.handling.mode", asBase64URL: ": check source.binary.handling.mode",
}

// reader takes the JSON of a value that is not null.
type reader = change.Parser

func (d *Decoder) readerOf(f *field) reader {
	if f.Type == change.Array {
		return d.arrayReader(f)
	}
	parse := f.Parser()
	switch f.Form {
	case asText:
		isJSON := f.Type == change.JSON
		return func(b *change.Batch, value []byte) (change.Value, bool) {
			text := d.unquote(value)
			// Debezium gives a required document that it has no value for no text.
			if isJSON && len(text) == 0 {
				return change.Value{}, true
			}
			return b.Add(text), value[0] == '"' && (!isJSON || jsonw.Valid(text))
		}
	case asEmbedded:
		return func(b *change.Batch, value []byte) (change.Value, bool) {
			if bytes.HasPrefix(value, []byte(`{"__crdb_json_null__":`)) {
				value = []byte("null")
			}
			return b.Add(value), true
		}
	case asInteger:
		if f.Type == change.Uint && f.Bits == 64 {
			return func(b *change.Batch, value []byte) (change.Value, bool) {
				if value[0] != '-' {
					return parse(b, value)
				}
				n, ok := integer(value) // the upper half wraps
				return change.IntValue(n), ok
			}
		}
		return parse
	case asBool:
		return parse
	case asNumber, asUnscaled, asScaleAndValue:
		return d.decimalReader(f, parse)
	case asBase64, asBase64URL, asHex:
		decode := binaryDecoders[f.Form]
		return func(b *change.Batch, value []byte) (change.Value, bool) {
			data, err := decode(b.Data, d.unquote(value))
			return b.Extend(data), err == nil && value[0] == '"'
		}
	case asLatin1:
		return d.readLatin1
	case asPackedBits, asNumbered:
		return d.bitsReader(f)
	case asDays, asMillis, asMicros, asNanos, asISO, asZonedISO, asLocal, asParts:
		return d.timeReader(f, parse)
	case asWKB, asCoordinates, asFloats, asEntries, asPairs:
		return d.structReader(f)
	}
	return func(b *change.Batch, value []byte) (change.Value, bool) { return parse(b, d.unquote(value)) }
}

var binaryDecoders = map[form]func(dst, text []byte) ([]byte, error){
	asBase64: base64.StdEncoding.AppendDecode, asBase64URL: base64.URLEncoding.AppendDecode, asHex: hex.AppendDecode,
}

// unquote's text is good until its next call.
func (d *Decoder) unquote(value []byte) []byte { return jsonw.Unquote(&d.text, value) }

// unbase64's bytes are good until its next call.
func (d *Decoder) unbase64(value []byte) ([]byte, bool) {
	var err error
	d.raw, err = base64.StdEncoding.AppendDecode(d.raw[:0], d.unquote(value))
	return d.raw, err == nil && begins(value, '"')
}

func (d *Decoder) readLatin1(b *change.Batch, value []byte) (change.Value, bool) {
	data := b.Data
	for text := d.unquote(value); len(text) > 0; {
		r, size := utf8.DecodeRune(text)
		if r > 0xFF {
			return change.Value{}, false
		}
		data, text = append(data, byte(r)), text[size:]
	}
	return b.Extend(data), true
}

const (
	// maxShift bounds the zeros that a few bytes of exponent or scale can ask for, and maxBits those of a length.
	maxShift = 16383
	maxBits  = 1 << 16
	// maxUnscaled is the size of PostgreSQL's longest numeric.
	maxUnscaled = 64 << 10
)

var javaNames = map[string]string{"NAN": "NaN", "POSITIVE_INFINITY": "Infinity", "NEGATIVE_INFINITY": "-Infinity"}

func (d *Decoder) decimalReader(f *field, parse reader) reader {
	form, scale := f.Form, int64(f.SchemaScale)
	isScalar := f.Precision > 0 && f.Precision <= change.MaxScalarDigits && f.Scale == f.SchemaScale && f.Scale >= 0 && f.Scale <= f.Precision
	return func(b *change.Batch, value []byte) (change.Value, bool) {
		scale, ok := scale, true
		switch {
		case form == asScaleAndValue:
			scale, ok = integer(memberOf(value, "scale"))
			value = memberOf(value, "value")
		case form == asNumber, value[0] != '"': // Kafka Connect's decimal.format=numeric
			return parse(b, d.plainNumber(d.unquote(value)))
		}
		raw, decoded := d.unbase64(value)
		switch {
		case !ok || !decoded || len(raw) == 0 || len(raw) > maxUnscaled || scale > maxShift || scale < -maxShift:
			return change.Value{}, false
		case len(raw) > 8:
			if d.big.SetBytes(raw); raw[0] >= 0x80 {
				d.big.Sub(&d.big, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
			}
			d.digits = d.big.Append(d.digits[:0], 10)
		default:
			n := int64(int8(raw[0]))
			for _, c := range raw[1:] {
				n = n<<8 | int64(c)
			}
			if isScalar && len(raw) < 8 {
				return change.IntValue(n), true
			}
			d.digits = strconv.AppendInt(d.digits[:0], n, 10)
		}
		return parse(b, d.shifted(int(scale)))
	}
}

// plainNumber spells a number without an exponent. What is no number stays none.
func (d *Decoder) plainNumber(text []byte) []byte {
	if len(text) > 0 && text[0] > '9' {
		if name, known := javaNames[string(text)]; known {
			return []byte(name)
		}
	}
	e := bytes.IndexAny(text, "eE")
	if e < 1 {
		return text
	}
	exponent, ok := integer(text[e+1:])
	whole, fraction, _ := bytes.Cut(text[:e], []byte("."))
	if !ok || exponent > maxShift || exponent < -maxShift {
		return text
	}
	if exponent != 0 && string(fraction) == "0" { // Java's 1.0E-5
		fraction = nil
	}
	d.digits = append(append(d.digits[:0], whole...), fraction...)
	return d.shifted(len(fraction) - int(exponent))
}

// shifted returns the signed d.digits with so many of them after a point.
func (d *Decoder) shifted(scale int) []byte {
	digits, negative := bytes.CutPrefix(d.digits, []byte("-"))
	literal := d.literal[:0]
	if digits = bytes.TrimLeft(digits, "0"); negative {
		literal = append(literal, '-')
	}
	whole := len(digits) - scale
	if whole <= 0 || len(digits) == 0 {
		literal = append(literal, '0')
	}
	for i := min(whole, 0); i < max(whole, len(digits)) && (len(digits) > 0 || scale > 0); i++ {
		if i == whole {
			literal = append(literal, '.')
		}
		if i < 0 || i >= len(digits) {
			literal = append(literal, '0')
		} else {
			literal = append(literal, digits[i])
		}
	}
	d.literal = literal
	return literal
}

// bitsReader reads a bit string, or an ENUM or SET from its number.
func (d *Decoder) bitsReader(f *field) reader {
	kind, form, length, labels := f.Type, f.Form, f.Length, f.Labels
	return func(b *change.Batch, value []byte) (change.Value, bool) {
		var packed []byte
		var n uint64
		var ok bool
		switch {
		case value[0] == 't':
			return b.Add([]byte("1")), kind == change.BitString
		case value[0] == 'f':
			return b.Add([]byte("0")), kind == change.BitString
		case form == asPackedBits:
			packed, ok = d.unbase64(value)
		default:
			var err error
			n, err = strconv.ParseUint(string(d.unquote(value)), 10, 64)
			d.raw = d.raw[:0]
			for rest := n; rest > 0; rest >>= 8 {
				d.raw = append(d.raw, byte(rest))
			}
			packed, ok = d.raw, err == nil
		}
		data := b.Data
		switch {
		case kind != change.BitString && !ok: // some producers send the labels
			return b.Add(d.unquote(value)), value[0] == '"'
		case kind == change.Enum:
			if n > 0 && n <= uint64(len(labels)) {
				data = append(data, labels[n-1]...)
			}
			ok = n <= uint64(len(labels))
		case kind == change.Set:
			for i, chosen := 0, 0; i < len(labels); i, n = i+1, n>>1 {
				if n&1 != 0 {
					data, chosen = append(jsonw.Comma(data, chosen), labels[i]...), chosen+1
				}
			}
			ok = n == 0
		default:
			for i := max(8*len(packed), min(length, maxBits)) - 1; i >= 0; i-- {
				if isSet := i/8 < len(packed) && packed[i/8]>>(i%8)&1 != 0; isSet {
					data = append(data, '1')
				} else if i < length || len(data) > len(b.Data) {
					data = append(data, '0')
				}
			}
		}
		return b.Extend(data), ok
	}
}
