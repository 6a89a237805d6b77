package cockroach

import (
	"fmt"
	"hash/maphash"
	"math"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// timestamp is a hybrid logical clock's reading. Each microsecond of the commit clock belongs to one transaction, whose
// rows count on through the logical part, which is an int32, and then through the nanoseconds.
type timestamp struct{ nanos, logical uint64 }

func timestampOf(txn *change.Txn, row *change.Row) timestamp {
	var n uint64
	if !txn.Copied {
		n = stepOf(row) - uint64(row.Lag)
	}
	return timestamp{uint64(txn.Clock)*1000 + n>>31, n & math.MaxInt32}
}

// resolvedAt is after all rows at a reading of the commit clock, and before those at the next.
func resolvedAt(clock int64) timestamp { return timestamp{nanos: uint64(clock)*1000 + 999} }

func (t timestamp) append(dst []byte) []byte {
	return append(jsonw.Padded(append(jsonw.Uint(append(dst, '"'), t.nanos), '.'), t.logical, 10), '"')
}

// FormatClock returns the timestamp of the first rows at a reading of the commit clock.
func FormatClock(clock int64) string { return fmt.Sprintf("%d000.0000000000", clock) }

// ParseClock is the reverse of FormatClock.
func ParseClock(text string) (int64, error) {
	nanos, _, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(nanos, 10, 64)
	if err != nil || n < 1000 {
		return 0, fmt.Errorf("%q is no timestamp: write it as %s", text, FormatClock(1767225600_000000))
	}
	return n / 1000, nil
}

// stepOf rises through a table's rows in a transaction, and between the halves of an update that has been split.
func stepOf(row *change.Row) uint64 {
	if row.Op == change.Delete {
		return 2*row.Ordinal - 2
	}
	return 2*row.Ordinal - 1
}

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
	if r.current.table != row.Table || step-r.current.step > math.MaxUint32 || !r.addKeys(b, row) {
		first := r.current.table == nil && row.Ordinal == 1 && !r.forgot
		r.serial++
		if r.current = (round{row.Table, step, r.serial}); first {
			r.current.step = 0
		}
		r.addKeys(b, row)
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

// addKeys reports whether the row's keys are new to the round.
func (r *rounds) addKeys(b *change.Batch, row *change.Row) bool {
	switch {
	case len(row.Table.Key) == 0 || row.Op == change.Truncate:
		return true
	case row.Op == change.Delete:
		return r.add(b, row.Table, row.Before)
	case b.KeyChanged(row) && !r.add(b, row.Table, row.Before):
		return false
	}
	return r.add(b, row.Table, row.After)
}

func (r *rounds) add(b *change.Batch, table *change.Table, image change.Image) bool {
	hash, values := r.current.serial, b.Image(image)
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
