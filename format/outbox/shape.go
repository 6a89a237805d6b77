package outbox

import (
	"bytes"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// maxFields bounds the search for a member among those of its object.
const maxFields = 2000

// shapeType is a Connect type. A number's is widened to the last that any of its values needs.
type shapeType uint8

const (
	// noValue is the type of an empty array's elements, and onlyNull that of a value which is always null.
	noValue shapeType = iota
	onlyNull
	int32Type
	int64Type
	doubleType
	booleanType
	stringType
	arrayType
	structType
)

var typeNames = [...]string{"string", "bytes", "int32", "int64", "double", "boolean", "string", "array", "struct"}

func (t shapeType) isNumber() bool { return int32Type <= t && t <= doubleType }

// shape describes all the values at one path in a document.
type shape struct {
	of shapeType
	// name is a field's, with its quotes.
	name []byte
	// first is the index of an array's elements or a struct's first field, and next that of the following field; or 0.
	first, next int
}

// shapes infers a document's Connect schema. The document's own shape is the first in the list.
type shapes struct {
	list []shape
	// names is a stack of the schemas' names.
	names []byte
}

// infer takes compact JSON, and reports whether a schema can describe it.
func (s *shapes) infer(document []byte) bool {
	s.list = append(s.list[:0], shape{})
	_, fits := s.learn(0, document)
	return fits
}

// learn makes a shape cover the value that text begins with, and returns what follows that.
func (s *shapes) learn(at int, text []byte) (rest []byte, fits bool) {
	var of shapeType
	switch text[0] {
	case '{':
		of = structType
	case '[':
		of = arrayType
	default:
		var scalar []byte
		scalar, rest = jsonw.CutScalar(text)
		of = typeOf(scalar)
	}
	known := s.list[at].of
	if of != known && of != onlyNull && known > onlyNull && (!of.isNumber() || !known.isNumber()) {
		return nil, false
	}
	if s.list[at].of = max(of, known); of < arrayType {
		return rest, true
	}
	if of == arrayType && s.list[at].first == 0 {
		s.list = append(s.list, shape{})
		s.list[at].first = len(s.list) - 1
	}
	closing, child := text[0]+2, 0
	if text[1] == closing {
		return text[2:], true
	}
	for fits = true; fits && text[0] != closing; text, fits = s.learn(child, text[1:]) {
		if of == arrayType {
			child = s.list[at].first
			continue
		}
		var name []byte
		name, text = jsonw.CutScalar(text[1:])
		if child = s.field(at, child, name); child == 0 {
			return nil, false
		}
	}
	if !fits {
		return nil, false
	}
	return text[1:], true
}

// field finds or adds a struct's field, or returns 0. An array's objects mostly have their members in one order.
func (s *shapes) field(parent, previous int, name []byte) int {
	if next := s.list[previous].next; next != 0 && bytes.Equal(s.list[next].name, name) {
		return next
	}
	link := &s.list[parent].first
	for count := 1; *link != 0; link, count = &s.list[*link].next, count+1 {
		if bytes.Equal(s.list[*link].name, name) {
			return *link
		} else if count == maxFields {
			return 0
		}
	}
	*link = len(s.list)
	s.list = append(s.list, shape{name: name})
	return len(s.list) - 1
}

func typeOf(scalar []byte) shapeType {
	switch scalar[0] {
	case '"':
		return stringType
	case 't', 'f':
		return booleanType
	case 'n':
		return onlyNull
	}
	if len(scalar) > len("-9223372036854775808") || bytes.ContainsAny(scalar, ".eE") {
		return doubleType
	}
	switch n, err := strconv.ParseInt(string(scalar), 10, 64); {
	case err != nil:
		return doubleType
	case int64(int32(n)) != n:
		return int64Type
	}
	return int32Type
}

// appendSchema writes the schema that was last inferred, without its closing brace.
func (s *shapes) appendSchema(dst []byte, name string) []byte {
	s.names = jsonw.Name(s.names[:0], name)
	s.names = s.names[:len(s.names)-1]
	return s.appendShape(dst, 0, 1)
}

// appendShape names a struct by its path, which is in names from that place on. As in Debezium, an array's objects
// have the array's name, and the path begins again inside an array of arrays.
func (s *shapes) appendShape(dst []byte, at, from int) []byte {
	sh, end := &s.list[at], len(s.names)
	dst = append(append(append(dst, `{"type":"`...), typeNames[sh.of]...), '"')
	switch sh.of {
	case arrayType:
		if s.list[sh.first].of != structType {
			from = end
		}
		dst = append(s.appendShape(append(dst, `,"items":`...), sh.first, from), '}')
	case structType:
		dst = append(dst, `,"fields":[`...)
		for i, f := 0, sh.first; f != 0; i, f = i+1, s.list[f].next {
			name := s.list[f].name
			if from < end {
				s.names = append(s.names, '.')
			}
			s.names = append(s.names, name[1:len(name)-1]...)
			dst = append(append(append(s.appendShape(jsonw.Comma(dst, i), f, from), `,"field":`...), name...), '}')
			s.names = s.names[:end]
		}
		dst = append(dst, ']')
	}
	if dst = append(dst, `,"optional":true`...); sh.of == structType && from < end {
		dst = append(append(append(dst, `,"name":"`...), s.names[from:]...), '"')
	}
	return dst
}
