package mysql

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"
)

// jsonLeg is one step of a path: to an object's member, or to an array's element.
type jsonLeg struct {
	isMember bool
	name     []byte
	index    int
	fromEnd  bool
}

// cutJSONLeg reads the first leg of a path as the server prints it: .name, ."name", [3], [last] or [last-3].
// It adds a quoted name to names.
func cutJSONLeg(path []byte, names *[]byte) (leg jsonLeg, rest []byte, ok bool) {
	if quoted, found := bytes.CutPrefix(path, []byte(`."`)); found {
		start := len(*names)
		*names, rest, ok = appendUnescaped(*names, quoted)
		return jsonLeg{isMember: true, name: (*names)[start:]}, rest, ok
	}
	if path[0] == '.' {
		end := 1
		for end < len(path) && path[end] != '.' && path[end] != '[' {
			end++
		}
		return jsonLeg{isMember: true, name: path[1:end]}, path[end:], end > 1
	}
	number, rest, closed := bytes.Cut(path[1:], []byte("]"))
	if ok = closed && path[0] == '['; string(number) == "last" {
		return jsonLeg{fromEnd: true}, rest, ok
	}
	number, leg.fromEnd = bytes.CutPrefix(number, []byte("last-"))
	index, err := strconv.ParseUint(string(number), 10, 32)
	leg.index = int(index)
	return leg, rest, ok && err == nil
}

// What may follow a backslash in a JSON string, and what each stands for.
const jsonEscapes, jsonEscaped = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// appendUnescaped unescapes text up to its closing quote. The server spells only control characters with \u.
func appendUnescaped(dst, text []byte) (_, rest []byte, ok bool) {
	for len(text) > 0 {
		var unit [2]byte
		switch {
		case text[0] == '"':
			return dst, text[1:], true
		case text[0] != '\\':
			dst, text = append(dst, text[0]), text[1:]
		case len(text) >= 2 && strings.IndexByte(jsonEscapes, text[1]) >= 0:
			dst, text = append(dst, jsonEscaped[strings.IndexByte(jsonEscapes, text[1])]), text[2:]
		case len(text) >= 6 && text[1] == 'u':
			if _, err := hex.Decode(unit[:], text[2:6]); err != nil {
				return dst, nil, false
			}
			dst, text = utf8.AppendRune(dst, rune(unit[0])<<8|rune(unit[1])), text[6:]
		default:
			return dst, nil, false
		}
	}
	return dst, nil, false
}
