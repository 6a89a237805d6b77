package schema

import (
	"encoding/hex"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/source/mysql/charset"
)

type literalKind uint8

const (
	// expression is anything whose value the statement does not give, and NULL.
	expression literalKind = iota
	textLiteral
	numberLiteral
	// bytesLiteral was written in hexadecimal or binary.
	bytesLiteral
	nowLiteral
)

type literal struct {
	kind literalKind
	text string
	// written is the literal as it stands in the statement, without its quotes.
	written string
	// varies marks an expression that names a function or a column.
	varies bool
	null   bool
}

// constantWord matches the words that a literal can have: a number's, a character set's, or a keyword.
var constantWord = regexp.MustCompile(`(?i)^(?:\d.*|_(?:utf|latin|ascii|binary).*|null|true|false)$`)

var numberForm = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?`)

// literal reads a default, a label or an option's value.
func (p *parser) literal() literal {
	sign, t := p.which("-", "+"), p.peek()
	word := strings.ToLower(t.text)
	joined := t.kind == wordToken && len(p.tokens) > 1 && p.tokens[1].kind == stringToken
	switch number := numberForm.FindString(p.sql[t.start:]); {
	case p.done():
		p.stumble()
	case t.kind == stringToken:
		l := literal{kind: textLiteral}
		for p.peek().kind == stringToken {
			l.text += strings.Clone(p.next().text)
		}
		l.written = l.text
		return l
	case joined && (word == "x" || word == "b"):
		p.next()
		return bytesOf(word, p.next().text)
	case t.kind == wordToken && (strings.HasPrefix(t.text, "0x") || strings.HasPrefix(t.text, "0b")):
		return bytesOf(word[1:2], p.next().text[2:])
	case joined, t.kind == wordToken && word[0] == '_' && charset.Named(canonical(word[1:])) != nil: // N, DATE, or a character set
		p.next()
		l := p.literal()
		if set := strings.TrimPrefix(word, "_"); l.kind == bytesLiteral && set != "binary" {
			l.kind, l.text = textLiteral, l.in(set)
		}
		return l
	case number != "":
		for !p.done() && p.peek().start < t.start+len(number) {
			p.next()
		}
		return literal{kind: numberLiteral, text: sign + number, written: strings.Clone(sign + number)}
	case p.take("TRUE"):
		return literal{kind: numberLiteral, text: "1", written: strings.Clone(t.text)}
	case p.take("FALSE"):
		return literal{kind: numberLiteral, text: "0", written: strings.Clone(t.text)}
	case p.take("NULL"):
		return literal{null: true}
	default:
		return p.expression()
	}
	return literal{}
}

// expression passes over one in parentheses, or over the bare call or name that MariaDB allows.
func (p *parser) expression() (l literal) {
	defer func(ahead []token) {
		l.varies = slices.ContainsFunc(ahead[:len(ahead)-len(p.tokens)], func(t token) bool { return t.isName() && !constantWord.MatchString(t.text) })
	}(p.tokens)
	if p.at("(") {
		p.skip()
		return l
	}
	if p.take("CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP") {
		l = literal{kind: nowLiteral, written: "1970-01-01 00:00:00"}
	} else {
		p.take("NEXT VALUE FOR", "PREVIOUS VALUE FOR", "@ @", "@", `\`)
		p.lastName()
	}
	if p.at("(") {
		p.skip()
	}
	return l
}

// bytesOf reads digits in the base that x or b stands for.
func bytesOf(base, digits string) literal {
	l := literal{kind: bytesLiteral, written: strings.Clone(digits)}
	if n, ok := new(big.Int).SetString(digits, 2); base == "b" && ok {
		l.text = string(n.Abs(n).FillBytes(make([]byte, (len(digits)+7)/8)))
		return l
	}
	data, _ := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits) // the server has checked them
	l.text = string(data)
	return l
}

// in returns the literal as UTF-8 text, for a column with this character set.
func (l literal) in(name string) string {
	if set := charset.Named(canonical(name)); l.kind == bytesLiteral && set != nil && name != "binary" {
		return string(set.AppendUTF8(nil, []byte(l.text)))
	}
	return l.text
}

// number returns nil for a literal that is none.
func (l literal) number() *big.Rat {
	if l.kind == bytesLiteral {
		return new(big.Rat).SetInt(new(big.Int).SetBytes([]byte(l.text)))
	}
	text := strings.TrimSpace(l.text)
	if digits := strings.TrimLeft(text, "+-"); numberForm.FindString(digits) != digits {
		return nil
	}
	n, _ := new(big.Rat).SetString(text)
	return n
}
