package mysql

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

type statementKind uint8

const (
	harmless statementKind = iota
	beginXA
	commitXA
	rollbackXA
	commit
	rollback
	savepoint
	rollbackToSavepoint
	truncate
	createTable
	createTableIfMissing
	dropTable
	alterTable
	// renameTable has its tables in pairs: the old name, then the new.
	renameTable
	dropDatabase
	// write is any other statement. It may have changed rows without logging them.
	write
)

// statement is what a logged statement does, as far as a feed must know.
type statement struct {
	kind statementKind
	// tables lists those that the statement is about. For a write, it has every name that could be a table's,
	// from its target on.
	tables []change.TableName
	// name is the savepoint's, the XA transaction's or the database's.
	name string
}

var harmlessVerbs = []string{"CREATE", "ALTER", "DROP", "RENAME", "GRANT", "REVOKE", "FLUSH", "ANALYZE", "OPTIMIZE", "REPAIR", "SET", "RELEASE", "XA"}

var beforeTarget = []string{"INSERT", "REPLACE", "UPDATE", "DELETE", "SELECT", "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO", "FROM"}

// xidOf returns the last word of an XA statement. The server writes these itself, with the id in hexadecimal.
func xidOf(sql string) string { return sql[strings.LastIndexByte(sql, ' ')+1:] }

// classify reads a statement's head and the names of the tables in it. It does not read their definitions.
func classify(sql, database string, mode uint64) statement {
	p := &parser{tokens: tokenize(sql, mode), database: database}
	switch {
	case p.take("COMMIT"):
		return statement{kind: commit}
	case p.take("XA", "START"):
		return statement{kind: beginXA, name: xidOf(sql)}
	case p.take("XA", "COMMIT"):
		return statement{kind: commitXA, name: xidOf(sql)}
	case p.take("XA", "ROLLBACK"):
		return statement{kind: rollbackXA, name: xidOf(sql)}
	case p.take("SAVEPOINT"):
		return statement{kind: savepoint, name: p.next().text}
	case p.take("ROLLBACK", "TO"):
		p.take("SAVEPOINT")
		return statement{kind: rollbackToSavepoint, name: p.next().text}
	case p.take("ROLLBACK"):
		return statement{kind: rollback}
	case p.take("TRUNCATE", "TABLE"), p.take("TRUNCATE"):
		return statement{kind: truncate, tables: p.tableList()}
	case p.take("CREATE", "TABLE", "IF", "NOT", "EXISTS"):
		return statement{kind: createTableIfMissing, tables: p.tableList()}
	case p.take("CREATE", "TABLE"):
		return statement{kind: createTable, tables: p.tableList()}
	case p.take("DROP", "TABLE"), p.take("DROP", "TABLES"):
		p.take("IF", "EXISTS")
		return statement{kind: dropTable, tables: p.tableList()}
	case p.take("RENAME", "TABLE"), p.take("RENAME", "TABLES"):
		return statement{kind: renameTable, tables: p.tableList()}
	case p.take("ALTER", "TABLE"):
		return statement{kind: alterTable, tables: p.alteredTables()}
	case p.take("CREATE", "INDEX"), p.take("CREATE", "UNIQUE"), p.take("CREATE", "FULLTEXT"), p.take("CREATE", "SPATIAL", "INDEX"), p.take("DROP", "INDEX"):
		for len(p.tokens) > 0 && !p.take("ON") {
			p.next()
		}
		return statement{kind: alterTable, tables: p.tableList()}
	case p.take("DROP", "DATABASE"), p.take("DROP", "SCHEMA"):
		p.take("IF", "EXISTS")
		return statement{kind: dropDatabase, name: p.next().text}
	case p.takeOneOf(harmlessVerbs):
		return statement{}
	}
	s := statement{kind: write}
	for more := true; more; {
		more = p.takeOneOf(beforeTarget)
	}
	for len(p.tokens) > 0 {
		if p.tokens[0].isName() {
			s.tables = append(s.tables, p.table())
		} else {
			p.next()
		}
	}
	return s
}

type parser struct {
	tokens   []token
	database string
}

func (p *parser) next() (t token) {
	if len(p.tokens) > 0 {
		t, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return t
}

// take consumes the keywords or symbols if they all come next.
func (p *parser) take(words ...string) bool {
	for i, word := range words {
		if i >= len(p.tokens) || p.tokens[i].kind == quotedToken || p.tokens[i].kind == stringToken || !strings.EqualFold(p.tokens[i].text, word) {
			return false
		}
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *parser) takeOneOf(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return p.take(word) })
}

func (p *parser) table() change.TableName {
	first := p.next().text
	if p.take(".") {
		return change.TableName{Schema: first, Name: p.next().text}
	}
	return change.TableName{Schema: p.database, Name: first}
}

func (p *parser) tableList() []change.TableName {
	tables := []change.TableName{p.table()}
	for p.take(",") || p.take("TO") {
		tables = append(tables, p.table())
	}
	return tables
}

// alteredTables returns the table, and any that it is renamed to or exchanges a partition with.
func (p *parser) alteredTables() []change.TableName {
	tables := []change.TableName{p.table()}
	for len(p.tokens) > 0 {
		switch {
		case p.take("RENAME", "COLUMN"), p.take("RENAME", "INDEX"), p.take("RENAME", "KEY"):
		case p.take("RENAME", "TO"), p.take("RENAME", "AS"), p.take("RENAME", "="), p.take("RENAME"), p.take("WITH", "TABLE"):
			tables = append(tables, p.table())
		default:
			p.next()
		}
	}
	return tables
}
