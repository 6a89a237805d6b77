package change

import (
	"bytes"
	"cmp"
)

// ArrayToken is one step through an Array.
type ArrayToken uint8

// The steps. Each dimension is opened and closed, and the elements lie in the innermost.
const (
	ArrayMalformed ArrayToken = iota
	ArrayOpen
	ArrayClose
	ArrayElement
	ArrayNull
	ArrayEnd
)

// ArrayReader walks through an Array's text.
type ArrayReader struct {
	// Bounds is text such as [0:1][1:3], which CutLowerBound reads. It is empty where every dimension starts at 1.
	Bounds []byte
	// Depth is the number of dimensions that are open.
	Depth int

	rest      []byte
	delimiter byte
	previous  ArrayToken
}

// ReadArray starts on a value of an Array column.
func (c *Column) ReadArray(text []byte) ArrayReader {
	r := ArrayReader{rest: text, delimiter: cmp.Or(c.Delimiter, ',')}
	if len(text) > 0 && text[0] == '[' {
		r.Bounds, r.rest, _ = bytes.Cut(text, []byte("="))
	}
	return r
}

// Next takes a step. With ArrayElement comes the element's text, which needs Unescape and then the element's Parser.
func (r *ArrayReader) Next() (token ArrayToken, element []byte) {
	r.previous, element = r.step()
	return r.previous, element
}

func (r *ArrayReader) step() (ArrayToken, []byte) {
	afterValue := r.previous > ArrayOpen
	switch {
	case afterValue && r.Depth == 0 && len(r.rest) == 0:
		return ArrayEnd, nil
	case r.Depth > 0 && r.take('}'):
		r.Depth--
		return ArrayClose, nil
	case afterValue && (r.Depth == 0 || !r.take(r.delimiter)):
		return ArrayMalformed, nil
	case r.take('{'):
		r.Depth++
		return ArrayOpen, nil
	case r.Depth == 0:
		return ArrayMalformed, nil
	}
	if element, rest, quoted := cutQuoted(r.rest); quoted {
		r.rest = rest
		return ArrayElement, element
	}
	end := 0
	for end < len(r.rest) && r.rest[end] != r.delimiter && r.rest[end] != '}' {
		end++
	}
	element := r.rest[:end]
	switch r.rest = r.rest[end:]; {
	case end == 0 || element[0] == '"':
		return ArrayMalformed, nil
	case string(element) == "NULL":
		return ArrayNull, nil
	}
	return ArrayElement, element
}

func (r *ArrayReader) take(c byte) bool {
	if len(r.rest) == 0 || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

// CutLowerBound reads the first index of the first dimension in an ArrayReader's Bounds.
func CutLowerBound(bounds []byte) (lower int64, rest []byte, ok bool) {
	s := scanner{text: bounds}
	opened := s.take('[')
	lower = s.sign() * s.number()
	_, rest, closed := bytes.Cut(bounds, []byte("]"))
	return lower, rest, opened && closed && s.take(':') && !s.failed
}

// parseBareArray reads an int2vector or oidvector, which is written without braces.
func parseBareArray(b *Batch, text []byte) (Value, bool) {
	return b.Extend(append(append(append(b.Data, '{'), text...), '}')), true
}
