package cockroach

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func (t timestamp) after(other timestamp) bool {
	return t.nanos > other.nanos || t.nanos == other.nanos && t.logical > other.logical
}

// Some transactions have more keys than are remembered, and some are taken over midway by a run that has seen none.
func TestEachChangeToAKeyHasALaterTimestamp(t *testing.T) {
	tables := []*change.Table{tableOf([]int{0}, intColumn("a")), tableOf([]int{0}, intColumn("b"))}
	tables[1].Name = "other"
	random, r := rand.New(rand.NewPCG(1, 2)), newRounds()
	for order := range uint64(24) {
		keys, rows := []int64{2, 50, 4 * maxRoundKeys}[order%3], []int{20, 500, 3 * maxRoundKeys}[order%3]
		txn, b := &change.Txn{Order: order + 1, Clock: 1000}, new(change.Batch)
		latest, ordinals := map[[2]int64]timestamp{}, [2]uint64{0, order % 2 * (math.MaxInt32/2 - 100)}
		image := func(key int64) change.Image {
			image, values := b.NewImage(1)
			values[0] = change.IntValue(key)
			return image
		}
		add := func(table int64, row change.Row, key int64) {
			row.Table, row.Ordinal = tables[table], ordinals[table]
			r.Count(b, txn, &row)
			at := timestampOf(txn, &row)
			if last := latest[[2]int64{table, key}]; !at.after(last) || !resolvedAt(txn.Clock).after(at) || at.logical > math.MaxInt32 {
				t.Fatalf("transaction %d: key %d has %v after %v", order, key, at, last)
			}
			latest[[2]int64{table, key}] = at
		}
		for i := range rows {
			if order%4 == 3 && i == rows/2 {
				r = newRounds()
			}
			table, key := random.Int64N(2), random.Int64N(keys)
			ordinals[table]++
			switch b.Reset(); random.IntN(4) {
			case 0:
				add(table, change.Row{Op: change.Update, After: image(key)}, key)
			case 1:
				add(table, change.Row{Op: change.Delete, Before: image(key)}, key)
				add(table, change.Row{Op: change.Insert, After: image(key + 1)}, key+1)
			case 2:
				add(table, change.Row{Op: change.Delete, Before: image(key)}, key)
			default: // an update that has been split
				add(table, change.Row{Op: change.Delete, Before: image(key)}, key)
				add(table, change.Row{Op: change.Insert, After: image(key)}, key)
			}
		}
	}
}

func TestRowsShareATimestampWhileTheirKeysAreRemembered(t *testing.T) {
	table, txn, b, r := tableOf([]int{0}, intColumn("a")), &change.Txn{Order: 1}, new(change.Batch), newRounds()
	image, values := b.NewImage(1)
	row := &change.Row{Table: table, Op: change.Insert, After: image}
	next := func() timestamp {
		row.Ordinal++
		values[0] = change.UintValue(row.Ordinal % (maxRoundKeys + 1))
		r.Count(b, txn, row)
		return timestampOf(txn, row)
	}
	for range maxRoundKeys {
		if at := next(); at != (timestamp{}) {
			t.Fatalf("row %d has %v", row.Ordinal, at)
		}
	}
	if next(); next() == (timestamp{}) {
		t.Error("a key that is forgotten has its timestamp again")
	}
	if allocations := testing.AllocsPerRun(100, func() { txn.Order++; next() }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
