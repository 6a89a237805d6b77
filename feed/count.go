package feed

import "github.com/tailrace-cdc/tailrace/change"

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
