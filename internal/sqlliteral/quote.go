package sqlliteral

import (
	"bytes"
	"encoding/hex"
	"unicode/utf8"
)

// isPlain reports whether text means the same between quotes under any setting, and stays on its line.
func isPlain(text []byte) bool {
	for _, c := range text {
		if c < ' ' || c == '\\' || c == 0x7f {
			return false
		}
	}
	return true
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '\'')
	for more := true; more; dst = append(dst, '\'') {
		var part []byte
		part, text, more = bytes.Cut(text, []byte("'"))
		if dst = append(dst, part...); more {
			dst = append(dst, '\'')
		}
	}
	return dst
}

// ReadableMySQLText appends text so that people can read it, where that is safe.
func ReadableMySQLText(dst, text []byte) []byte {
	if isPlain(text) && utf8.Valid(text) {
		return appendQuoted(dst, text)
	}
	return MySQLText(dst, text)
}

// PostgresText appends a string.
func PostgresText(dst, text []byte) []byte {
	if isPlain(text) {
		return appendQuoted(dst, text)
	}
	dst = append(dst, "E'"...)
	for _, char := range text {
		switch {
		case char < ' ' || char == 0x7f:
			dst = hex.AppendEncode(append(dst, `\x`...), []byte{char})
		case char == '\\' || char == '\'':
			dst = append(dst, char, char)
		default:
			dst = append(dst, char)
		}
	}
	return append(dst, '\'')
}
