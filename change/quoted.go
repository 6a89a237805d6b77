package change

import "bytes"

// cutQuoted splits off a leading string in double quotes, and leaves its backslashes in.
func cutQuoted(text []byte) (inside, rest []byte, ok bool) {
	if len(text) == 0 || text[0] != '"' {
		return nil, text, false
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[1:i], text[i+1:], true
		}
	}
	return nil, text, false
}

// Unescape removes the backslashes from an array's element, or an hstore's key or value. The result is the text
// itself if it has none, and otherwise lies in the buffer.
func Unescape(buffer *[]byte, text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	plain := (*buffer)[:0]
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		plain = append(plain, text[i])
	}
	*buffer = plain
	return plain
}

// Pair is one entry of an Hstore. Its texts need Unescape.
type Pair struct {
	Key, Value []byte
	Null       bool
}

// CutPair reads the first entry of text such as "a"=>"1", "b"=>NULL.
func CutPair(text []byte) (p Pair, rest []byte, ok bool) {
	p.Key, rest, ok = cutQuoted(text)
	rest, arrow := bytes.CutPrefix(rest, []byte("=>"))
	if !ok || !arrow {
		return p, nil, false
	}
	if rest, p.Null = bytes.CutPrefix(rest, []byte("NULL")); !p.Null {
		p.Value, rest, ok = cutQuoted(rest)
	}
	rest, more := bytes.CutPrefix(rest, []byte(", "))
	return p, rest, ok && more == (len(rest) > 0)
}
