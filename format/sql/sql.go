// Package sql writes changes as the statements that make them, or that undo them, in the source's own dialect.
package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/walk"
)

// Config describes the format. Its values are plain text, for a sink that writes them as they are.
type Config struct {
	// Undo writes each change's reverse, for WriteReversed.
	Undo bool
}

// NewEncoder implements change.Format.
func (c Config) NewEncoder(server change.Server, _ bool) change.Encoder {
	e := &encoder{Config: c, dialect: dialectOf(server.Kind)}
	e.plans.New = func(row *change.Row) (*plan, error) { return e.newPlan(row.Table), nil }
	return e
}

type encoder struct {
	Config
	*dialect
	plans walk.Plans[plan]

	batch *change.Batch
	out   *change.Messages
	// lenient says that the statement being written has a value that the server would refuse.
	lenient bool
	// unchecked says that foreign keys must neither refuse it nor act on it.
	unchecked bool
}

// plan is what is rendered once for a version of a table.
type plan struct {
	*change.Table
	// target is the name as an UPDATE or DELETE has it.
	name, target string
	columns      []column
	// onConflict makes an INSERT replace the row that has its key.
	onConflict string
}

type column struct {
	*change.Column
	index int
	name  string
}

// newPlan leaves out generated columns, but for those of the key.
func (e *encoder) newPlan(t *change.Table) *plan {
	p := &plan{Table: t, name: e.tableName(t.TableName), target: e.targetName(t)}
	for i := range t.Columns {
		if c := &t.Columns[i]; !c.Generated || slices.Contains(t.Key, i) {
			p.columns = append(p.columns, column{c, i, e.quote(c.Name)})
		}
	}
	p.onConflict = e.onConflict(p)
	return p
}

func (e *encoder) Encode(b *change.Batch, out *change.Messages) error {
	e.batch, e.out = b, out
	if e.plans.Age(time.Now()); b.Opens && !e.Undo {
		e.add(append(out.Values, e.preamble...))
	}
	return walk.Batch(b, out, e)
}

// add takes the values with a statement appended.
func (e *encoder) add(values []byte) {
	if e.Undo {
		values = append(values, terminator)
	}
	e.out.List = append(e.out.List, change.Message{Value: e.out.ExtendValues(values)})
}

func (e *encoder) StartTxn(txn *change.Txn) {
	if txn.Copied && !e.postgres { // tables are copied in no order
		e.add(append(e.out.Values, checksOff...))
	}
	if txn.Begins && !e.Undo {
		e.add(e.appendTxn(append(e.out.Values, "BEGIN; -- "...), txn))
	}
}

func (e *encoder) FinishTxn(txn *change.Txn) {
	if txn.Ends && e.Undo {
		e.add(e.appendTxn(append(e.out.Values, "-- undo of "...), txn))
	} else if txn.Ends {
		e.add(append(e.out.Values, "COMMIT;"...))
	}
	if txn.Copied && !e.postgres {
		e.add(append(e.out.Values, checksOn...))
	}
}

func (e *encoder) appendTxn(dst []byte, txn *change.Txn) []byte {
	dst = appendComment(dst, e.batch.Bytes(txn.ID))
	return time.UnixMicro(txn.CommitTime).UTC().AppendFormat(append(dst, " at "...), time.RFC3339Nano)
}

// appendComment keeps text on its comment's line.
func appendComment[T string | []byte](dst []byte, text T) []byte {
	for i := range len(text) {
		dst = append(dst, max(text[i], ' '))
	}
	return dst
}

func (e *encoder) EncodeRow(row *change.Row, _ int) error {
	switch row.Op {
	case change.Emit:
		return nil
	case change.DDL:
		return e.encodeSchemaChange(row)
	case change.Truncate:
		if e.Undo {
			return errors.New("the log has no rows for a TRUNCATE, so it cannot be undone: " + narrow)
		}
		// TRUNCATE would end MySQL's transaction, and PostgreSQL refuses it for a table that a foreign key refers to.
		e.add(append(append(append(e.out.Values, "DELETE FROM "...), e.targetName(row.Table)...), ';'))
		return nil
	}
	p, err := e.plans.Of(row)
	if err != nil {
		return err
	}
	before, after := e.batch.Image(row.Before), e.batch.Image(row.After)
	e.unchecked = row.Unchecked
	if e.Undo {
		if c := p.lacking(before); c != nil && (row.Op == change.Update || row.Op == change.Delete) {
			return fmt.Errorf("its old row lacks column %s, so it cannot be undone: %s; to be able to undo later changes, %s", c.Name, narrow, e.logAll(p.name))
		}
		before, after = after, before
	}
	if row.Op != change.Read {
		if err := e.encodeChange(p, row.Op == change.Update, before, after, ""); err != nil {
			return err
		}
	}
	// During a copy a change may come before its row, which a new key would then hide from the copy.
	if row.Op == change.Read || !e.Undo && p.onConflict != "" && e.batch.KeyChanged(row) && p.lacking(after) == nil {
		return e.encodeChange(p, false, nil, after, p.onConflict)
	}
	return nil
}

// lacking returns a column that an image does not have, or nil.
func (p *plan) lacking(image []change.Value) *column {
	for i := range p.columns {
		if c := &p.columns[i]; image == nil || image[c.index].Kind == change.NotLogged {
			return c
		}
	}
	return nil
}

const narrow = "choose a window without it with --start and --until, or leave the table out with --tables"

func (e *encoder) encodeChange(p *plan, updates bool, before, after []change.Value, suffix string) (err error) {
	dst, start := e.out.Values, len(e.out.Values)
	switch e.lenient = false; {
	case updates:
		var changes bool
		if dst, changes = e.appendUpdate(dst, p, before, after); !changes {
			return nil
		}
		if before == nil { // PostgreSQL logs none if the key is the same
			before = after
		}
	case after != nil:
		dst = e.appendInsert(dst, p, after)
	default:
		dst = append(append(dst, "DELETE FROM "...), p.target...)
	}
	if before != nil {
		if dst, err = e.appendWhere(dst, p, before); err != nil {
			return err
		}
	}
	if dst = append(append(dst, suffix...), ';'); e.lenient {
		dst = append(slices.Insert(dst, start, []byte(lenientMode)...), strictMode...)
	}
	if e.unchecked {
		dst = append(slices.Insert(dst, start, []byte(checksOff+" ")...), " "+checksOn...)
	}
	e.add(dst)
	return nil
}

func (e *encoder) appendValue(dst []byte, c *column, v change.Value) []byte {
	if v.Kind == change.Null {
		return append(dst, "NULL"...)
	}
	e.lenient = e.lenient || c.Type == change.Enum && !e.postgres && len(e.batch.Bytes(v)) == 0
	return e.literal(dst, e.batch, c.Column, v)
}

// appendInsert leaves a column that was not logged to its default, as the statement did that was logged so.
func (e *encoder) appendInsert(dst []byte, p *plan, row []change.Value) []byte {
	dst = append(append(append(dst, "INSERT INTO "...), p.name...), " ("...)
	listed := len(dst)
	for i := range p.columns {
		if c := &p.columns[i]; !c.Generated && row[c.index].Kind != change.NotLogged {
			dst = append(separate(dst, listed, ", "), c.name...)
		}
	}
	if len(dst) == listed && e.postgres {
		return append(dst[:listed-1], "DEFAULT VALUES"...)
	}
	dst = append(dst, e.values...)
	listed = len(dst)
	for i := range p.columns {
		if c := &p.columns[i]; !c.Generated && row[c.index].Kind != change.NotLogged {
			dst = e.appendValue(separate(dst, listed, ", "), c, row[c.index])
		}
	}
	return append(dst, ')')
}

func separate(dst []byte, listed int, separator string) []byte {
	if len(dst) > listed {
		return append(dst, separator...)
	}
	return dst
}

// appendUpdate sets the columns that may have changed, and those that MySQL would otherwise change by itself.
func (e *encoder) appendUpdate(dst []byte, p *plan, before, after []change.Value) (_ []byte, changes bool) {
	dst = append(append(append(dst, "UPDATE "...), p.target...), " SET "...)
	listed := len(dst)
	for i := range p.columns {
		c := &p.columns[i]
		differs := before == nil && !slices.Contains(p.Key, c.index) || before != nil && !e.batch.Equal(before[c.index], after[c.index])
		stamps := !e.postgres && (c.Type == change.Timestamp || c.Type == change.TimestampTZ)
		if (differs || stamps) && !c.Generated && after[c.index].Kind != change.NotLogged {
			dst = e.appendValue(append(append(separate(dst, listed, ", "), c.name...), " = "...), c, after[c.index])
			changes = changes || differs
		}
	}
	return dst, changes
}

// appendWhere finds one row: by its key or, without one that is always unique, by all its columns.
func (e *encoder) appendWhere(dst []byte, p *plan, row []change.Value) ([]byte, error) {
	keyless := len(p.Key) == 0 || p.KeyDeferrable
	if dst = append(dst, " WHERE "...); keyless && e.postgres {
		dst = append(append(append(dst, "(tableoid, ctid) = (SELECT tableoid, ctid FROM "...), p.target...), " WHERE "...)
	}
	listed := len(dst)
	for i := range p.columns {
		c := &p.columns[i]
		switch v := row[c.index]; {
		case !keyless && !slices.Contains(p.Key, c.index):
		case v.Kind == change.NotLogged:
			return dst, fmt.Errorf("column %s is not logged, so the row cannot be told from others: %s", c.Name, e.logAll(p.name))
		case v.Kind == change.Null:
			dst = append(append(separate(dst, listed, " AND "), c.name...), e.isNull...)
		case !slices.Contains(p.Key, c.index):
			dst = e.appendIdentical(separate(dst, listed, " AND "), e.batch, c, v)
		default:
			dst = e.literal(append(append(separate(dst, listed, " AND "), c.name...), " = "...), e.batch, c.Column, v)
		}
	}
	if len(dst) == listed {
		dst = append(dst, "TRUE"...)
	}
	switch {
	case keyless && e.postgres:
		return append(dst, " LIMIT 1)"...), nil
	case keyless:
		return append(dst, " LIMIT 1"...), nil
	}
	return dst, nil
}

func (e *encoder) encodeSchemaChange(row *change.Row) error {
	s, dst := row.Schema, e.out.Values
	if gone, ok := row.Gone(); ok {
		e.plans.Forget(gone)
	}
	const skip = `--with 'event-filters={matcher = ["*.*"], ignore-event = ["alter table", "rename table", "drop table"]}'`
	switch aboutTable := s.Kind != change.OtherStatement || s.About != nil; {
	case e.Undo && (s.Kind == change.AlterTable || s.Kind == change.DropTable):
		return errors.New("the table is altered or dropped there, which cannot be undone: " + narrow + "; or undo only the rows with " + skip)
	case e.Undo && s.Discards:
		return errors.New("a database is dropped or a table replaced there, and the log has none of the rows, so it cannot be undone: " + narrow)
	case s.CutsOver:
		return errors.New("an online migration puts a copy in the table's place there, whose rows are not delivered: " +
			"alter the target's table yourself, and go past it with " + skip)
	case e.Undo || s.Statement == "" || !aboutTable:
		dst = appendComment(append(dst, "-- schema change of "...), strings.TrimSuffix(row.Table.String(), "."))
		if s.Statement != "" {
			dst = appendComment(append(dst, ": "...), s.Statement)
		}
		e.add(dst)
		return nil
	}
	if s.Database != "" { // the client takes the rest of a line after USE for its argument
		e.add(append(append(append(dst, "USE "...), e.quote(s.Database)...), ';'))
	}
	// Under another mode its quotes may pair up otherwise. Its tables come one at a time, so in no order that keys allow.
	e.add(append(appendMode(e.out.Values, s.SQLMode), " "+checksOff...))
	end := ";"
	if last := s.Statement[strings.LastIndex(s.Statement, "\n")+1:]; strings.Contains(last, "--") || strings.Contains(last, "#") {
		end = "\n;" // it may end in a comment
	}
	e.add(append(append(e.out.Values, strings.TrimSuffix(s.Statement, " START TRANSACTION")...), end...))
	e.add(append(e.out.Values, checksOn+strictMode...))
	return nil
}
