package feed

import (
	"cmp"
	"encoding/json"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform"
)

// prepare appends to the batch's Rows what the format is to see of a source's row, unless a copy takes it. One that is
// not for delivery is only to be counted.
func (b *batcher) prepare(row *change.Row, deliver bool) error {
	batch := &b.unit.batch
	if row.Op == change.Update {
		batch.Complete(row)
	}
	if row.Op == change.DDL && deliver {
		if err := b.checkRename(row); err != nil {
			return err
		}
	}
	if deliver {
		b.noteSignal(row)
	}
	if b.copier != nil && b.copier.Watches() {
		if held, err := b.copier.Observe(batch, &b.txn, b.progress.txnID, row); held || err != nil {
			return err
		}
	}
	if row.Op == change.DDL {
		if !b.transformer.Ignores(row) {
			b.transformer.Describe(row)
			batch.Rows = append(batch.Rows, *row)
		}
		return nil
	}
	if b.firstOffset == 0 {
		b.firstOffset = row.Offset
	}
	return b.transform(batch, row, &b.tally.planned, deliver)
}

// checkTableRename notes in the dictionary a rename that also takes the table out of the feed, since it may come back
// under a third name.
func (b *batcher) checkTableRename(row *change.Row) error {
	previous, gone := row.Gone()
	if !gone || row.Schema.Kind == change.DropTable || !b.transformer.Hides() {
		return nil
	}
	keyOf := func(table change.TableName) string { return shapeKey(table) + " was" }
	var refusal error
	origin, returns := previous, b.shapes[keyOf(previous)] != nil
	if returns && json.Unmarshal(b.shapes[keyOf(previous)], &origin) == nil {
		refusal = b.transformer.CheckRename(origin, row.Table)
	}
	if refusal == nil {
		origin, refusal = previous, b.transformer.CheckRename(previous, row.Table)
	}
	if refusal != nil {
		if captured, err := b.transformer.Captures(b.reading, row.Table.TableName); captured || err != nil {
			return cmp.Or(err, refusal)
		}
		name, _ := json.Marshal(origin) // strings cannot fail
		b.saveNote(keyOf(row.Table.TableName), name)
	}
	if returns {
		b.saveNote(keyOf(previous), nil)
	}
	return nil
}

// planned is the plan for one version of a table.
type planned struct {
	table *change.Table
	plan  *transform.Plan
}

func (b *batcher) transform(batch *change.Batch, row *change.Row, p *planned, deliver bool) (err error) {
	if p.table != row.Table {
		if deliver {
			if err := b.followColumns(row.Table, new(change.SchemaChange)); err != nil {
				return err
			}
		}
		if p.plan, err = b.transformer.Plan(row.Table); err != nil {
			return err
		}
		p.table = row.Table
	}
	return p.plan.Apply(b.reading, batch, row, deliver)
}
