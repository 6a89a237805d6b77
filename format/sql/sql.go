// Package sql writes changes as the statements that make them, or that undo them, in the source's own dialect.
package sql

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/walk"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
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
			return fmt.Errorf("its old row lacks column %s, so it cannot be undone: %s; to be able to undo later changes, %s", c.Name, narrow, sqlliteral.WholeRowsFix(e.postgres, p.TableName))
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
