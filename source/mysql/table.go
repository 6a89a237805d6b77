package mysql

import (
	"cmp"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// follower is what a decoder knows of the tables at its cursor.
type follower struct {
	known    *dictionary
	captured map[change.TableName]*capturedTable
	// empty has the tables that have had no rows since this connection saw them created or truncated.
	empty map[change.TableName]bool
	// onlyDDL passes over all rows, and only applies DDL to the dictionary.
	onlyDDL   bool
	hindsight *hindsight
	notes     notes
	// audited says, for the tables whose maps have been audited since the last DDL, whether their rows cannot be read.
	audited map[string]bool
	// labelled has the maps of the tables whose labels settleLabels has tried since then.
	labelled map[string]bool

	// touchedCaptured says that the statement being applied has changed a selected table, and failure what stopped it
	// from reading another's schema.
	touchedCaptured bool
	failure         error
}

func newFollower(known *dictionary) *follower {
	return &follower{known: known, captured: map[change.TableName]*capturedTable{}, empty: map[change.TableName]bool{}, audited: map[string]bool{}, labelled: map[string]bool{}}
}

// changed stores an entry of the dictionary.
func (d *decoder) changed(name change.TableName) {
	d.out.Remember(d.known.entry(name))
	delete(d.captured, name)
	d.forgetCascades(name)
	if !d.log.selects(name) {
		return
	}
	if d.touchedCaptured = true; name.Name != "" && d.known.Table(name) == nil && !d.empty[name] {
		d.setVacated(name, true)
	}
}

// missing looks for a template that is outside the databases whose schemas the feed has read.
func (d *decoder) missing(template, duplicate change.TableName) {
	if d.log.selects(duplicate) {
		_, d.failure = d.learn(template)
	}
}

// capturedTable is one version of a table whose rows are delivered.
type capturedTable struct {
	schema *schema.Table
	table  *change.Table
}

// capturedTable returns nil for a table whose rows are passed over.
func (d *decoder) capturedTable(name change.TableName) (*capturedTable, error) {
	name = d.log.fold(name)
	if captured := d.captured[name]; captured != nil || !d.log.selects(name) {
		return captured, nil
	}
	if !d.known.Table(name).IsKnown() {
		switch obstacle, err := d.learn(name); {
		case err != nil:
			return nil, err
		case obstacle != nil:
			return nil, &unknownError{fmt.Errorf("the log has changes to table %s at %s:%d, whose schema there is not known, and %w; or leave it out with %s",
				name, d.file, d.txn.start, obstacle, d.log.config.Tables.Without(name))}
		}
	}
	return d.capture(d.known.Table(name))
}

// unknownError says that a captured table's schema is not to be had.
type unknownError struct{ error }

func (e *unknownError) Unwrap() error { return e.error }

func (d *decoder) capture(t *schema.Table) (*capturedTable, error) {
	name := d.log.fold(t.TableName())
	if t.Role != "" {
		return nil, d.log.refuseVersioned(t)
	}
	table, err := d.versionOf(t)
	if err == nil {
		d.captured[name] = &capturedTable{t, table}
	}
	return d.captured[name], err
}

func (l *log) tableOf(t *schema.Table) (*change.Table, error) {
	table := &change.Table{TableName: t.TableName(), Charset: t.Charset, Comment: t.Comment, Columns: make([]change.Column, len(t.Columns))}
	for i, c := range t.Columns {
		column, known := columnOf(c)
		if !known {
			return nil, change.Configf("column %s of table %s has type %s in the character set %s, which Tailrace cannot read: upgrade it, or leave the table out with %s",
				c.Name, table.TableName, c.Type, cmp.Or(c.Charset, "binary"), l.config.Tables.Without(table.TableName))
		}
		column.Declared, column.Virtual, column.Computed = c.Declared, c.IsVirtual(), c.Extra != "" || c.DefaultIsExpression
		column.Generated = c.IsGenerated()
		column.Unchecked = column.Type == change.JSON && l.isMariaDB()
		table.Columns[i] = column
	}
	for _, index := range t.Indexes {
		if key := table.Indexes(index.Columns); index.Unique && key != nil {
			table.UniqueKeys = append(table.UniqueKeys, key)
		}
	}
	table.Key = table.Indexes(t.Key())
	return table, nil
}

func (l *log) refuseVersioned(tables ...*schema.Table) error {
	names := namesWhere(tables, func(t *schema.Table) bool { return t.Role == schema.Versioned })
	if names == nil {
		return nil
	}
	return &change.Problem{
		Kind: "versioned", Tables: names, Cause: change.Subject(names) + " is WITH SYSTEM VERSIONING, so its log mixes history with current rows",
		Advice: "leave it out with " + l.config.Tables.Without(names...),
	}
}

func (d *decoder) warnOfCascades(tables ...*schema.Table) {
	if p := d.log.checkCascades(tables); p != nil {
		d.log.config.Logger.Warn(p.Error(), "tables", p.Tables)
	}
}
