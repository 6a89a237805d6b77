package schema

import (
	"cmp"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// FromCatalog reads what SHOW CREATE TABLE says.
func FromCatalog(name change.TableName, sql string, mariaDB bool) (*Table, error) {
	p := newParser(sql, Session{MariaDB: mariaDB})
	p.lenient = true
	p.expect("CREATE TABLE")
	p.table()
	t, _ := p.tableDefinition(name, "")
	return t, p.err
}

// tableDefinition also reports whether a query follows, whose columns and rows the statement does not give.
func (p *parser) tableDefinition(name change.TableName, inherited string) (t *Table, fromQuery bool) {
	a := &alteration{old: &Table{Database: name.Schema, Name: name.Name, Charset: inherited}, inherited: inherited}
	queries := []string{"SELECT", "( SELECT", "( (", "( WITH", "AS", "TABLE", "VALUES ROW", "VALUES (", "WITH"}
	if p.at("(") && !p.at(queries...) {
		p.list(func() { p.element(a, false) })
	}
	for !p.done() && !fromQuery {
		if !p.tableOption(a) {
			fromQuery = p.at(queries...)
			p.skip()
		}
	}
	return p.apply(a), fromQuery
}

func (s *statement) createTable() {
	ifMissing := s.take("IF NOT EXISTS")
	name := s.table()
	database := s.catalog.database(name.Schema)
	if s.catalog.AssumesCharset {
		database.Charset = cmp.Or(database.Charset, s.ServerCharset)
	}
	var t *Table
	if s.take("LIKE", "( LIKE") {
		t = s.duplicate(s.table(), name)
	} else if defined, fromQuery := s.tableDefinition(name, database.Charset); fromQuery {
		s.Written = []change.TableName{name}
	} else if s.err == nil {
		t = defined
	}
	switch {
	case ifMissing && s.catalog.Table(name) != nil && s.Written == nil: // one with a query is logged only if it made the table
		s.err = nil
		s.note(change.OtherStatement, name, nil)
	case t == nil || ifMissing && !database.Listed:
		s.note(change.CreateTable, name, s.catalog.Forget(name))
	default:
		s.catalog.Add(t)
		s.note(change.CreateTable, name, t)
	}
}

// duplicate returns nil if the template is not known.
func (s *statement) duplicate(template, name change.TableName) *Table {
	if !s.catalog.Table(template).IsKnown() && s.catalog.Missing != nil {
		s.catalog.Missing(template, name)
	}
	t := s.catalog.Table(template)
	if !t.IsKnown() {
		return nil
	}
	t = t.named(name)
	t.Cascades, t.ForeignKeys = nil, nil
	return t
}

// named returns a copy under another name, which is no migration's.
func (t *Table) named(name change.TableName) *Table {
	t = t.Clone()
	if t.Database, t.Name = name.Schema, name.Name; t.Role == Shadow {
		t.Role = ""
	}
	return t
}

// alter starts an alteration of the table whose name comes next.
func (s *statement) alter() *alteration {
	name := s.table()
	s.skipWait()
	old := cmp.Or(s.catalog.Table(name), &Table{Database: name.Schema, Name: name.Name})
	return &alteration{old: old, inherited: s.catalog.database(name.Schema).Charset, cascades: slices.Clone(old.Cascades), renamedIndexes: map[string]string{}}
}

// altered returns the table's next version, or an unknown table.
func (s *statement) altered(a *alteration) *Table {
	if len(a.old.Columns) > 0 {
		if t := s.apply(a); s.err == nil {
			return s.catalog.redirect(t, func(key *ForeignKey) { key.ParentColumns = a.renamed(key.ParentColumns) })
		}
	}
	return &Table{Database: a.old.Database, Name: a.old.Name}
}

func (s *statement) alterTable() {
	ifExists := s.take("IF EXISTS")
	a := s.alter()
	name, rest := a.old.TableName(), *s.parser
	if ifExists && s.catalog.Table(name) == nil && s.catalog.database(name.Schema).Listed {
		return
	}
	renamed := s.alterClauses(a, &s.Outcome)
	t := s.altered(a)
	switch {
	case s.err != nil:
		// What was not read may have given it another name.
		for rest.skipTo("RENAME TO", "RENAME AS", "RENAME =", "RENAME") {
			if !rest.at("COLUMN", "INDEX", "KEY") {
				s.catalog.Forget(rest.table())
			}
		}
	case rest.skipTo("CONVERT TABLE"):
		s.catalog.remove(rest.table())
	}
	if split := s.partitionAsTable(); split != (change.TableName{}) {
		s.catalog.Put(t.named(split))
		s.Unlogged = append(s.Unlogged, split)
	}
	var c *Change
	if renamed == (change.TableName{}) {
		s.catalog.Put(t)
		c = s.note(change.AlterTable, name, t)
	} else {
		c = s.rename(t, renamed)
	}
	c.Restatement, c.Origins = a.restates(t, s.Mode&strictModes != 0), a.origins(t)
}

// partitionAsTable returns the table that MariaDB's CONVERT PARTITION makes, if that is the statement.
func (s *statement) partitionAsTable() (name change.TableName) {
	if len(s.Unlogged) > 0 {
		if p := newParser(s.sql, s.Session); p.skipTo("TO TABLE") {
			name = p.table()
		}
	}
	return name
}

func (s *statement) rename(t *Table, to change.TableName) *Change {
	moved := s.catalog.redirect(t, func(key *ForeignKey) { key.Parent = to }).named(to)
	moved.renameKeys(t.Name)
	s.catalog.remove(t.TableName())
	s.catalog.Put(moved)
	c := s.note(change.AlterTable, to, moved)
	c.Previous, c.Was = t.TableName(), t
	return c
}

// renameTables goes from left to right, as a swap needs.
func (s *statement) renameTables() {
	ifExists := s.take("IF EXISTS")
	verb := s.sql[s.start:s.peek().start]
	for more := true; more; more = s.take(",") {
		start, from := s.peek().start, s.table()
		s.skipWait()
		s.expect("TO")
		to, t := s.table(), s.catalog.Table(from)
		switch {
		case s.err != nil:
		case t != nil || !s.catalog.database(from.Schema).Listed:
			s.rename(cmp.Or(t, &Table{Database: from.Schema, Name: from.Name}), to).Statement = verb + s.sql[start:s.end]
		case !ifExists: // a view, or a table that the user cannot see
			s.note(change.AlterTable, to, s.catalog.Forget(to))
		}
	}
}

func (s *statement) dropTables() {
	s.take("IF EXISTS")
	verb := s.sql[s.start:s.peek().start]
	for more := true; more; more = s.take(",") {
		name := s.table()
		if t := s.catalog.Table(name); t == nil || t.Role != Sequence {
			s.note(change.DropTable, name, nil).Statement = verb + sqlliteral.MySQLTable(name)
		}
		s.catalog.remove(name)
	}
}

func (s *statement) createIndex(replace bool) {
	index := Index{Unique: s.take("UNIQUE")}
	s.skipTo("INDEX")
	ifMissing := s.take("IF NOT EXISTS")
	index.Name = s.name()
	s.skipTo("ON")
	a := s.alter()
	if s.indexParts(&index); replace {
		a.droppedIndexes = []string{index.Name}
	}
	a.addIndex(index, ifMissing)
	s.changeIndexes(a)
}

func (s *statement) dropIndex() {
	s.take("IF EXISTS")
	dropped := []string{s.name()}
	s.expect("ON")
	a := s.alter()
	a.droppedIndexes = dropped
	s.changeIndexes(a)
}

// changeIndexes reports a new version of the table only if its key has changed.
func (s *statement) changeIndexes(a *alteration) {
	t := s.altered(a)
	if s.catalog.Put(t); slices.Equal(t.Key(), a.old.Key()) {
		s.note(change.OtherStatement, t.TableName(), t)
	} else {
		s.note(change.AlterTable, t.TableName(), t).Restatement = a.restates(t, true)
	}
}
