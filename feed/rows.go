package feed

import (
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform"
)

// prepare makes a source's row what the format is to see, unless a copy takes it. One that is not for delivery is only
// to be counted.
func (b *batcher) prepare(row *change.Row, deliver bool) (held bool, err error) {
	batch := &b.unit.batch
	if row.Op == change.Update {
		batch.Complete(row)
	}
	if b.copier != nil && b.copier.Watches() {
		if held, err = b.copier.Observe(batch, &b.txn, b.progress.txnID, row); held || err != nil {
			return held, err
		}
	}
	if row.Op == change.DDL {
		b.transformer.Describe(row)
		return false, nil
	}
	return false, b.transform(batch, row, &b.tally.planned, deliver)
}

// planned is the plan, which may be nil, for one version of a table.
type planned struct {
	table *change.Table
	plan  *transform.Plan
}

func (b *batcher) transform(batch *change.Batch, row *change.Row, p *planned, deliver bool) (err error) {
	if p.table != row.Table {
		if p.plan, err = b.transformer.Plan(row.Table); err != nil {
			return err
		}
		p.table = row.Table
	}
	if p.plan == nil {
		return nil
	}
	if deliver {
		if err := p.plan.Mend(b.reading, batch, row); err != nil {
			return err
		}
	}
	p.plan.Apply(batch, row)
	return nil
}

// count gives a row its place in the transaction. Those that an earlier run delivered are counted again, so the
// checkpoint holds nothing of this.
func (b *batcher) count(row *change.Row) change.Count {
	events, member := b.counter.Count(&b.unit.batch, &b.txn, row)
	if !member {
		return change.Count{}
	}
	place := change.Count{Rows: b.members + 1, Events: b.events, TableEvents: b.tally.events}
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

// badRow is a row that cannot be encoded. Its batch has no checkpoint but at its end, so to deliver the rows before
// it, the feed reads them again and stops short of this one.
type badRow struct {
	error
	txn     string
	table   change.TableName
	ordinal uint64
	// alone says that nothing before it is left to deliver.
	alone bool
}

func newBadRow(u *unit, cause *change.RowError) *badRow {
	row := &u.batch.Rows[cause.Row]
	if u.batch.Txns[row.Txn].Copied { // its batch is read again, whole
		return &badRow{error: fmt.Errorf("encode a row copied from %s: %w", row.Table.TableName, cause.Err), alone: true}
	}
	txn := string(u.batch.Bytes(u.batch.Txns[row.Txn].ID))
	return &badRow{
		error: fmt.Errorf("encode a change to %s in transaction %s: %w", row.Table.TableName, txn, cause.Err),
		txn:   txn, table: row.Table.TableName, ordinal: row.Ordinal, alone: len(u.messages.List) == 0,
	}
}

func (r *badRow) Unwrap() error { return r.error }

func (r *badRow) is(row *change.Row, txnID []byte) bool {
	return row.Ordinal == r.ordinal && row.Op != change.DDL && row.Table.TableName == r.table && string(txnID) == r.txn
}
