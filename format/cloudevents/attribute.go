package cloudevents

import (
	"encoding/binary"
	"unicode"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Attribute is one that a Writer has declared.
type Attribute struct {
	// label is a comma, the name as a JSON string, and a colon.
	label   string
	integer bool
	// index is its place among the Writer's names.
	index byte
	// Optional lets it be null in Avro.
	Optional bool
}

// Attributes is a run of attributes with their values, in a Writer's notation: members of a JSON object, or for
// headers and Avro a list of each one's index, length and text. Runs can be joined, so that what many events share is
// rendered once.
type Attributes []byte

const listedPrefix = 5

// first returns the first text of a list.
func (a Attributes) first() []byte { return a[listedPrefix:][:binary.LittleEndian.Uint32(a[1:])] }

func (w *Writer) lists() bool { return w.Binary || w.Avro != nil }

// Declare adds an extension, which is a string unless it is a 32-bit integer. Its name has only a to z and 0 to 9.
func (w *Writer) Declare(name string, integer bool) Attribute {
	header := "ce_" + name
	if name == "datacontenttype" {
		header = contentTypeHeader
	}
	w.names, w.headers = append(w.names, name), append(w.headers, header)
	return Attribute{label: `,"` + name + `":`, integer: integer, index: byte(len(w.names) - 1)}
}

// Text appends an attribute with this value.
func (w *Writer) Text(dst Attributes, a Attribute, text []byte) Attributes {
	if !isPrintableASCII(text) {
		w.escaped = appendAllowed(w.escaped[:0], text)
		text = w.escaped
	}
	switch {
	case w.lists():
		return append(binary.LittleEndian.AppendUint32(append(dst, a.index), uint32(len(text))), text...)
	case a.integer:
		return append(append(dst, a.label...), text...)
	}
	dst, _ = jsonw.String(append(dst, a.label...), text)
	return dst
}

// Null appends an attribute that is not set.
func (w *Writer) Null(dst Attributes, a Attribute) Attributes {
	if w.lists() {
		return dst
	}
	return append(append(dst, a.label...), "null"...)
}

// JSON appends an attribute whose value is a JSON string, number or null.
func (w *Writer) JSON(dst Attributes, a Attribute, value []byte) Attributes {
	if jsonw.IsNull(value) {
		return w.Null(dst, a)
	}
	return w.Text(dst, a, jsonw.Unquote(&w.unquoted, value))
}

// optional appends an attribute unless its value is empty.
func (w *Writer) optional(dst Attributes, a Attribute, text []byte) Attributes {
	if len(text) == 0 {
		return dst
	}
	return w.Text(dst, a, text)
}

func isPrintableASCII(text []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	var flags uint64
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		flags |= word | (word - ones*' ') | (word + ones)
	}
	for _, c := range text {
		flags |= uint64(c | (c - ' ') | (c + 1))
	}
	return flags&highs == 0
}

// appendAllowed percent-encodes what a CloudEvents string cannot hold.
func appendAllowed(dst, text []byte) []byte {
	const digits = "0123456789ABCDEF"
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 || unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) {
			for _, c := range text[:size] {
				dst = append(dst, '%', digits[c>>4], digits[c&15])
			}
		} else {
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}
