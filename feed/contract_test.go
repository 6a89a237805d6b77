package feed

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// plainLog has transactions of so many rows each, taken from the tables in turn.
func plainLog(txns, rowsEach int) *fakeLog {
	l := &fakeLog{txns: make([][]loggedRow, txns)}
	for id := range txns * rowsEach {
		l.txns[id/rowsEach] = append(l.txns[id/rowsEach], loggedRow{id, id / rowsEach, id % len(tables)})
	}
	return l
}

func savedIn(t *testing.T, sink *fakeSink) *checkpoint {
	t.Helper()
	sink.mu.Lock()
	defer sink.mu.Unlock()
	s, err := loadState(sink.state)
	if err != nil {
		t.Fatal(err)
	}
	return s.checkpoint
}

func wantError(t *testing.T, err error, fragment string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), fragment) {
		t.Fatalf("got error %v, want one with %q", err, fragment)
	}
}

// startLive runs a feed until the returned function stops it.
func startLive(t *testing.T, config Config) (stop func() error) {
	config.UntilCaughtUp = false
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- New(config).Run(ctx) }()
	return func() error {
		cancel()
		return <-result
	}
}

func TestCheckpointWaitsForTheEarliestAck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, writes := plainLog(3, 1), 0
		log.beforeRow = func(_ loggedRow, out change.Receiver) error { return out.Flush() }
		sink := &fakeSink{delay: func() time.Duration {
			if writes++; writes == 2 {
				return time.Minute
			}
			return time.Second
		}, traits: change.Traits{CommitPause: time.Second}}
		config := testConfig(log, sink)
		config.BatchBytes = 1 << 20
		stop := startLive(t, config)
		time.Sleep(30 * time.Second)
		if c, ids := savedIn(t, sink), sink.ids(); len(ids) != 2 || slices.Contains(ids, 1) || c.Position != "1" {
			t.Errorf("with rows %v acknowledged and row 1 not, the checkpoint is %+v", ids, c)
		}
		time.Sleep(2 * time.Minute)
		if c := savedIn(t, sink); c.Position != "3" {
			t.Errorf("with all acknowledged, the checkpoint is %+v", c)
		}
		if err := stop(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCommitsOutOfOrderAreAnError(t *testing.T) {
	log, sink := plainLog(3, 1), &fakeSink{}
	log.order = func(txn int) uint64 { return []uint64{5, 7, 6}[txn] }
	wantError(t, New(testConfig(log, sink)).Run(t.Context()), "txn2 is out of order")
	if ids, c := sink.ids(), savedIn(t, sink); !slices.Equal(slices.Sorted(slices.Values(ids)), []int{0, 1}) || c.Position != "2" {
		t.Errorf("delivered %v up to %s, want the two transactions that were in order", ids, c.Position)
	}
}

func TestASlowSinkHoldsBackTheSourceInBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rowBytes, budget = 1000, 20_000
		log, read := plainLog(1, 5000), 0
		log.rowBytes, log.beforeRow = rowBytes, func(loggedRow, change.Receiver) error { read++; return nil }
		sink := &fakeSink{delay: func() time.Duration { return time.Hour }}
		config := testConfig(log, sink)
		config.InFlightBytes = budget
		stop := startLive(t, config)
		synctest.Wait()
		if read < budget/rowBytes/2 || read > budget/rowBytes+2 || sink.peak > budget {
			t.Errorf("with a budget of %d bytes, %d rows of %d were read and %d bytes were in flight", budget, read, rowBytes, sink.peak)
		}
		// The stop comes during those writes, and gives up on them.
		wantError(t, stop(), "the next run delivers them")
		if c := savedIn(t, sink); c.Position != "0" || c.Txn != "" {
			t.Errorf("nothing was acknowledged, yet the checkpoint is %+v", c)
		}
	})
}

func TestARowLargerThanTheBudgetPasses(t *testing.T) {
	log, sink := plainLog(2, 2), &fakeSink{}
	log.rowBytes = 1 << 20
	config := testConfig(log, sink)
	config.InFlightBytes = 1000
	if err := New(config).Run(t.Context()); err != nil || !slices.Equal(sink.ids(), []int{0, 1, 2, 3}) {
		t.Errorf("delivered %v: %v", sink.ids(), err)
	}
}

// spySink hands the test the writer and its deliveries.
type spySink struct {
	*fakeSink
	opened  func(*fakeWriter)
	deliver func(change.Delivery)
}

type spyWriter struct {
	change.Writer
	deliver func(change.Delivery)
}

func (s spySink) Open(ctx context.Context) (change.Writer, change.State, error) {
	w, state, err := s.fakeSink.Open(ctx)
	if s.opened != nil {
		s.opened(w.(*fakeWriter))
	}
	return spyWriter{w, s.deliver}, state, err
}

func (w spyWriter) Write(_ context.Context, d change.Delivery) error {
	w.deliver(d)
	return nil
}

func TestADeadSinkIsNoticedWhileIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := testConfig(plainLog(0, 1), spySink{fakeSink: &fakeSink{}, opened: func(w *fakeWriter) {
			time.AfterFunc(time.Hour, func() { w.die(errCrash) })
		}})
		config.UntilCaughtUp = false
		if err := New(config).Run(t.Context()); !errors.Is(err, errCrash) {
			t.Errorf("got %v, want the sink's own error", err)
		}
	})
}

func TestASecondAckIsAnError(t *testing.T) {
	sink := spySink{fakeSink: &fakeSink{}, deliver: func(d change.Delivery) {
		d.Ack(change.Mark{})
		d.Ack(change.Mark{})
	}}
	wantError(t, New(testConfig(plainLog(1, 1), sink)).Run(t.Context()), "twice")
}

func TestBatchesShowWhereTransactionsBeginAndEnd(t *testing.T) {
	var got []string
	sink := spySink{fakeSink: &fakeSink{}, deliver: func(d change.Delivery) {
		for _, txn := range d.Batch.Txns {
			got = append(got, map[bool]string{true: "("}[txn.Begins]+string(d.Batch.Bytes(txn.ID))+map[bool]string{true: ")"}[txn.Ends])
		}
		d.Ack(change.Mark{})
	}}
	log := plainLog(2, 2)
	log.rowBytes = 5000
	if err := New(testConfig(log, sink)).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if want := "(txn0 txn0 txn0) (txn1 txn1 txn1)"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestWholeTransactionsBeforeAFailureAreCommitted(t *testing.T) {
	log, sink := plainLog(2, 100), &fakeSink{traits: change.Traits{Transactional: true, WholeTransactions: true}}
	log.beforeRow = func(row loggedRow, _ change.Receiver) error { return map[int]error{150: errCrash}[row.id] }
	if err := New(testConfig(log, sink)).Run(t.Context()); !errors.Is(err, errCrash) || len(sink.ids()) != 100 {
		t.Errorf("%d rows are visible, want the first transaction's 100: %v", len(sink.ids()), err)
	}
}

func TestAStoppedTableWaitsWhileTheRestFlow(t *testing.T) {
	log, sink := plainLog(4, 6), &fakeSink{traits: change.Traits{Transactional: true}}
	f, confirmed := New(testConfig(log, sink)), 0
	log.onConfirm = func(txn int) { confirmed = txn }
	log.beforeRow = func(row loggedRow, out change.Receiver) error {
		if row.id != 8 {
			return nil
		}
		f.StopTable(tables[0].TableName)
		return out.Flush()
	}
	if err := f.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	flowed := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 13, 14, 16, 17, 19, 20, 22, 23}
	if ids := sink.ids(); !slices.Equal(ids, flowed) {
		t.Fatalf("delivered %v, want %v", ids, flowed)
	}
	if c := savedIn(t, sink); c.Position != "4" || c.Stopped["s.a"].Position != "1" || c.Stopped["s.a"].Rows["s.a"] != 1 || confirmed != 1 {
		t.Fatalf("the checkpoint is %+v and position %d is confirmed; want the table frozen one row into transaction 1", c, confirmed)
	}

	log.beforeRow = nil
	if err := New(testConfig(log, sink)).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if ids := sink.ids()[len(flowed):]; !slices.Equal(ids, []int{9, 12, 15, 18, 21}) {
		t.Errorf("the next run delivered %v, want only the stopped table's rows", ids)
	}
	if c := savedIn(t, sink); c.Stopped != nil || c.Rewind != nil || confirmed != 4 {
		t.Errorf("after catching up the checkpoint is %+v and position %d is confirmed", c, confirmed)
	}
}

func TestReconnectingBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, sink := plainLog(1, 1), &fakeSink{}
		var attempts []time.Time
		log.beforeRow = func(loggedRow, change.Receiver) error {
			if attempts = append(attempts, time.Now()); len(attempts) < 12 {
				return change.Transientf("the server is away")
			}
			return nil
		}
		if err := New(testConfig(log, sink)).Run(t.Context()); err != nil || len(sink.ids()) != 1 {
			t.Fatalf("delivered %v: %v", sink.ids(), err)
		}
		if first, last := attempts[1].Sub(attempts[0]), attempts[11].Sub(attempts[10]); first > 100*time.Millisecond || last < 2500*time.Millisecond || last > 5*time.Second {
			t.Errorf("waited %s at first and %s at last", first, last)
		}
	})
}

func TestAQuietFeedCommitsWithoutWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := &fakeSink{traits: change.Traits{Transactional: true, CommitPause: time.Minute}}
		log := plainLog(1, 1)
		config := testConfig(log, sink)
		config.BatchBytes = 1 << 20
		stop := startLive(t, config)
		synctest.Wait()
		if len(sink.ids()) != 1 {
			t.Error("a lone change waits for the commit pause")
		}
		if err := stop(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAnotherServerIsRefused(t *testing.T) {
	log, sink := plainLog(1, 1), &fakeSink{}
	log.identity = "one"
	if err := New(testConfig(log, sink)).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	log.identity = "other"
	unfenced := spySink{fakeSink: sink, opened: func(*fakeWriter) { t.Error("a process with the wrong source fenced the feed") }}
	wantError(t, New(testConfig(log, unfenced)).Run(t.Context()), "different server or database (other)")
}

func TestAStopBeforeCatchingUpIsNotSuccess(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	log, sink := plainLog(3, 1), &fakeSink{}
	log.beforeRow = func(row loggedRow, _ change.Receiver) error {
		if row.id == 1 {
			stop()
		}
		return ctx.Err()
	}
	wantError(t, New(testConfig(log, sink)).Run(ctx), "stopped before catching up")
	if c := savedIn(t, sink); c.Position != "1" {
		t.Errorf("the checkpoint is %+v, want it after the transaction that was read", c)
	}
}

func TestIdleProgressDoesNotPileUpBehindAStalledBatch(t *testing.T) {
	l := newLedger(false)
	stalled, last := l.add(new(unit), false), new(checkpoint)
	for range 1000 {
		last = new(checkpoint)
		l.ack(l.add(&unit{checkpoint: last}, true), change.Mark{})
	}
	if _, ready := l.take(true); ready || len(l.pending) > 3 {
		t.Errorf("%d batches are pending; ready to commit: %t", len(l.pending), ready)
	}
	l.ack(stalled, change.Mark{})
	if run, _ := l.take(true); run.checkpoint != last {
		t.Error("the run does not reach the last position")
	}
}
