package cockroach

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// printer spells JSON as CockroachDB does: spaced, with members sorted by name and the last of several with one name,
// and with its own escapes and numbers. A key's spelling decides its partition. The zero printer is ready.
type printer struct {
	rest   []byte
	failed bool
	// members is a stack, with those of each open object, and names holds the names that had escapes.
	members []member
	names   []byte
}

// member is a name, and the place of its text in the output.
type member struct {
	name       []byte
	start, end int
}

// print appends a document. It does not check one, but reports false if it cannot find its way through.
func (p *printer) print(dst, document []byte) ([]byte, bool) {
	p.rest, p.failed, p.names = document, false, p.names[:0]
	dst = p.value(dst)
	p.skipSpace()
	return dst, !p.failed && len(p.rest) == 0
}

// canonical rewrites the valid document in dst[from:].
func (p *printer) canonical(dst []byte, from int) []byte {
	end := len(dst)
	dst, _ = p.print(dst, dst[from:])
	return append(dst[:from], dst[end:]...)
}

func (p *printer) skipSpace() {
	for len(p.rest) > 0 && p.rest[0] <= ' ' {
		p.rest = p.rest[1:]
	}
}

func (p *printer) take(c byte) bool {
	if p.skipSpace(); p.failed || len(p.rest) == 0 || p.rest[0] != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *printer) expect(c byte) { p.failed = !p.take(c) }

// more steps to the next entry of a list or object, which has had so many.
func (p *printer) more(count int, closing byte) bool {
	if p.take(closing) {
		return false
	} else if count > 0 {
		p.expect(',')
	}
	return !p.failed
}

// separate goes ahead of each entry of a list or object.
func separate(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ", "...)
	}
	return dst
}

func (p *printer) value(dst []byte) []byte {
	switch {
	case p.take('"'):
		return appendString(dst, p.stringBody())
	case p.take('{'):
		return append(p.object(append(dst, '{')), '}')
	case p.take('['):
		dst = append(dst, '[')
		for i := 0; p.more(i, ']'); i++ {
			dst = p.value(separate(dst, i))
		}
		return append(dst, ']')
	}
	end := 0
	for end < len(p.rest) && p.rest[end] > ' ' && p.rest[end] != ',' && p.rest[end] != ']' && p.rest[end] != '}' {
		end++
	}
	word := p.rest[:end]
	if p.rest, p.failed = p.rest[end:], p.failed || end == 0; end == 0 || word[0] > '9' {
		return append(dst, word...)
	}
	return appendNumber(dst, word)
}

func (p *printer) object(dst []byte) []byte {
	start, base, sorted := len(dst), len(p.members), true
	for i := 0; p.more(i, '}'); i++ {
		dst = separate(dst, i)
		p.expect('"')
		m := member{name: p.stringBody(), start: len(dst)}
		if dst = append(appendString(dst, m.name), ": "...); bytes.IndexByte(m.name, '\\') >= 0 {
			from := len(p.names)
			p.names = unescape(p.names, m.name)
			m.name = p.names[from:]
		}
		p.expect(':')
		dst = p.value(dst)
		m.end, sorted = len(dst), sorted && (i == 0 || bytes.Compare(p.members[len(p.members)-1].name, m.name) < 0)
		p.members = append(p.members, m)
	}
	members, end := p.members[base:], len(dst)
	if !sorted {
		slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
		for i, m := range members {
			if i+1 == len(members) || !bytes.Equal(m.name, members[i+1].name) {
				dst = append(separate(dst, len(dst)-end), dst[m.start:m.end]...)
			}
		}
		dst = append(dst[:start], dst[end:]...)
	}
	clear(members) // lest they keep a batch's memory
	p.members = p.members[:base]
	return dst
}

// stringBody returns what follows an opening quote, up to the closing one.
func (p *printer) stringBody() []byte {
	text := p.rest
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			p.rest = text[i+1:]
			return text[:i]
		}
	}
	p.failed = true
	return nil
}

// cutEscape finds a string's first escape. It gives half a surrogate pair as it is, and -1 if there is no escape.
func cutEscape(body []byte) (plain []byte, r rune, rest []byte) {
	plain, rest, _ = bytes.Cut(body, []byte(`\`))
	if len(rest) == 0 {
		return plain, -1, nil
	}
	if i := bytes.IndexByte([]byte("bfnrt"), rest[0]); i >= 0 {
		return plain, rune("\b\f\n\r\t"[i]), rest[1:]
	}
	if r = codeUnit(rest); r < 0 {
		return plain, rune(rest[0]), rest[1:]
	}
	if rest = rest[len("u0000"):]; utf16.IsSurrogate(r) && len(rest) > 0 && rest[0] == '\\' {
		if whole := utf16.DecodeRune(r, codeUnit(rest[1:])); whole != utf8.RuneError {
			return plain, whole, rest[len(`\u0000`):]
		}
	}
	return plain, r, rest
}

// codeUnit reads text that begins like u00e9, or returns -1.
func codeUnit(text []byte) rune {
	if len(text) >= len("u0000") && text[0] == 'u' {
		if n, err := strconv.ParseUint(string(text[1:5]), 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}

func unescape(dst, body []byte) []byte {
	for len(body) > 0 {
		plain, r, rest := cutEscape(body)
		if dst, body = append(dst, plain...), rest; r >= 0 {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

func appendString(dst, body []byte) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, '"')
	for len(body) > 0 {
		plain, r, rest := cutEscape(body)
		dst, body = append(dst, plain...), rest
		switch short := bytes.IndexRune([]byte("\"\\\n\r\t"), r); {
		case r < 0:
		case short >= 0:
			dst = append(dst, '\\', `"\nrt`[short])
		case r < ' ' || utf16.IsSurrogate(r):
			dst = append(dst, '\\', 'u', digits[r>>12], digits[r>>8&15], digits[r>>4&15], digits[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// appendNumber writes a literal's digits, all of them, in the scientific form of the General Decimal Arithmetic.
func appendNumber(dst, literal []byte) []byte {
	start, at := len(dst), slices.IndexFunc(literal, func(c byte) bool { return c|0x20 == 'e' })
	if at < 0 {
		return jsonw.AsBigDecimal(append(dst, literal...), start)
	}
	const maxExponentLength = 18
	exponent, err := strconv.ParseInt(string(literal[at+1:min(len(literal), at+1+maxExponentLength)]), 10, 64)
	if err != nil || len(literal) > at+1+maxExponentLength {
		return append(dst, literal...)
	}
	mantissa, negative := bytes.CutPrefix(literal[:at], []byte("-"))
	if negative {
		dst = append(dst, '-')
	}
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	exponent, start = exponent-int64(len(fraction)), len(dst)
	dst = append(append(dst, whole...), fraction...)
	if dst = append(dst[:start], bytes.TrimLeft(dst[start:], "0")...); len(dst) == start {
		dst = append(dst, '0')
	}
	switch adjusted := exponent + int64(len(dst)-start-1); {
	case exponent == 0:
		return dst
	case exponent < 0 && adjusted >= 0:
		return slices.Insert(dst, start+int(adjusted)+1, '.')
	case exponent < 0 && adjusted >= -6:
		return slices.Insert(dst, start, []byte("0.00000")[:1-adjusted]...)
	default:
		if len(dst) > start+1 {
			dst = slices.Insert(dst, start+1, '.')
		}
		if dst = append(dst, 'E'); adjusted > 0 {
			dst = append(dst, '+')
		}
		return jsonw.Int(dst, adjusted)
	}
}
