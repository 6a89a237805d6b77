package envelope

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// structReader reads the types whose values are objects or lists.
func (d *Decoder) structReader(f *field) reader {
	switch kind := f.Type; f.Form {
	case asWKB:
		return func(b *change.Batch, value []byte) (change.Value, bool) {
			wkb, ok := d.unbase64(memberOf(value, "wkb"))
			return b.Extend(append(binary.LittleEndian.AppendUint32(b.Data, uint32(count(memberOf(value, "srid")))), wkb...)), ok
		}
	case asCoordinates:
		var numbers []float64
		return func(b *change.Batch, value []byte) (change.Value, bool) {
			v, ok := b.Extend(d.appendShape(b.Data, kind, value)), false
			numbers, ok = change.AppendCoordinates(numbers[:0], kind, b.Bytes(v))
			return v, ok
		}
	case asFloats:
		return d.readVector
	case asEntries:
		return d.readSparseVector
	}
	return d.readHstore
}

func (d *Decoder) appendShape(dst []byte, kind change.Type, value []byte) []byte {
	list := func(object []byte, opening, closing byte, names ...string) {
		dst = append(dst, opening)
		for i, name := range names {
			dst = append(jsonw.Comma(dst, i), d.unquote(memberOf(object, name))...)
		}
		dst = append(dst, closing)
	}
	switch kind {
	case change.Point:
		list(value, '(', ')', "x", "y")
	case change.Line:
		list(value, '{', '}', "a", "b", "c")
	default:
		dst = append(dst, '<')
		list(memberOf(value, "center"), '(', ')', "x", "y")
		dst = append(append(append(dst, ','), d.unquote(memberOf(value, "radius"))...), '>')
	}
	return dst
}

func (d *Decoder) readVector(b *change.Batch, value []byte) (change.Value, bool) {
	var ok bool
	d.notes, ok = appendElements(d.notes[:0], d.unquote(value))
	data := b.Data
	for _, element := range d.notes {
		f, isNumber := change.ParseFloat(element.value, 32)
		data, ok = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(f))), ok && isNumber
	}
	return b.Extend(data), ok
}

func (d *Decoder) readSparseVector(b *change.Batch, value []byte) (change.Value, bool) {
	entries, ok := appendElements(nil, memberOf(value, "vector"))
	pairs := make([][2][]byte, len(entries))
	for i, entry := range entries {
		if d.notes, _ = appendElements(d.notes[:0], entry.value); len(d.notes) != 2 {
			return change.Value{}, false
		}
		pairs[i] = [2][]byte{d.notes[0].value, d.notes[1].value}
	}
	slices.SortFunc(pairs, func(x, y [2][]byte) int { return cmp.Compare(count(x[0]), count(y[0])) })
	data := append(b.Data, '{') //nolint:gocritic // Extend takes it back
	for i, pair := range pairs {
		_, isNumber := change.ParseFloat(pair[1], 32)
		data, ok = append(append(jsonw.Uint(jsonw.Comma(data, i), count(pair[0])), ':'), pair[1]...), ok && isNumber
	}
	return b.Extend(jsonw.Uint(append(data, "}/"...), count(memberOf(value, "dimensions")))), ok
}

func (d *Decoder) readHstore(b *change.Batch, value []byte) (change.Value, bool) {
	var ok bool
	d.notes, ok = appendMembers(d.notes[:0], value)
	data := b.Data
	for i, pair := range d.notes {
		if i > 0 {
			data = append(data, ", "...)
		}
		if data = append(appendQuoted(data, pair.name), "=>"...); isAbsent(pair.value) {
			data = append(data, "NULL"...)
		} else {
			data = appendQuoted(data, d.unquote(pair.value))
		}
	}
	return b.Extend(data), ok
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

// arrayReader reads each element as a column of its own, and writes it as PostgreSQL does.
func (d *Decoder) arrayReader(f *field) reader {
	element := &field{Column: *f.Element, Form: f.Form, SchemaScale: f.SchemaScale}
	read := d.readerOf(element)
	var elements []member
	var held change.Batch
	return func(b *change.Batch, value []byte) (_ change.Value, ok bool) {
		elements, ok = appendElements(elements[:0], value)
		data := append(b.Data, '{') //nolint:gocritic // Extend takes it back
		for i, e := range elements {
			if data = jsonw.Comma(data, i); isAbsent(e.value) {
				data = append(data, "NULL"...)
				continue
			}
			held.Reset()
			v, valid := read(&held, e.value)
			if !valid {
				return v, false
			}
			if d.list = appendSQL(d.list[:0], &element.Column, &held, v); needsQuotes(d.list) {
				data = appendQuoted(data, d.list)
			} else {
				data = append(data, d.list...)
			}
		}
		return b.Extend(append(data, '}')), ok
	}
}

func needsQuotes(element []byte) bool {
	return len(element) == 0 || bytes.EqualFold(element, []byte("null")) || bytes.ContainsAny(element, "{},\"\\ \t\n\r\v\f")
}

// appendSQL writes the text that a column's Parser reads.
func appendSQL(dst []byte, c *change.Column, b *change.Batch, v change.Value) []byte {
	if v.Kind != change.Scalar {
		switch data := b.Bytes(v); c.Type {
		case change.Bytes:
			return hex.AppendEncode(append(dst, `\x`...), data)
		case change.Geometry, change.Geography:
			return hex.AppendEncode(dst, data[4:])
		case change.Vector:
			return jsonw.Vector(dst, data, 'g')
		default:
			return append(dst, data...)
		}
	}
	switch c.Type {
	case change.Bool:
		return append(dst, "ft"[v.Int()])
	case change.Float:
		if f := v.Float(); math.IsInf(f, 1) {
			return append(dst, "Infinity"...)
		} else if math.IsInf(f, -1) {
			return append(dst, "-Infinity"...)
		}
		return strconv.AppendFloat(dst, v.Float(), 'g', -1, c.Bits)
	case change.Decimal:
		return jsonw.Decimal(dst, v.Int(), c.Scale)
	case change.Time:
		return jsonw.Clock(dst, v.Int(), 0)
	case change.TimeTZ:
		micros, offset := v.ZonedTime()
		return appendOffset(jsonw.Clock(dst, micros, 0), offset)
	case change.Date, change.Timestamp, change.TimestampTZ:
		days, micros := v.Int(), int64(0)
		if c.Type != change.Date {
			days, micros = change.SplitDays(days)
		}
		year, month, day := change.DateOf(days)
		if dst = appendDate(dst, max(year, 1-year), month, day); c.Type != change.Date {
			dst = jsonw.Clock(append(dst, ' '), micros, 0)
		}
		if c.Type == change.TimestampTZ {
			dst = append(dst, "+00"...)
		}
		if year < 1 {
			dst = append(dst, " BC"...)
		}
		return dst
	}
	return jsonw.Int(dst, v.Int())
}
