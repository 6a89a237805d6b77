package snapshot

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// Observe takes each logged change before any transform, with its new image completed. It reports whether the change
// is the copy's to give: as part of the rows that it reads, or after them.
func (c *Copier) Observe(b *change.Batch, txn *change.Txn, id []byte, row *change.Row) (held bool, err error) {
	if row.Op == change.DDL {
		c.observeDDL(row)
		return false, nil
	}
	t := c.tasks[row.Table.TableName]
	switch {
	case t == nil:
		return false, nil
	case t.outbox:
		t.given.note(b, row)
	case t.holding != nil:
		return t.listener == nil, t.holding.journal.add(b, txn, id, row)
	case len(row.Table.Key) == 0: // its read is yet to come, and would give the row a second time
		return t.listener == nil, nil
	case !t.Touched:
		t.Touched = true
		c.save(t)
	}
	for _, j := range t.jobs {
		if !j.split {
			if err := j.journal.add(b, txn, id, row); err != nil {
				return false, err
			}
		}
	}
	return false, c.mendMove(t, b, row)
}

// Watches reports whether Observe has anything to do.
func (c *Copier) Watches() bool { return len(c.tasks)+len(c.abandoned) > 0 }

func (c *Copier) observeDDL(row *change.Row) {
	for _, name := range [...]change.TableName{row.Table.TableName, row.Schema.Previous} {
		// A table without a key would start again, so it goes on if it can.
		if t := c.tasks[name]; t != nil && t.copy != nil && (t.holding == nil || name != row.Table.TableName || !row.Table.SameShape(t.copy.Table)) {
			c.suspend(t)
		}
	}
	// An online migration may leave its table's name free for a moment.
	if name := row.Table.TableName; row.Schema.Previous.Name != "" && slices.Contains(c.abandoned, name) {
		c.Add(Request{Table: name, Replace: true})
	}
}

// mendMove looks up what a row lacks when it changes its key. It may be moving from keys that have yet to be read to
// keys that have been, and then no chunk would ever give those columns.
func (c *Copier) mendMove(t *task, b *change.Batch, row *change.Row) (err error) {
	reader, can := c.source.(change.RowReader)
	if !can || row.Op != change.Update || !b.KeyChanged(row) || !hasHole(row.Table, b.Image(row.After)) {
		return nil
	}
	row.LookedUp = true
	if err := reader.LookUp(c.ctx, b, row.Table, b.Image(row.After)); err != nil || !hasHole(row.Table, b.Image(row.After)) {
		return err
	}
	// It has moved on, and the copy must still be under way when the log tells where to. Or later DDL has changed those columns.
	for i, v := range b.Image(row.After) {
		column := &row.Table.Columns[i]
		if v.Kind == change.NotLogged && !column.Virtual && !t.outbox && t.listener == nil && !slices.Contains(t.Unfilled, signature(column)) {
			t.Unfilled = append(t.Unfilled, signature(column))
			c.save(t)
		}
	}
	t.until, err = c.source.End(c.ctx)
	return err
}

func signature(c *change.Column) string { return c.Name + " " + c.SQLType }

// restartsForMoves copies a table from its start if DDL is why mendMove's lookups failed. Such a row may be among the keys
// that have been passed, and nothing else would give it whole.
func (c *Copier) restartsForMoves(t *task, now *change.Table) bool {
	t.Unfilled = slices.DeleteFunc(t.Unfilled, func(unfilled string) bool {
		return slices.ContainsFunc(now.Columns, func(c change.Column) bool { return signature(&c) == unfilled })
	})
	if len(t.Unfilled) == 0 {
		return false
	}
	c.logger.Info("copying", "table", t.Table, "because", "a row changed its key during its copy, and columns that the log left out of that row have changed since")
	return c.Add(Request{Table: t.Table, Where: t.Where, Repair: true})
}

func hasHole(table *change.Table, image []change.Value) bool {
	for i, v := range image {
		if v.Kind == change.NotLogged && !table.Columns[i].Virtual {
			return true
		}
	}
	return false
}
