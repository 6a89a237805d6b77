package feed

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// copyHost is the batcher as a snapshot.Host.
type copyHost batcher

func (h *copyHost) Reached(p change.Position) bool { return h.progress.cursor.Reached(p) }

func (h *copyHost) BatchLimit() int { return h.pipeline.batchLimit() }

func (h *copyHost) GaveUp(f snapshot.Failure) {
	h.copies.Failed = append(slices.Clip(h.copies.Failed), f)
}

func (h *copyHost) Save(key string, value []byte) { (*batcher)(h).save(key, value) }

func (h *copyHost) Emit(batch *change.Batch, seal func()) error {
	b := (*batcher)(h)
	if len(batch.Rows) == 0 {
		seal()
		return nil
	}
	if first := &batch.Rows[0]; first.Op == change.Truncate && batch.Txns[0].Copied {
		if sweeps, err := b.mender.sweepsInstead(first); err != nil {
			return err
		} else if sweeps {
			seal()
			return nil
		}
	}
	b.noteCopiedShape(batch.Rows[0].Table)
	if err := b.transformCopied(batch); err != nil {
		return err
	}
	return b.handOnCopied(batch, seal)
}

// handOnCopied is Emit for rows that need no transform.
func (b *batcher) handOnCopied(batch *change.Batch, seal func()) error {
	if b.counter != nil { // the rows are members of no transaction
		batch.Counts = append(batch.Counts, make([]change.Count, len(batch.Rows))...)
	}
	if len(b.unit.batch.Txns) > 0 {
		if err := b.cut(); err != nil {
			return err
		}
	}
	for i := range batch.Txns {
		txn := &batch.Txns[i]
		b.progress.clock = max(b.progress.clock+1, txn.CommitTime)
		txn.Clock, txn.Begins, txn.Ends = b.progress.clock, true, true
	}
	b.unit.batch, *batch, b.unit.ticked, b.moved = *batch, b.unit.batch, true, true
	batch.Reset()
	seal()
	return b.cut()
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
