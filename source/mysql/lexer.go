package mysql

import "strings"

// The SQL modes that change how a statement is spelled.
const (
	modeANSIQuotes         = 1 << 2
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
}

func (t token) isName() bool { return t.kind == wordToken || t.kind == quotedToken }

// tokenize splits a statement as the server would under an SQL mode. A versioned comment counts as SQL: the server
// turns those that it did not run into plain comments before it logs them.
func tokenize(sql string, mode uint64) (tokens []token) {
	for sql != "" {
		switch c := sql[0]; {
		case c <= ' ':
			sql = sql[1:]
		case strings.HasPrefix(sql, "/*!"):
			sql = strings.TrimLeft(sql[3:], "0123456789")
		case strings.HasPrefix(sql, "*/"):
			sql = sql[2:]
		case strings.HasPrefix(sql, "/*"):
			_, sql, _ = strings.Cut(sql[2:], "*/")
		case c == '#' || strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
			_, sql, _ = strings.Cut(sql, "\n")
		case c == '`' || c == '"' && mode&modeANSIQuotes != 0:
			t := token{kind: quotedToken}
			t.text, sql = unquote(sql, false)
			tokens = append(tokens, t)
		case c == '\'' || c == '"':
			t := token{kind: stringToken}
			t.text, sql = unquote(sql, mode&modeNoBackslashEscapes == 0)
			tokens = append(tokens, t)
		case isWordByte(c):
			end := 1
			for end < len(sql) && isWordByte(sql[end]) {
				end++
			}
			tokens, sql = append(tokens, token{wordToken, sql[:end]}), sql[end:]
		default:
			tokens, sql = append(tokens, token{symbolToken, sql[:1]}), sql[1:]
		}
	}
	return tokens
}

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || c-'0' < 10 || (c|0x20)-'a' < 26
}

var backslashEscapes = map[byte]byte{'0': 0, 'b': '\b', 'n': '\n', 'r': '\r', 't': '\t', 'Z': 0x1A}

// unquote reads the quoted text that sql begins with.
func unquote(sql string, backslashes bool) (text, rest string) {
	var out []byte
	for i := 1; i < len(sql); i++ {
		c, more := sql[i], i+1 < len(sql)
		switch {
		case c == '\\' && backslashes && more:
			i++
			var special bool
			if c, special = backslashEscapes[sql[i]]; !special {
				c = sql[i]
			}
		case c == sql[0] && more && sql[i+1] == c:
			i++
		case c == sql[0]:
			return string(out), sql[i+1:]
		}
		out = append(out, c)
	}
	return string(out), ""
}
