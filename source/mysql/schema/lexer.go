package schema

import "strings"

// The SQL modes that change what a statement means.
const (
	modeRealAsFloat        = 1 << 0
	modeANSIQuotes         = 1 << 2
	modeOracle             = 1 << 9
	modeNoBackslashEscapes = 1 << 20
)

type tokenKind uint8

const (
	wordToken tokenKind = iota + 1
	quotedToken
	stringToken
	symbolToken
)

type token struct {
	kind tokenKind
	text string
	// start and end are its place in the statement.
	start, end int
	// versioned says that it is within /*! */.
	versioned bool
}

func (t token) isName() bool { return t.kind == wordToken || t.kind == quotedToken }

// tokenize splits a statement as the server would. A versioned comment counts as SQL: the server turns those that it
// did not run into plain comments before it logs them.
func tokenize(sql string, s Session) []token {
	tokens := make([]token, 0, len(sql)/6)
	for rest, versioned := sql, false; rest != ""; {
		t := token{start: len(sql) - len(rest), versioned: versioned}
		switch c := rest[0]; {
		case c <= ' ':
			rest = rest[1:]
		case strings.HasPrefix(rest, "/*!"), s.MariaDB && strings.HasPrefix(rest, "/*M!"):
			rest, versioned = strings.TrimLeft(rest[strings.IndexByte(rest, '!')+1:], "0123456789"), true
		case versioned && strings.HasPrefix(rest, "*/"):
			rest, versioned = rest[2:], false
		case strings.HasPrefix(rest, "/*"):
			_, rest, _ = strings.Cut(rest[2:], "*/")
		case c == '#' || strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' '):
			_, rest, _ = strings.Cut(rest, "\n")
		case c == '`' || c == '"' && s.Mode&modeANSIQuotes != 0:
			t.kind = quotedToken
			t.text, rest = unquote(rest, false)
		case c == '\'' || c == '"':
			t.kind = stringToken
			t.text, rest = unquote(rest, s.Mode&modeNoBackslashEscapes == 0)
		case isWordByte(c):
			end := 1
			for end < len(rest) && isWordByte(rest[end]) {
				end++
			}
			t.kind, t.text, rest = wordToken, rest[:end], rest[end:]
		default:
			t.kind, t.text, rest = symbolToken, rest[:1], rest[1:]
		}
		if t.end = len(sql) - len(rest); t.kind != 0 {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || c-'0' < 10 || (c|0x20)-'a' < 26
}

// Before a % or _ the backslash stays, for LIKE.
var backslashEscapes = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1A", '%': `\%`, '_': `\_`}

// unquote reads the quoted text that sql begins with.
func unquote(sql string, backslashes bool) (text, rest string) {
	var out strings.Builder
	for i := 1; i < len(sql); i++ {
		switch c, more := sql[i], i+1 < len(sql); {
		case c == '\\' && backslashes && more && backslashEscapes[sql[i+1]] != "":
			i++
			out.WriteString(backslashEscapes[sql[i]])
		case more && (c == '\\' && backslashes || c == sql[0] && sql[i+1] == c):
			i++
			out.WriteByte(sql[i])
		case c == sql[0]:
			return out.String(), sql[i+1:]
		default:
			out.WriteByte(c)
		}
	}
	return out.String(), ""
}

// Labels returns those of an enum or set, from its Column.Type.
func Labels(columnType string) (labels []string) {
	for _, t := range tokenize(columnType, Session{}) {
		if t.kind == stringToken {
			labels = append(labels, t.text)
		}
	}
	return labels
}
