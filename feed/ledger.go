package feed

import (
	"context"
	"sync"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/bell"
)

// receipt is what remains to be known of a batch after its memory is reused.
type receipt struct {
	checkpoint     *checkpoint
	dictionary     change.Dictionary
	mark           change.Mark
	midTransaction bool
	// parked counts the dead letters.
	parked int64
	// empty batches only move the position, and never reach the sink.
	empty bool
	acked bool
}

// ledger takes acks in any order and yields the end of the unbroken run of them.
type ledger struct {
	wholeTransactions bool
	// advanced and begun ring when the run grows, each for one goroutine.
	advanced, begun bell.Bell

	mu      sync.Mutex
	pending []*receipt
	// run sums up the acknowledged batches that no commit has taken; its checkpoint is nil if there are none.
	run receipt
}

func newLedger(wholeTransactions bool) *ledger {
	return &ledger{wholeTransactions: wholeTransactions, advanced: bell.New(), begun: bell.New(), run: receipt{empty: true}}
}

func (l *ledger) add(u *unit, empty bool) *receipt {
	r := &receipt{checkpoint: u.checkpoint, dictionary: u.dictionary, midTransaction: u.midTransaction, empty: empty}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, r)
	return r
}

func (l *ledger) park(r *receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.parked++
}

// ack reports false if the batch was acknowledged before.
func (l *ledger) ack(r *receipt, mark change.Mark) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.acked {
		return false
	}
	r.acked, r.mark = true, mark
	// Behind a stalled batch, those that only move the position would pile up without end.
	if n := len(l.pending); n > 2 && l.pending[n-1] == r && r.empty && l.pending[n-2].empty && l.pending[n-2].dictionary == nil {
		l.pending = append(l.pending[:n-2], r)
	}
	for len(l.pending) > 0 && l.pending[0].acked {
		first := l.pending[0]
		l.pending = l.pending[1:]
		l.run.checkpoint, l.run.midTransaction = first.checkpoint, first.midTransaction
		l.run.dictionary = overlay(l.run.dictionary, first.dictionary)
		if l.run.parked += first.parked; !first.empty {
			l.run.mark, l.run.empty = first.mark, false
		}
		l.advanced.Ring()
		l.begun.Ring()
	}
	return true
}

// awaitRun sleeps while there is nothing to commit, and reports whether it did.
func (l *ledger) awaitRun(ctx context.Context) (slept bool) {
	for ; ; slept = true {
		l.mu.Lock()
		has := l.run.checkpoint != nil
		l.mu.Unlock()
		if has || ctx.Err() != nil {
			return slept
		}
		select {
		case <-l.begun:
		case <-ctx.Done():
		}
	}
}

// take returns the run for a commit, or false if there is nothing that may be committed.
// Unless evenIfEmpty, a run that only moves the position is left to grow.
func (l *ledger) take(evenIfEmpty bool) (receipt, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	run := l.run
	if run.checkpoint == nil || run.midTransaction && l.wholeTransactions || run.empty && !evenIfEmpty {
		return receipt{}, false
	}
	l.run = receipt{mark: run.mark, empty: true}
	return run, true
}

// allowPartial lets the run so far be taken although it ends inside a transaction.
func (l *ledger) allowPartial() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.run.midTransaction = false
}

// settle waits for every pending ack.
func (l *ledger) settle(ctx context.Context) error { return l.settleAllBut(ctx, 0) }

func (l *ledger) settleAllBut(ctx context.Context, last int) error {
	for {
		l.mu.Lock()
		pending := len(l.pending)
		l.mu.Unlock()
		if pending <= last {
			return nil
		}
		select {
		case <-l.advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
