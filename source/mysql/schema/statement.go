package schema

import (
	"cmp"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Outcome is what a statement has done.
type Outcome struct {
	Changes []Change
	// Truncated is the table that it emptied, if any.
	Truncated change.TableName
	// Written is set for a statement that may have changed rows in place of logging them. It has every name that
	// could be a table's, from the statement's target on.
	Written []change.TableName
	// Temporary is the temporary table that it made, if any.
	Temporary change.TableName
	// Unlogged lists the tables to or from which it moved rows, which the log does not show.
	Unlogged []change.TableName
	// OnlyRemoves says that it cannot have given them any.
	OnlyRemoves bool
	// Err says why the statement's tables are now unknown.
	Err error
}

// Change is a statement's effect on one table, or on a database if Name has no table.
type Change struct {
	change.SchemaChange
	Name change.TableName
	// Table is the new version, if there is one.
	Table *Table
	// Was is the version that a rename has moved.
	Was *Table
	Restatement
}

var (
	harmlessVerbs = []string{"RENAME", "GRANT", "REVOKE", "FLUSH", "ANALYZE", "OPTIMIZE", "REPAIR", "SET", "RELEASE", "XA", "INSTALL", "UNINSTALL"}
	beforeTarget  = []string{"INSERT", "REPLACE", "UPDATE", "DELETE", "SELECT", "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO", "FROM"}
)

// statement is one statement being applied to a catalogue.
type statement struct {
	*parser
	catalog *Catalog
	Outcome
	// text is the statement without the comments around it, and start is where its verb is.
	text  string
	start int
}

// Apply changes the catalogue as a statement from the log has changed the server's.
func (c *Catalog) Apply(sql string, session Session) Outcome {
	s := &statement{parser: newParser(sql, session), catalog: c}
	s.text = s.withoutOuterComments()
	for s.take("SET STATEMENT") {
		s.skipTo("FOR")
	}
	s.start = s.peek().start
	discards := s.at("DROP DATABASE", "DROP SCHEMA", "CREATE OR REPLACE DATABASE", "CREATE OR REPLACE SCHEMA", "CREATE OR REPLACE TABLE")
	s.dispatch()
	for i := range s.Changes {
		s.Changes[i].Discards = discards
	}
	s.Err = s.err
	return s.Outcome
}

// withoutOuterComments leaves the statement whole where trimming would cut a versioned comment in two. Only Debezium's
// MySQL connector unwraps a statement that is all within one.
func (p *parser) withoutOuterComments() string {
	if n := len(p.tokens); n > 0 {
		start, end := p.tokens[0].start, p.tokens[n-1].end
		inner := p.sql[start:end]
		if !p.tokens[0].versioned && !p.tokens[n-1].versioned || !p.MariaDB && !strings.Contains(inner, "/*") && !strings.Contains(inner, "*/") {
			return inner
		}
	}
	return strings.TrimSpace(p.sql)
}

func (s *statement) dispatch() {
	switch replace := s.at("CREATE OR REPLACE"); {
	case s.take("TRUNCATE TABLE", "TRUNCATE"):
		s.Truncated = s.table()
	case s.take("CREATE TABLE", "CREATE OR REPLACE TABLE"):
		s.createTable()
	case s.take("CREATE TEMPORARY TABLE", "CREATE OR REPLACE TEMPORARY TABLE"):
		s.take("IF NOT EXISTS")
		s.Temporary = s.table()
	case s.take("CREATE SEQUENCE", "CREATE OR REPLACE SEQUENCE"):
		s.take("IF NOT EXISTS")
		name := s.table()
		s.catalog.Put(&Table{Database: name.Schema, Name: name.Name, Role: Sequence})
	case s.take("ALTER TABLE", "ALTER ONLINE TABLE"):
		s.alterTable()
	case s.take("ALTER IGNORE TABLE", "ALTER ONLINE IGNORE TABLE", "ALTER IGNORE ONLINE TABLE"):
		if s.alterTable(); s.Unlogged == nil && s.Changes != nil { // it deletes the rows that a unique key would refuse
			s.Unlogged, s.OnlyRemoves = []change.TableName{s.Changes[0].Name}, true
		}
	case s.take("DROP TABLE", "DROP TABLES", "DROP SEQUENCE"):
		s.dropTables()
	case s.take("RENAME TABLE", "RENAME TABLES"):
		s.renameTables()
	case s.take("DROP INDEX"):
		s.dropIndex()
	case s.take("CREATE DATABASE", "CREATE SCHEMA", "CREATE OR REPLACE DATABASE", "CREATE OR REPLACE SCHEMA"):
		s.createDatabase()
	case s.take("ALTER DATABASE", "ALTER SCHEMA"):
		s.alterDatabase()
	case s.take("DROP DATABASE", "DROP SCHEMA"):
		s.take("IF EXISTS")
		s.setDatabase(s.name(), nil)
	case s.take("CREATE OR REPLACE", "CREATE"):
		if s.at("INDEX", "UNIQUE", "FULLTEXT", "SPATIAL INDEX", "VECTOR") {
			s.createIndex(replace)
		} else {
			s.programOrOther()
		}
	case s.take("ALTER", "DROP"):
		s.programOrOther()
	case s.at("FLUSH") && !s.at("FLUSH RELAY"):
		s.note(change.OtherStatement, change.TableName{Schema: s.Database}, nil)
	case s.take(harmlessVerbs...):
	default:
		for s.take(beforeTarget...) {
			continue
		}
		s.Written = s.remainingTables()
	}
}

func (s *statement) note(kind change.SchemaChangeKind, name change.TableName, t *Table) *Change {
	if t != nil && len(t.Columns) == 0 {
		kind, t = change.OtherStatement, nil
	}
	s.Changes = append(s.Changes, Change{SchemaChange: change.SchemaChange{Kind: kind, Statement: s.text}, Name: name, Table: t})
	return &s.Changes[len(s.Changes)-1]
}

func (s *statement) createDatabase() {
	ifMissing := s.take("IF NOT EXISTS")
	name := s.name()
	if ifMissing && (s.catalog.Database(name) != nil || s.catalog.Partial) {
		s.note(change.OtherStatement, change.TableName{Schema: name}, nil)
		return
	}
	if !ifMissing { // whatever had entries in it is gone, or is yet to come
		s.setDatabase(name, nil)
		s.Changes = nil
	}
	s.setDatabase(name, &Database{Charset: cmp.Or(s.databaseCharset(), s.ServerCharset), Listed: true})
}

func (s *statement) alterDatabase() {
	name := s.Database
	if !s.at("DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "READ", "ENCRYPTION =", "COMMENT =") {
		name = s.name()
	}
	d := s.catalog.database(name)
	d.Charset = cmp.Or(s.databaseCharset(), d.Charset)
	s.setDatabase(name, &d)
}

func (s *statement) databaseCharset() (set string) {
	for !s.done() {
		if !s.charsetOption(&set, s.ServerCharset) {
			s.next()
		}
	}
	return set
}

func (s *statement) setDatabase(name string, d *Database) {
	if d == nil {
		for t := range s.catalog.TablesIn(name) {
			s.catalog.remove(t.TableName())
		}
	}
	s.catalog.SetDatabase(name, d)
	s.note(change.OtherStatement, change.TableName{Schema: name}, nil)
}

// programOrOther reports only what Debezium does. The rest includes accounts, whose statements hold passwords.
func (s *statement) programOrOther() {
	if s.take("DEFINER =") {
		if s.next(); s.take("@") { // the server has spelled the account out
			s.next()
		}
	}
	switch s.which("EVENT", "TRIGGER") {
	case "EVENT":
		s.note(change.OtherStatement, change.TableName{Schema: s.Database}, nil)
	case "TRIGGER":
		s.createTrigger()
	}
}

// createTrigger tells pt-online-schema-change's copy of a table by the triggers that keep it up to date,
// which are made before any row is copied.
func (s *statement) createTrigger() {
	s.take("IF NOT EXISTS", "IF EXISTS")
	if !s.peek().isName() || !strings.HasPrefix(s.table().Name, "pt_osc_") || !s.skipTo("REPLACE INTO", "DELETE IGNORE FROM") {
		return
	}
	if t := s.catalog.Table(s.table()); t != nil && t.Role == "" {
		t = t.Clone()
		t.Role = Shadow
		s.catalog.Put(t)
	}
}
