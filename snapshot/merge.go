package snapshot

import (
	"fmt"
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
		if t := c.tasks[name]; t != nil && t.copy != nil && (t.holding == nil || name != row.Table.TableName || !sameShape(row.Table, t.copy.Table)) {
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
	// It has moved on, and the copy must still be under way when the log tells where to.
	t.until, err = c.source.End(c.ctx)
	return err
}

func hasHole(table *change.Table, image []change.Value) bool {
	for i, v := range image {
		if v.Kind == change.NotLogged && !table.Columns[i].Virtual {
			return true
		}
	}
	return false
}

func appendKey(dst []byte, table *change.Table, b *change.Batch, image change.Image) []byte {
	values := b.Image(image)
	for _, i := range table.Key {
		dst = appendValue(dst, b, values[i])
	}
	return dst
}

func sameShape(a, b *change.Table) bool {
	return a == b || slices.Equal(a.Key, b.Key) && slices.EqualFunc(a.Columns, b.Columns, func(x, y change.Column) bool {
		return x.Name == y.Name && x.SQLType == y.SQLType
	})
}

// chunkRow is where one of a chunk's rows is.
type chunkRow struct {
	batch *change.Batch
	row   *change.Row
}

// merge brings a chunk's rows up to the log's place. The snapshot may have seen some of the changes, which does no
// harm: all later ones follow. A row that the log has made, moved or removed is taken out, since the log says all of it.
func (k *chunk) merge() error {
	table := k.job.copy.Table
	if k.job.journal.empty() {
		return nil
	}
	if slices.ContainsFunc(k.job.journal.tables, func(logged *change.Table) bool { return !sameShape(logged, table) }) {
		return fmt.Errorf("%w: its logged rows have other columns than the catalogue", change.ErrStale)
	}
	var key []byte
	rows := make(map[string]chunkRow, k.rows)
	for _, p := range k.pieces {
		for i := range p.batch.Rows {
			key = appendKey(key[:0], table, p.batch, p.batch.Rows[i].After)
			rows[string(key)] = chunkRow{p.batch, &p.batch.Rows[i]}
		}
	}
	find := func(b *change.Batch, image change.Image) (chunkRow, bool) {
		if b.Image(image) == nil {
			return chunkRow{}, false
		}
		key = appendKey(key[:0], table, b, image)
		r, found := rows[string(key)]
		return r, found
	}
	err := k.job.journal.visit(func(b *change.Batch, _ change.Txn, logged change.Row) error {
		switch {
		case logged.Op == change.Truncate:
			for _, r := range rows {
				r.row.Op = 0
			}
			clear(rows)
		case logged.Op == change.Update && !b.KeyChanged(&logged):
			if r, found := find(b, logged.After); found {
				r.overlay(b, b.Image(logged.After))
			}
		default:
			for _, image := range [...]change.Image{logged.Before, logged.After} {
				if r, found := find(b, image); found {
					r.row.Op = 0
				}
			}
		}
		return nil
	})
	for _, p := range k.pieces {
		p.batch.Rows = slices.DeleteFunc(p.batch.Rows, func(r change.Row) bool { return r.Op == 0 })
	}
	return err
}

func (r chunkRow) overlay(from *change.Batch, image []change.Value) {
	values := r.batch.Image(r.row.After)
	for i, v := range image {
		switch {
		case v.Kind == change.NotLogged:
			if r.row.Table.Columns[i].Virtual { // what the read made of it may be out of date
				values[i] = v
			}
		case v.Kind != change.Span:
			values[i] = v
		case values[i].Kind != change.Span || string(r.batch.Bytes(values[i])) != string(from.Bytes(v)):
			values[i] = r.batch.Add(from.Bytes(v))
		}
	}
}
