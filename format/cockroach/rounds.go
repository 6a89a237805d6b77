package cockroach

import (
	"hash/maphash"
	"math"

	"github.com/tailrace-cdc/tailrace/change"
)

// maxRoundKeys is how many keys are remembered at once.
const maxRoundKeys = 1 << 15

// rounds lets a transaction's rows share a timestamp, as consumers expect, until a key comes again. Those consumers
// would drop its second change, so there the table begins a new round, whose rows all take the step of its first.
//
// A row's timestamp is thus never above its own step, and always above the step of its key's previous change. That
// keeps a key's changes in order however the rounds fall, as when memory ends them or a run has other tables.
type rounds struct {
	seed maphash.Seed
	txn  uint64
	// forgot says that the transaction has had more keys than are remembered.
	forgot bool

	// seen is a hash table, of which only the slots with the current epoch are in use.
	seen  [2 * maxRoundKeys]struct{ epoch, hash uint32 }
	epoch uint32
	keys  int

	current round
	others  map[change.TableName]round
	serial  uint64
}

type round struct {
	table *change.Table
	step  uint64
	// serial keeps its keys apart from those of other rounds.
	serial uint64
}

func newRounds() *rounds {
	return &rounds{seed: maphash.MakeSeed(), epoch: 1, others: map[change.TableName]round{}}
}

// Count implements change.Counter. It counts nothing, and sets the row's Lag.
func (r *rounds) Count(b *change.Batch, txn *change.Txn, row *change.Row) (int, bool) {
	if row.Op == change.DDL || row.Op == change.Emit {
		return 0, false
	}
	if txn.Order != r.txn || r.keys >= maxRoundKeys {
		r.forget()
		r.txn, r.forgot = txn.Order, txn.Order == r.txn
	}
	if r.current.table != row.Table {
		if r.current.table != nil {
			r.others[r.current.table.TableName] = r.current
		}
		r.current = r.others[row.Table.TableName]
	}
	step := stepOf(row)
	// Another version of the table may hold one key in another way.
	if r.current.table != row.Table || step-r.current.step > math.MaxUint32 || !r.add(b, row) {
		first := r.current.table == nil && row.Ordinal == 1 && !r.forgot
		r.serial++
		if r.current = (round{row.Table, step, r.serial}); first {
			r.current.step = 0
		}
		r.add(b, row)
	}
	row.Lag = uint32(step - r.current.step)
	return 0, false
}

func (r *rounds) forget() {
	if r.epoch++; r.epoch == 0 {
		clear(r.seen[:])
		r.epoch++
	}
	if len(r.others) > 64 { // clearing takes as long as the map has ever been
		r.others = map[change.TableName]round{}
	}
	clear(r.others)
	r.keys, r.current = 0, round{}
}

// add reports whether the row's key is new to the round.
func (r *rounds) add(b *change.Batch, row *change.Row) bool {
	table, hash, values := row.Table, r.current.serial, b.Keyed(row)
	if len(table.Key) == 0 || values == nil {
		return true
	}
	for _, i := range table.Key {
		var part uint64
		switch v := values[i]; {
		case table.Columns[i].Type == change.JSON: // two texts may be one document
		case v.Kind == change.Span:
			part = maphash.Bytes(r.seed, b.Bytes(v))
		case v.Kind == change.Scalar:
			part = v.Uint()
		}
		hash = maphash.Comparable(r.seed, [2]uint64{hash, part})
	}
	for at := hash; ; at++ {
		switch slot := &r.seen[at%uint64(len(r.seen))]; {
		case slot.epoch != r.epoch:
			slot.epoch, slot.hash = r.epoch, uint32(hash>>32)
			r.keys++
			return true
		case slot.hash == uint32(hash>>32):
			return false
		}
	}
}
