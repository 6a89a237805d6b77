package database

import (
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/change"
)

// statementBytes is the size past which rows go into another statement.
const statementBytes = 1 << 20

// script is the statements that apply some changes, or the fault that keeps them from being written.
type script struct {
	statements []*statement
	whole      bool
	fault      *fault
}

// statement is one exchange with the server. It may hold several in SQL.
type statement struct {
	table *table
	doing string
	sql   []byte
	// data is PostgreSQL's: the input of a COPY, or the parameters one after another, which ends tells apart.
	data []byte
	ends []int

	// ripples, if there are any, take the place of sql.
	ripples []ripple

	// expected is the least number of rows that it should find.
	expected int
	onMiss   miss
	// unheardOf says that the target should have none of its rows.
	unheardOf bool
	// single marks a run of statements for one row each, to which more can be added.
	single bool
	// upsert is MySQL's: the rows found are those that were there. blanks counts the values that need a lenient session.
	upsert bool
	rows   int
	blanks int
}

// miss is what it means that a statement finds too few rows.
type miss uint8

const (
	report miss = iota
	// retry inserts them.
	retry
	refuse
)

var statements = sync.Pool{New: func() any { return new(statement) }}

func (s *script) add(p *plan) *statement {
	next := statements.Get().(*statement)
	*next = statement{table: p.table, doing: p.doing, sql: next.sql[:0], data: next.data[:0], ends: next.ends[:0]}
	s.statements = append(s.statements, next)
	return next
}

// addSingle returns a statement that is ready for the SQL for one row, which it should find.
func (s *script) addSingle(p *plan, onMiss miss) (last *statement) {
	if n := len(s.statements); n > 0 {
		last = s.statements[n-1]
	}
	if last == nil || !last.single || last.table != p.table || last.onMiss != onMiss || len(last.sql) > statementBytes/8 {
		last = s.add(p)
		last.single, last.onMiss = true, onMiss
	} else {
		last.sql = append(last.sql, ';')
	}
	last.expected++
	return last
}

func (s *script) release() {
	for _, done := range s.statements {
		if cap(done.sql)+cap(done.data) <= 2*windowBytes {
			statements.Put(done)
		}
	}
	s.statements = nil
}

// appendValue takes a value that is logged.
func appendValue(dst []byte, d rowDialect, f *field, row image) []byte {
	if row.values[f.place].Kind == change.Null {
		return append(dst, "NULL"...)
	}
	return d.appendLiteral(dst, f, row)
}

// appendWhere matches those of the fields that are logged.
func appendWhere(dst []byte, d rowDialect, fields []*field, row image) []byte {
	start := len(dst)
	for _, f := range fields {
		kind := row.values[f.place].Kind
		if kind != change.NotLogged && len(dst) > start {
			dst = append(dst, " AND "...)
		}
		if kind == change.Null {
			dst = append(append(dst, f.name...), " IS NULL"...)
		} else if kind != change.NotLogged {
			dst = d.appendMatch(dst, f, row)
		}
	}
	if len(dst) == start {
		return append(dst, "TRUE"...)
	}
	return dst
}

// updateOne sets the logged fields of the row that has a key.
func (s *script) updateOne(d rowDialect, p *plan, key, row image, onMiss miss) {
	next := s.addSingle(p, onMiss)
	sql := append(append(append(next.sql, "UPDATE "...), p.target...), " SET "...)
	start := len(sql)
	for _, f := range p.written {
		logged := row.values[f.place].Kind != change.NotLogged
		// A column that is set to itself is not stamped with the time.
		if !logged && !f.to.stamps || f.to.fixed && (!f.inKey || sameValue(key, row, f)) {
			continue
		}
		if len(sql) > start {
			sql = append(sql, ',')
		}
		if sql = append(append(sql, f.name...), '='); logged {
			sql, next.blanks = appendValue(sql, d, f, row), next.blanks+f.blank(row)
		} else {
			sql = append(sql, f.name...)
		}
	}
	next.sql = appendWhere(append(sql, " WHERE "...), d, p.key, key)
}

// removeOne deletes one row that has these fields.
func (s *script) removeOne(d rowDialect, p *plan, fields []*field, row image) {
	next := s.addSingle(p, report)
	before, after := d.oneRow(p)
	next.sql = append(appendWhere(append(next.sql, before...), d, fields, row), after...)
}

// escapeFrom puts a backslash and a letter in the place of each byte from start on that has one.
func escapeFrom(text []byte, start int, escapes *[256]byte) []byte {
	more := 0
	for _, c := range text[start:] {
		if escapes[c] != 0 {
			more++
		}
	}
	from := len(text) - 1
	text = slices.Grow(text, more)[:len(text)+more]
	for to := len(text) - 1; to > from; from, to = from-1, to-1 {
		if text[to] = text[from]; escapes[text[to]] != 0 {
			text[to], text[to-1] = escapes[text[to]], '\\'
			to--
		}
	}
	return text
}
