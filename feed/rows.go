package feed

import (
	"cmp"
	"encoding/json"
	"fmt"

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

// checkRename refuses a schema change that takes a captured table, or a column, out of a rule.
func (b *batcher) checkRename(row *change.Row) error {
	if err := b.checkTableRename(row); err != nil {
		return err
	}
	return b.followColumns(row.Table, row.Schema)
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

// transformCopied transforms all of a batch's rows. The marks of those that are dropped pass to their neighbours.
func (b *batcher) transformCopied(batch *change.Batch) error {
	rows := batch.Rows
	if rows[0].Op == change.DDL { // it stands for an empty table
		err := b.followColumns(rows[0].Table, new(change.SchemaChange))
		b.transformer.Describe(&rows[0])
		return err
	}
	batch.Rows, b.spareRows = b.spareRows[:0], rows
	plan := &b.progress.tallyOf(rows[0].Table.TableName).plannedForCopy
	for i := range rows {
		if err := b.transform(batch, &rows[i], plan, true); err != nil {
			return fmt.Errorf("copy table %s: %w", rows[i].Table.TableName, err)
		}
	}
	if kept := batch.Rows; len(kept) > 0 {
		if mark := rows[0].Mark; mark == change.FirstOfTable || mark == change.FirstOfCopy {
			kept[0].Mark = mark
		}
		if mark := rows[len(rows)-1].Mark; mark == change.LastOfTable || mark == change.LastOfCopy {
			kept[len(kept)-1].Mark = mark
		}
	}
	return nil
}

// count gives a row its place in the transaction. Those that an earlier run delivered are counted again, so the
// checkpoint holds nothing of this.
func (b *batcher) count(row *change.Row) change.Count {
	events, member := b.counter.Count(&b.unit.batch, &b.txn, row)
	if !member {
		return change.Count{}
	}
	place := change.Count{Rows: b.members + 1, Events: b.events, TableEvents: b.tally.events, FirstOffset: b.firstOffset}
	b.members++
	b.events += uint64(events)
	b.tally.events += uint64(events)
	return place
}

// total ends the count of a transaction that has members.
func (b *batcher) total(txn *change.Txn) {
	batch := &b.unit.batch
	txn.Totals.Start = len(batch.Totals)
	for _, t := range b.progress.counted {
		total := change.Total{Table: t.table, Events: t.events}
		if t.name == change.MessageTable.TableName {
			total.Table = ""
		}
		batch.Totals = append(batch.Totals, total)
	}
	txn.Totals.End = len(batch.Totals)
	txn.End = batch.Extend(append(batch.Data, b.progress.cursor.Position().Brief()...))
}
