package mysql

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
)

// schemaChangeError stops a feed at DDL on captured tables.
type schemaChangeError struct {
	tables  []change.TableName
	at      position
	exclude string
}

func (e *schemaChangeError) Error() string {
	return fmt.Sprintf("table %s is created, altered, renamed or dropped by DDL at %s, and following MySQL schema changes is not supported yet; "+
		"all before it is delivered: leave the table out with %s, or run `tailrace drop` and start again, which skips the changes since", e.tables[0], e.at, e.exclude)
}

func (d *decoder) captures(name change.TableName) bool { return d.schemas[d.log.fold(name)] != nil }

// tablesIn returns the captured tables of a database.
func (d *decoder) tablesIn(database string) (tables []change.TableName) {
	for _, t := range d.known.Tables {
		if d.log.foldText(t.Database) == d.log.foldText(database) {
			tables = append(tables, t.name())
		}
	}
	return tables
}

// checkSpelling refuses a name that cannot be read, if it could be a captured table's.
func (d *decoder) checkSpelling(e *event, name change.TableName) error {
	if utf8.ValidString(name.String()) || utf8.ValidString(name.Schema) && !d.selects(name) && d.tablesIn(name.Schema) == nil {
		return nil
	}
	return fmt.Errorf("the statement at %s:%d names a table in a character set other than UTF-8 and latin1, which is not supported yet: %s",
		d.file, e.offset, startAgain)
}

// checkDDL stops at a statement that changes, adds or removes a captured table.
func (d *decoder) checkDDL(e *event, s statement) error {
	var changed []change.TableName
	if s.kind == dropDatabase {
		// The tables that a scan is to vouch for may have been gone when it read the catalogue.
		if all := (change.TableName{Schema: s.name, Name: "*"}); d.tablesIn(s.name) != nil || d.onlyDDL && d.selects(all) {
			changed = append(changed, all)
		}
	}
	for i, name := range s.tables {
		if err := d.checkSpelling(e, name); err != nil {
			return err
		}
		if d.changes(s, i) && !slices.Contains(changed, name) {
			changed = append(changed, name)
		}
	}
	if changed == nil {
		return nil
	}
	return &schemaChangeError{changed, position{file: d.file, offset: e.offset}, d.log.config.Tables.Without(changed...)}
}

// changes reports whether DDL matters to the feed because of the table that it names in this place.
func (d *decoder) changes(s statement, place int) bool {
	name := s.tables[place]
	switch {
	case d.onlyDDL:
		return d.selects(name)
	case d.captures(name):
		return s.kind != createTableIfMissing
	case s.kind == renameTable:
		// What has a selected name and is not a captured table is a view.
		if from := s.tables[place&^1]; d.selects(from) && !d.captures(from) {
			return false
		}
	}
	return s.kind != dropTable && d.selects(name)
}

// checkWrite stops at a write that is logged as a statement, unless it cannot have changed a captured table. Through a
// view, a trigger or a function it reaches tables that it does not name, and the log gives only their databases.
func (d *decoder) checkWrite(e *event, s statement, client session) error {
	if d.onlyDDL {
		return nil
	}
	stop := func(what, condition string, name change.TableName) error {
		return fmt.Errorf("the log has a statement at %s:%d that may change %s, and not its rows: have every client keep binlog_format=ROW, "+
			"then%s leave the table out with %s, or %s", d.file, e.offset, what, condition, d.log.config.Tables.Without(name), startAgain)
	}
	if i := slices.IndexFunc(s.tables, d.captures); i >= 0 {
		return stop(s.tables[i].String(), "", s.tables[i])
	}
	near := client.anyDatabase || slices.ContainsFunc(client.databases, func(name string) bool { return d.tablesIn(name) != nil })
	if len(s.tables) == 0 || !near || d.log.tables.Excludes(d.log.fold(s.tables[0])) {
		return nil
	}
	return stop("a captured table through "+s.tables[0].String(), ", if no view, trigger or function leads from there to one,", s.tables[0])
}

func (d *decoder) truncate(e *event, name change.TableName) error {
	if err := d.checkSpelling(e, name); err != nil || d.onlyDDL || !d.selects(name) {
		return err
	}
	captured, err := d.capturedTable(name)
	if err == nil {
		err = d.begin()
	}
	if err != nil {
		return err
	}
	d.out.Batch()
	return d.out.Append(change.Row{Table: captured.table, Op: change.Truncate, Offset: e.offset})
}

// opensTransaction ends CREATE TABLE … SELECT, which is logged as a statement and then its rows.
const opensTransaction = " START TRANSACTION"

// follow takes any statement but those that begin, end or mark a transaction.
func (d *decoder) follow(e *event, raw []byte, database string, client session) error {
	sql := client.text(raw)
	switch s := classify(sql, database, client.mode); s.kind {
	case harmless:
		return nil
	case write:
		return d.checkWrite(e, s, client)
	case truncate:
		return d.truncate(e, s.tables[0])
	default:
		d.txn.opened = d.txn.opened || (s.kind == createTable || s.kind == createTableIfMissing) && strings.HasSuffix(sql, opensTransaction)
		return d.checkDDL(e, s)
	}
}
