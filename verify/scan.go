package verify

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// This file walks JSON in place. Text that is no JSON gives members that match nothing, and never a panic.

func skipSpace(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' && text[0] != change.TypedMark {
		text = text[1:]
	}
	return text
}

// cutValue splits text after its first value.
func cutValue(text []byte) (value, rest []byte) {
	if len(text) == 0 || text[0] != '{' && text[0] != '[' {
		value, rest = jsonw.CutScalar(text)
		for len(value) > 0 && value[len(value)-1] <= ' ' {
			value = value[:len(value)-1]
		}
		return value, rest
	}
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			quoted, _ := jsonw.CutScalar(text[i:])
			i += len(quoted) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return text[:i+1], text[i+1:]
			}
		}
	}
	return text, nil
}

// members walks an object or an array, from its opening bracket. What follows its end is not looked at.
type members struct {
	rest  []byte
	named bool
	// name has its quotes.
	name, value []byte
}

func membersOf(text []byte) members {
	if text = skipSpace(text); len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return members{}
	}
	return members{rest: text, named: text[0] == '{'}
}

// nextName stops before the member's value, which must then be taken.
func (m *members) nextName() bool {
	text := skipSpace(m.rest)
	if len(text) == 0 || text[0] == '}' || text[0] == ']' {
		return false
	}
	if text = skipSpace(text[1:]); len(text) == 0 || text[0] == '}' || text[0] == ']' {
		return false
	}
	if m.named {
		m.name, text = jsonw.CutScalar(text)
		text = skipSpace(text)
		text = skipSpace(text[min(1, len(text)):])
	}
	m.rest = text
	return true
}

func (m *members) next() bool {
	more := m.nextName()
	if more {
		m.value, m.rest = cutValue(m.rest)
	}
	return more
}

// memberOf returns the text from the start of a member's value on, or nil.
func memberOf(object []byte, name string) []byte {
	for m := membersOf(object); m.nextName(); _, m.rest = cutValue(m.rest) {
		if string(m.name) == name {
			return m.rest
		}
	}
	return nil
}

func valueOf(object []byte, name string) []byte {
	value, _ := cutValue(memberOf(object, name))
	return value
}

func isObject(text []byte) bool { return len(text) > 0 && text[0] == '{' }

func lists(array, name []byte) bool {
	for m := membersOf(array); m.next(); {
		if bytes.Equal(m.value, name) {
			return true
		}
	}
	return false
}

// wrapping is the way from a key or a value to its content.
type wrapping struct {
	path []string
	// lead is what came before the last content. It is mostly a schema, and mostly the same.
	lead []byte
}

// wrappingOf takes a message whose columns are all null, so that none passes for a wrapper.
func wrappingOf(text []byte) (w wrapping) {
	for _, name := range [...]string{`"data"`, `"payload"`} {
		if inner := memberOf(text, name); isObject(inner) {
			w.path, text = append(w.path, name), inner
		}
	}
	return w
}

// open returns the text from the start of the content on.
func (w *wrapping) open(text []byte) []byte {
	if len(w.lead) > 0 && bytes.HasPrefix(text, w.lead) {
		return text[len(w.lead):]
	}
	content := text
	for _, name := range w.path {
		content = memberOf(content, name)
	}
	if content != nil {
		w.lead = append(w.lead[:0], text[:len(text)-len(content)]...)
	}
	return content
}
