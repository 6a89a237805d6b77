package outbox

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
)

// rest gathers the rows between two events as a batch for the other format, so that messages keep the log's order
// and that format need know nothing of an outbox.
type rest struct {
	encoder change.Encoder
	// batch shares its values with the whole one, in which places has the index of each of its rows, and txns of
	// each of its transactions.
	batch  change.Batch
	places []int
	txns   []uint32
	// listed is the last of the whole batch's transactions that has been in this one, and open says that it still is.
	listed *change.Txn
	open   bool
}

func (r *rest) start(whole *change.Batch) {
	own := r.batch
	r.batch, r.listed = *whole, nil
	r.batch.Rows, r.batch.Txns, r.batch.Counts = own.Rows, own.Txns, own.Counts
	r.empty()
}

func (r *rest) empty() {
	b := &r.batch
	b.Rows, b.Txns, b.Counts, r.places, r.txns, r.open = b.Rows[:0], b.Txns[:0], b.Counts[:0], r.places[:0], r.txns[:0], false
}

// list returns the batch's part of a transaction, which does not end until finish says so.
func (r *rest) list(whole *change.Batch, index uint32) *change.Txn {
	if txn := &whole.Txns[index]; !r.open || r.listed != txn {
		part := *txn
		part.Begins, part.Ends, part.Totals = txn.Begins && r.listed != txn, false, change.Range{}
		r.batch.Txns, r.txns, r.listed, r.open = append(r.batch.Txns, part), append(r.txns, index), txn, true
	}
	return &r.batch.Txns[len(r.batch.Txns)-1]
}

func (r *rest) add(whole *change.Batch, index int) {
	row := whole.Rows[index]
	r.list(whole, row.Txn)
	row.Txn = uint32(len(r.batch.Txns) - 1)
	r.batch.Rows, r.places = append(r.batch.Rows, row), append(r.places, index)
	if len(whole.Counts) > 0 {
		r.batch.Counts = append(r.batch.Counts, whole.Counts[index])
	}
}

// finish passes over a transaction that is the outbox's alone.
func (r *rest) finish(whole *change.Batch, index uint32) {
	if txn := &whole.Txns[index]; r.listed == txn || !txn.Begins || txn.Totals != (change.Range{}) {
		part := r.list(whole, index)
		part.Ends, part.Totals = txn.Ends, txn.Totals
	}
}

func (r *rest) flush(out *change.Messages) error {
	if len(r.batch.Txns) == 0 && !r.batch.Heartbeat {
		return nil
	}
	first := len(out.List)
	err := r.encoder.Encode(&r.batch, out)
	for i := first; i < len(out.List); i++ {
		if m := &out.List[i]; m.Row > 0 {
			m.Row = uint32(r.places[m.Row-1] + 1)
		} else if m.Role == change.RoleEnd {
			m.Txn = r.txns[m.Txn]
		}
	}
	if bad, ok := errors.AsType[*change.RowError](err); ok {
		bad.Row = r.places[bad.Row]
	}
	r.empty()
	return err
}
