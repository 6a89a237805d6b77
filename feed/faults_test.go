package feed

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

var sinkKinds = map[string]change.Traits{
	"at least once":      {CommitPause: 5 * time.Millisecond},
	"transactional":      {Transactional: true, CommitPause: 5 * time.Millisecond},
	"whole transactions": {Transactional: true, WholeTransactions: true, CommitPause: 5 * time.Millisecond},
}

// Tuning, the order of acks, crashes, lost connections and stopped tables must not change what is delivered.
func TestRandomFaultsLoseAndRepeatNothing(t *testing.T) {
	for kind, traits := range sinkKinds {
		for seed := range uint64(60) {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { runWithFaults(t, traits, seed) })
			})
		}
	}
}

func runWithFaults(t *testing.T, traits change.Traits, seed uint64) {
	random, sinkRandom := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
	log := randomLog(random, 80)
	rows := slices.Concat(log.txns...)
	stopsTables := seed%2 == 0 && !traits.WholeTransactions
	injected := func(random *rand.Rand, oneIn int) error {
		return []error{errCrash, change.Transientf("injected loss of a connection"), nil}[min(random.IntN(2*oneIn), 2)]
	}

	var current *Feed
	log.beforeRow = func(_ loggedRow, out change.Receiver) error {
		switch n := random.IntN(100); {
		case n == 0 && stopsTables:
			current.StopTable(tables[random.IntN(len(tables))].TableName)
		case n < 20:
			time.Sleep(time.Millisecond)
			return out.Flush()
		}
		return injected(random, 300)
	}
	sink := &fakeSink{
		traits: traits,
		delay:  func() time.Duration { return time.Duration(sinkRandom.IntN(10)) * time.Millisecond },
		fault:  func(string) error { return injected(sinkRandom, 60) },
	}
	// Whatever a checkpoint or a confirmation lets go of must be in the sink already.
	holdsAllBefore := func(what string, txn int) {
		held := map[int]bool{}
		for _, row := range sink.visible {
			held[row.id] = true
		}
		for _, row := range rows {
			if row.txn < txn && !held[row.id] {
				t.Errorf("%s is past transaction %d, whose row %d is not delivered", what, row.txn, row.id)
				return
			}
		}
	}
	saved := 0
	sink.afterCommit = func() {
		c, _ := loadState(sink.state)
		saved = count(c.checkpoint.resume().Position)
		holdsAllBefore("the checkpoint", saved)
		if n := len(sink.visible); traits.WholeTransactions && n > 0 && n < len(rows) && rows[n-1].txn == rows[n].txn {
			t.Errorf("part of transaction %d is visible", rows[n].txn)
		}
	}
	log.onConfirm = func(txn int) {
		sink.mu.Lock()
		defer sink.mu.Unlock()
		if txn > saved {
			t.Errorf("position %d is confirmed before it is saved; the checkpoint is at %d", txn, saved)
		}
	}

	for runs := 0; saved < len(log.txns); runs++ {
		config := testConfig(log, sink)
		config.BatchBytes, config.InFlightBytes, config.Encoders = 1+random.IntN(20000), 1+random.IntN(20000), 1+random.IntN(3)
		current = New(config)
		if err := current.Run(t.Context()); runs > 5000 || err != nil && !errors.Is(err, errCrash) && !errors.Is(err, change.ErrTransient) {
			t.Fatalf("run %d, at transaction %d: %v", runs, saved, err)
		}
	}
	holdsAllBefore("the end", len(log.txns))
	checkDelivered(t, rows, sink.visible, traits.Transactional)
}

func checkDelivered(t *testing.T, rows []loggedRow, delivered []deliveredRow, exactlyOnce bool) {
	first, names := map[int]deliveredRow{}, map[string]int{}
	last := make([]int, len(tables))
	for _, got := range delivered {
		if earlier, repeated := first[got.id]; repeated && (exactlyOnce || earlier != got) {
			t.Fatalf("row %d came as %+v and again as %+v", got.id, earlier, got)
		}
		if id, taken := names[got.name]; taken && id != got.id {
			t.Fatalf("rows %d and %d are both called %s", id, got.id, got.name)
		}
		table := rows[got.id].table
		if exactlyOnce && got.id < last[table] {
			t.Fatalf("row %d came after row %d of the same table", got.id, last[table])
		}
		first[got.id], names[got.name], last[table] = got, got.id, got.id
	}
	for i := 1; i < len(rows); i++ {
		if before, after := first[i-1].clock, first[i].clock; rows[i].txn == rows[i-1].txn != (after == before) || after < before {
			t.Fatalf("the commit clock goes from %d to %d between rows %+v and %+v", before, after, rows[i-1], rows[i])
		}
	}
}
