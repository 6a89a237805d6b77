package jsonw

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// Valid reports whether text is one JSON document. json.Valid would take several times as long as the rest of a row.
func Valid(text []byte) bool {
	return skipValue(text, 0, 0) == len(text)
}

// invalid is past the end of any text, so that each step of a scan passes a failure on.
const invalid = 1 << 40

// skipValue returns where the value that starts at text[at] ends, with the space around it.
func skipValue(text []byte, at, depth int) int {
	const maxDepth = 1000
	if at = skipSpace(text, at); at >= len(text) || depth > maxDepth {
		return invalid
	}
	switch opening := text[at]; opening {
	case '"':
		at = skipString(text, at)
	case '[', '{':
		closing := opening + 2
		if at = skipSpace(text, at+1); !hasByteAt(text, at, closing) {
			for at = skipMember(text, at, depth, opening); hasByteAt(text, at, ','); {
				at = skipMember(text, at+1, depth, opening)
			}
		}
		if !hasByteAt(text, at, closing) {
			return invalid
		}
		at++
	case 't':
		at = skipWord(text, at, "true")
	case 'f':
		at = skipWord(text, at, "false")
	case 'n':
		at = skipWord(text, at, "null")
	default:
		at = skipNumber(text, at)
	}
	return skipSpace(text, at)
}

func skipMember(text []byte, at, depth int, opening byte) int {
	if opening == '{' {
		at = skipWord(text, skipSpace(text, skipString(text, skipSpace(text, at))), ":")
	}
	return skipValue(text, at, depth+1)
}

func skipString(text []byte, at int) int {
	if !hasByteAt(text, at, '"') {
		return invalid
	}
	for at++; at < len(text); at++ {
		for ; at+8 < len(text); at += 8 {
			if special := SpecialBytes(binary.LittleEndian.Uint64(text[at:])); special != 0 {
				at += bits.TrailingZeros64(special) / 8
				break
			}
		}
		for at < len(text)-1 && text[at] >= ' ' && text[at] != '"' && text[at] != '\\' {
			at++
		}
		switch rest := text[at:]; {
		case rest[0] == '"':
			return at + 1
		case rest[0] == '\\' && len(rest) > 1 && strings.IndexByte(`"\/bfnrt`, rest[1]) >= 0:
			at++
		case rest[0] == '\\' && len(rest) > 5 && rest[1] == 'u' && isHex(rest[2]) && isHex(rest[3]) && isHex(rest[4]) && isHex(rest[5]):
			at += 5
		default:
			return invalid
		}
	}
	return invalid
}

func skipNumber(text []byte, at int) int {
	if hasByteAt(text, at, '-') {
		at++
	}
	if hasByteAt(text, at, '0') {
		at++
	} else {
		at = skipDigits(text, at)
	}
	if hasByteAt(text, at, '.') {
		at = skipDigits(text, at+1)
	}
	if hasByteAt(text, at, 'e') || hasByteAt(text, at, 'E') {
		if at++; hasByteAt(text, at, '+') || hasByteAt(text, at, '-') {
			at++
		}
		at = skipDigits(text, at)
	}
	return at
}

func skipDigits(text []byte, start int) int {
	at := start
	for at < len(text) && text[at]-'0' < 10 {
		at++
	}
	if at == start {
		return invalid
	}
	return at
}

func skipSpace(text []byte, at int) int {
	for at < len(text) && text[at] <= ' ' && (text[at] == ' ' || text[at] == '\n' || text[at] == '\t' || text[at] == '\r') {
		at++
	}
	return at
}

func skipWord(text []byte, at int, word string) int {
	if end := at + len(word); end <= len(text) && string(text[at:end]) == word {
		return end
	}
	return invalid
}

func hasByteAt(text []byte, at int, c byte) bool { return at < len(text) && text[at] == c }

func isHex(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 6 }

// SpecialBytes sets the high bit of the word's first quote, backslash or control character, and of no byte before it.
func SpecialBytes(word uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	return ((word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) &^ word & highs
}
