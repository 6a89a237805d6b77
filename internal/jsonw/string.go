// Package jsonw appends JSON values to a buffer without allocating. It is the layer that all formats share.
// Where JSON allows several spellings it picks Java's, because a key's bytes decide its Kafka partition.
package jsonw

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/segmentio/asm/base64"
)

// String appends text as a JSON string. It reports false if the text is not UTF-8.
func String(dst, text []byte) ([]byte, bool) {
	dst = append(dst, '"')
	valid, start := true, 0
	for i := plainPrefix(text); i < len(text); i += plainPrefix(text[i:]) {
		c := text[i]
		if c >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(text[i:])
			valid = valid && (r != utf8.RuneError || size > 1)
			i += size
			continue
		}
		dst = append(dst, text[start:i]...)
		if short := shortEscapes[c]; short != 0 {
			dst = append(dst, '\\', short)
		} else {
			dst = escape(dst, rune(c))
		}
		i++
		start = i
	}
	return append(append(dst, text[start:]...), '"'), valid
}

// Name appends a table's or column's name, or other text that is known to be UTF-8, as a JSON string.
func Name(dst []byte, name string) []byte {
	dst, _ = String(dst, []byte(name))
	return dst
}

// Names appends a list of such strings.
func Names(dst []byte, names []string) []byte {
	dst = append(dst, '[')
	for i, name := range names {
		dst = Name(Comma(dst, i), name)
	}
	return append(dst, ']')
}

var shortEscapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

func escape(dst []byte, r rune) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '\\', 'u', digits[r>>12&15], digits[r>>8&15], digits[r>>4&15], digits[r&15])
}

// plainPrefix returns how many leading bytes are ASCII that needs no escape. It tests eight at a time.
func plainPrefix(text []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(text); i += 8 {
		w := binary.LittleEndian.Uint64(text[i:])
		// A borrow can flag a byte wrongly only above one that is flagged rightly.
		if flags := (w | (w - ones*' ') | (w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones)) & highs; flags != 0 {
			return i + bits.TrailingZeros64(flags)/8
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] < utf8.RuneSelf && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// EscapeSurrogates rewrites the JSON in dst[from:] as Java does: each character past U+FFFF becomes two escapes.
func EscapeSurrogates(dst []byte, from int) []byte {
	first := slices.IndexFunc(dst[from:], func(c byte) bool { return c >= 0xF0 })
	if first < 0 {
		return dst
	}
	end := len(dst)
	for rest := dst[from+first : end]; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if size == 4 {
			high, low := utf16.EncodeRune(r)
			dst = escape(escape(dst, high), low)
		} else {
			dst = append(dst, rest[:size]...)
		}
		rest = rest[size:]
	}
	return append(dst[:from+first], dst[end:]...)
}

// Base64 appends data as a JSON string in base 64.
func Base64(dst, data []byte) []byte {
	return appendBase64(dst, data, base64.StdEncoding)
}

func appendBase64(dst, data []byte, encoding *base64.Encoding) []byte {
	start, size := len(dst)+1, encoding.EncodedLen(len(data))
	dst = slices.Grow(append(dst, '"'), size+1)[:start+size]
	encoding.Encode(dst[start:], data)
	return append(dst, '"')
}

// Base64URL is Base64 with the alphabet for URLs.
func Base64URL(dst, data []byte) []byte {
	return appendBase64(dst, data, base64.URLEncoding)
}

// Hex appends data as a JSON string in lower-case hexadecimal.
func Hex(dst, data []byte) []byte {
	return append(hex.AppendEncode(append(dst, '"'), data), '"')
}

// Embed appends a JSON document on one line. In valid JSON a line break can only be space between tokens.
func Embed(dst, document []byte) []byte {
	start := len(dst)
	dst = append(dst, document...)
	if bytes.IndexByte(document, '\n') < 0 && bytes.IndexByte(document, '\r') < 0 {
		return dst
	}
	for i, c := range document {
		if c == '\n' || c == '\r' {
			dst[start+i] = ' '
		}
	}
	return dst
}

// Comma goes ahead of each member of a list or object: it appends one unless index is 0.
func Comma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}

// NameOrNull is Name, but appends null for "".
func NameOrNull(dst []byte, text string) []byte {
	if text == "" {
		return append(dst, "null"...)
	}
	return Name(dst, text)
}
