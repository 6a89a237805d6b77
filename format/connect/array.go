package connect

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

const useArrayText = ": use --with array.handling.mode=string"

var (
	errDimensions  = errors.New("the array has several dimensions, and its schema has one" + useArrayText)
	errBounds      = errors.New("the array does not start at index 1, which a list cannot say" + useArrayText)
	errNullElement = errors.New("the array has a NULL element, which its schema does not allow" + useArrayText)
)

// arrayWriter reads each element into a batch of its own, and hands it to the element's own writer.
type arrayWriter struct {
	column  *change.Column
	buffers *buffers
	parse   change.Parser
	element Writer
	// What the output has room for.
	nulls, dimensions, bounds bool
}

func (mp *Mapper) mapArray(c *change.Column) Mapping {
	element := c.Element
	if mp.UnknownAsBytes && element.Declared.Domain && element.Type != change.Enum {
		element = &change.Column{Type: change.Opaque, Nullable: element.Nullable} // Debezium does not look into it
	}
	m := mp.Map(element)
	if element.Type == change.JSON && m.Schema.Type != "json" { // which only a format that embeds them has
		m = mapText(change.JSON) // embedded, a null or an array would pass for the column's own
	}
	m.Schema.Optional = element.Nullable || !mp.requiresElements(c, element)
	w := &arrayWriter{
		column: c, buffers: &mp.buffers, parse: element.Parser(), element: m.Write,
		nulls: m.Schema.Optional || !mp.Schemas, dimensions: !mp.Schemas, bounds: mp.Readable,
	}
	return Mapping{ListOf(m.Schema), w.write, "[]"}
}

// requiresElements reports whether Debezium declares that an array has no NULL in it.
func (mp *Mapper) requiresElements(array, element *change.Column) bool {
	switch element.Type {
	case change.Enum, change.Lexemes, change.Vector, change.SparseVector:
		return true
	case change.Opaque:
		return mp.UnknownAsBytes
	}
	return array.Delimiter == ' ' || element.Delimiter == ' ' || element.Declared.Type == "isbn"
}

func (w *arrayWriter) write(dst []byte, b *change.Batch, v change.Value) (_ []byte, err error) {
	r := w.column.ReadArray(b.Bytes(v))
	if len(r.Bounds) == 0 {
		return w.appendElements(dst, &r)
	}
	if !w.bounds {
		return dst, errBounds
	}
	dst = append(dst, `{"lower_bounds":[`...)
	for bounds := r.Bounds; len(bounds) > 0; {
		lower, rest, ok := change.CutLowerBound(bounds)
		if !ok {
			return dst, ErrMalformed
		}
		dst, bounds = jsonw.Int(separate(dst), lower), rest
	}
	dst, err = w.appendElements(append(dst, `],"elements":`...), &r)
	return append(dst, '}'), err
}

// separate puts a comma ahead of any member of an open list or object but its first.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}

func (w *arrayWriter) appendElements(dst []byte, r *change.ArrayReader) (_ []byte, err error) {
	for err == nil {
		switch token, text := r.Next(); token {
		case change.ArrayElement:
			dst, err = w.appendElement(separate(dst), text)
		case change.ArrayNull:
			if dst = append(separate(dst), "null"...); !w.nulls {
				err = errNullElement
			}
		case change.ArrayOpen:
			if r.Depth > 1 {
				if dst = separate(dst); !w.dimensions {
					err = errDimensions
				}
			}
			dst = append(dst, '[')
		case change.ArrayClose:
			dst = append(dst, ']')
		case change.ArrayEnd:
			return dst, nil
		default:
			err = ErrMalformed
		}
	}
	return dst, err
}

func (w *arrayWriter) appendElement(dst, text []byte) ([]byte, error) {
	stack := &w.buffers.elements
	mark, err := len(stack.Data), ErrMalformed
	if v, ok := w.parse(stack, change.Unescape(&w.buffers.unescaped, text)); ok {
		dst, err = w.element(dst, stack, v)
	}
	stack.Data = stack.Data[:mark]
	return dst, err
}
