package schema

import (
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Session is what the log records of the client that ran a statement.
type Session struct {
	Database string
	Mode     uint64
	MariaDB  bool
	// InlineKeys says that a column's REFERENCES makes a foreign key in MySQL too, as it does from version 9.
	InlineKeys bool
	// LowerCase says that the server stores the names of tables and databases in lower case.
	LowerCase     bool
	ServerCharset string
	// TimeZone is empty unless the statement used it.
	TimeZone string
	// ImplicitTimestamps is explicit_defaults_for_timestamp=OFF.
	ImplicitTimestamps bool
}

// parser reads one statement's tokens, and is checked once at the end.
type parser struct {
	Session
	sql    string
	tokens []token
	// lenient passes over a column's unknown attributes.
	lenient bool
	// err is the first thing that was not understood. After it there are no more tokens.
	err error
	// end is where the last token that was taken ends.
	end int
}

func newParser(sql string, s Session) *parser {
	p := &parser{Session: s, sql: sql, tokens: tokenize(sql, s)}
	for n := len(p.tokens); n > 0 && p.tokens[n-1].kind == symbolToken && p.tokens[n-1].text == ";"; n-- {
		p.tokens = p.tokens[:n-1]
	}
	return p
}

func (p *parser) failf(format string, arguments ...any) {
	if p.err == nil {
		p.err, p.tokens = fmt.Errorf(format, arguments...), nil
	}
}

// stumble shows only one token, since a statement may hold data.
func (p *parser) stumble() {
	p.failf("%.30q at byte %d is not understood", p.peek().text, p.peek().start)
}

func (p *parser) done() bool { return len(p.tokens) == 0 }

func (p *parser) peek() (t token) {
	if !p.done() {
		t = p.tokens[0]
	}
	return t
}

func (p *parser) next() token {
	t := p.peek()
	if !p.done() {
		p.tokens, p.end = p.tokens[1:], t.end
	}
	return t
}

// at reports whether one of the phrases, each of keywords or symbols between spaces, comes next.
func (p *parser) at(phrases ...string) bool {
	ahead := *p
	return ahead.take(phrases...)
}

// take consumes the first of the phrases that comes next.
func (p *parser) take(phrases ...string) bool { return p.which(phrases...) != "" }

// which is take, and returns the phrase.
func (p *parser) which(phrases ...string) string {
	for _, phrase := range phrases {
		for i, rest := 0, phrase; i < len(p.tokens); i++ {
			t := &p.tokens[i]
			n := len(t.text)
			if t.kind == quotedToken || t.kind == stringToken || n > len(rest) || n < len(rest) && rest[n] != ' ' || !strings.EqualFold(t.text, rest[:n]) {
				break
			}
			if n == len(rest) {
				p.tokens, p.end = p.tokens[i+1:], t.end
				return phrase
			}
			rest = rest[n+1:]
		}
	}
	return ""
}

func (p *parser) expect(phrase string) {
	if !p.take(phrase) {
		p.stumble()
	}
}

// skip passes over a token, or over all that is between two parentheses.
func (p *parser) skip() {
	for depth := 0; !p.done(); {
		switch t := p.next(); {
		case t.kind != symbolToken:
		case t.text == "(":
			depth++
		case t.text == ")":
			depth--
		}
		if depth <= 0 {
			return
		}
	}
}

// atItemEnd reports whether an item of a list has ended.
func (p *parser) atItemEnd() bool { return p.done() || p.at(",", ")") }

func (p *parser) skipItem() {
	for !p.atItemEnd() {
		p.skip()
	}
}

// list reads items between parentheses.
func (p *parser) list(item func()) {
	p.expect("(")
	for more := true; more && !p.done(); more = p.take(",") {
		item()
	}
	p.expect(")")
}

// name returns a copy, which does not keep the statement in memory.
func (p *parser) name() string {
	if !p.peek().isName() {
		p.stumble()
	}
	return strings.Clone(p.next().text)
}

// lastName reads a name that MariaDB lets have its table's before it.
func (p *parser) lastName() string {
	p.take(".")
	name := p.name()
	for p.take(".") {
		name = p.name()
	}
	return name
}

// value reads what an option is set to.
func (p *parser) value() string {
	p.take("=")
	return strings.Clone(p.next().text)
}

func (p *parser) table() change.TableName {
	p.take(".")
	name := change.TableName{Schema: p.Database, Name: p.name()}
	if p.take(".") {
		name = change.TableName{Schema: name.Name, Name: p.name()}
	}
	if p.LowerCase {
		return change.TableName{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}
	}
	return name
}

// skipWait passes over MariaDB's limit on waiting for a lock.
func (p *parser) skipWait() {
	if !p.take("NOWAIT") && p.take("WAIT") {
		p.literal()
	}
}

// skipTo consumes tokens up to and with a phrase that is outside any parentheses, and reports whether it came.
func (p *parser) skipTo(phrases ...string) bool {
	for ; !p.done(); p.skip() {
		if p.take(phrases...) {
			return true
		}
	}
	return false
}

// remainingTables returns every name from here on that could be a table's.
func (p *parser) remainingTables() (tables []change.TableName) {
	for !p.done() {
		if !p.peek().isName() {
			p.next()
			continue
		}
		name := change.TableName{Schema: p.Database, Name: p.next().text}
		if p.take(".") {
			name = change.TableName{Schema: name.Name, Name: p.next().text}
		}
		tables = append(tables, name)
	}
	return tables
}
