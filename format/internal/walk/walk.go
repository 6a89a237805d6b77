// Package walk is the part of an encoder that is the same for every format: the way through a batch, and the plans
// that are kept from one batch to the next.
package walk

import "github.com/tailrace-cdc/tailrace/change"

// Visitor encodes what Batch shows it.
type Visitor interface {
	// StartTxn and FinishTxn bracket the part of a transaction that the batch holds, which may have no rows.
	StartTxn(txn *change.Txn)
	// EncodeRow is given the row's index in the batch too.
	EncodeRow(row *change.Row, index int) error
	FinishTxn(txn *change.Txn)
}

// Batch visits a batch in order. If a row fails, it takes what that row has added out again, with the other half of a
// split update, and returns a RowError.
func Batch(b *change.Batch, out *change.Messages, v Visitor) error {
	next, before := 0, out.Extent()
	for txn := range b.Txns {
		v.StartTxn(&b.Txns[txn])
		for ; next < len(b.Rows) && int(b.Rows[next].Txn) == txn; next++ {
			if !b.Rows[next].Paired {
				before = out.Extent()
			}
			first := len(out.List)
			if err := v.EncodeRow(&b.Rows[next], next); err != nil {
				out.CutBack(before)
				return &change.RowError{Row: next, Err: err}
			}
			for i := first; i < len(out.List); i++ {
				out.List[i].Row = uint32(next + 1)
			}
		}
		first := len(out.List)
		v.FinishTxn(&b.Txns[txn])
		for i := first; i < len(out.List); i++ {
			out.List[i].Txn = uint32(txn)
		}
	}
	return nil
}
