package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// opensTransaction ends MySQL's CREATE TABLE … SELECT, which is logged as a statement and then its rows.
const opensTransaction = " START TRANSACTION"

func createsWithRows(sql []byte) bool {
	return bytes.HasPrefix(sql, []byte("CREATE TABLE ")) && bytes.HasSuffix(sql, []byte(opensTransaction))
}

// follow takes any statement but those that begin, end or mark a transaction.
func (d *decoder) follow(e *event, q loggedQuery) error {
	raw, client, generated := q.sql, d.log.sessionOf(q), d.txn.opened && d.log.isMariaDB()
	if createsWithRows(raw) {
		d.txn.opened, generated = true, true
	}
	if client.unfinished {
		return nil
	}
	d.touchedCaptured = false
	sql := client.text(raw, generated)
	outcome := d.known.Apply(sql, client.Session)
	if clear(d.audited); d.watch.statement != nil {
		d.watch.statement(sql, client.Session, outcome)
	}
	if clear(d.labelled); d.watch.ddl != nil {
		d.watch.ddl(outcome)
	}
	switch {
	case d.onlyDDL || d.failure != nil:
		return d.failure
	case outcome.Written != nil:
		return d.reportWrite(d.placeOf(e), outcome.Written, client)
	case outcome.Temporary.Name != "" && d.captures(outcome.Temporary):
		return fmt.Errorf("the log has a temporary table at %s that hides %s, and cannot tell the statements on one from those on the other: "+
			"have every client keep binlog_format=ROW, then leave the table out with %s, or %s",
			d.placeOf(e), outcome.Temporary, d.log.config.Tables.Without(outcome.Temporary), change.StartAgain)
	case outcome.Truncated.Name != "":
		return d.truncate(e, outcome.Truncated)
	}
	d.tables.forget()
	if outcome.Err != nil && d.touchedCaptured {
		d.log.config.Logger.Warn("a statement was not understood, so its table's schema will be read from the catalogue", "at", d.placeOf(e), "cause", outcome.Err)
	}
	cutsOver := slices.ContainsFunc(outcome.Changes, func(c schema.Change) bool {
		return c.Was != nil && (c.Was.Role == schema.Shadow || d.isRetired(c, outcome.Changes))
	})
	for _, c := range outcome.Changes {
		c.Database, c.SQLMode, c.CutsOver = client.Database, client.Mode, cutsOver
		if err := d.report(e, c); err != nil {
			return err
		}
	}
	return d.reportEffects(d.placeOf(e), outcome)
}

func (d *decoder) placeOf(e *event) position { return position{file: d.file, offset: e.offset} }

// report delivers a schema change, if it concerns a selected table.
func (d *decoder) report(e *event, c schema.Change) (err error) {
	renamed := c.Previous.Name != ""
	if !d.log.selects(c.Name) && (!renamed || !d.log.selects(c.Previous)) && (c.Name.Name != "" || !d.touchedCaptured) {
		return nil
	}
	table := &change.Table{TableName: c.Name}
	switch {
	case c.Kind == change.OtherStatement:
		if table.Name = ""; c.Name.Name != "" {
			c.About = d.log.describe(c)
		}
	case c.Table != nil:
		if table, err = d.versionOf(c.Table); err != nil {
			return err
		}
		if d.log.selects(c.Name) && c.Table.Role == "" {
			d.captured[d.log.fold(c.Name)] = &capturedTable{c.Table, table}
			d.warnOfCascades(c.Table)
		}
	}
	// A later pair of the same RENAME may have moved the table on.
	if d.known.Table(c.Name) != c.Table {
		delete(d.captured, d.log.fold(c.Name))
	}
	return d.appendRow(change.Row{Table: table, Op: change.DDL, Schema: &c.SchemaChange, Offset: e.offset})
}

// describe returns as much of a statement's table as can be read.
func (l *log) describe(c schema.Change) *change.Table {
	if c.Table != nil {
		if table, err := l.tableOf(c.Table); err == nil {
			return table
		}
	}
	return &change.Table{TableName: c.Name}
}

func (d *decoder) appendRow(row change.Row) error {
	if err := d.begin(); err != nil {
		return err
	}
	d.out.Batch()
	return d.out.Append(row)
}

func (d *decoder) truncate(e *event, name change.TableName) error {
	if e.flags&threadSpecificFlag != 0 && d.known.Table(name) == nil { // it is a temporary table
		return nil
	}
	if d.tables.forget(); e.flags&threadSpecificFlag == 0 {
		d.empty[d.log.fold(name)] = true
	}
	captured, err := d.capturedTable(name)
	if errors.As(err, new(*unknownError)) && d.log.offline { // only its name is needed
		captured = &capturedTable{table: &change.Table{TableName: name}}
	} else if captured == nil {
		return err
	}
	return d.appendRow(change.Row{Table: captured.table, Op: change.Truncate, Offset: e.offset})
}

func (d *decoder) captures(name change.TableName) bool {
	return d.known.Table(name) != nil && d.log.selects(name)
}
