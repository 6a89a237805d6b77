package jsonw

import (
	"bytes"
	"encoding/hex"
	"iter"
	"unicode/utf16"
	"unicode/utf8"
)

// This file reads back what this package has written, for a format that needs it in another notation.

// CutScalar splits JSON after its first value, which is a string, a number or a literal.
func CutScalar(text []byte) (value, rest []byte) {
	end := 0
	if len(text) > 0 && text[0] == '"' {
		for end = 1; end < len(text); end++ {
			if end += plainPrefix(text[end:]); end == len(text) || text[end] == '"' {
				break
			} else if text[end] == '\\' {
				end++
			}
		}
		end = min(end+1, len(text))
		return text[:end], text[end:]
	}
	for end < len(text) && text[end] != ',' && text[end] != '}' && text[end] != ']' {
		end++
	}
	return text[:end], text[end:]
}

// IsNull reports whether JSON starts with null.
func IsNull(text []byte) bool { return len(text) > 0 && text[0] == 'n' }

var unescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 't': '\t', 'n': '\n', 'f': '\f', 'r': '\r'}

// Unquote returns the text of a JSON string, and any other scalar as it is. If there are escapes, the text is in buffer.
func Unquote(buffer *[]byte, value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return value
	}
	value = value[1 : len(value)-1]
	i := bytes.IndexByte(value, '\\')
	if i < 0 {
		return value
	}
	text := (*buffer)[:0]
	for ; i >= 0 && i+1 < len(value); i = bytes.IndexByte(value, '\\') {
		text, value = append(text, value[:i]...), value[i:]
		if value[1] != 'u' {
			text, value = append(text, unescapes[value[1]]), value[2:]
			continue
		}
		var r rune
		if r, value = cutUnit(value); utf16.IsSurrogate(r) && bytes.HasPrefix(value, []byte(`\u`)) {
			if low, rest := cutUnit(value); utf16.DecodeRune(r, low) != utf8.RuneError {
				r, value = utf16.DecodeRune(r, low), rest
			}
		}
		text = utf8.AppendRune(text, r)
	}
	*buffer = append(text, value...) //nolint:gocritic // text is the buffer
	return *buffer
}

// cutUnit reads an escape such as \u001F.
func cutUnit(text []byte) (rune, []byte) {
	var unit [2]byte
	end := min(len(`\u0000`), len(text))
	_, _ = hex.Decode(unit[:], text[2:end])
	return rune(unit[0])<<8 | rune(unit[1]), text[end:]
}

// Members gives each member of a Valid object: its name with the quotes, and its value.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for at := skipSpace(object, 0); object[at] != '}'; {
			name := skipSpace(object, at+1)
			if object[name] == '}' {
				return
			}
			nameEnd := skipString(object, name)
			value := skipSpace(object, skipSpace(object, nameEnd)+1)
			if at = skipValue(object, value, 0); !yield(object[name:nameEnd], bytes.TrimSpace(object[value:at])) {
				return
			}
		}
	}
}
