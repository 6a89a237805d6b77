package database

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/bell"
	"github.com/tailrace-cdc/tailrace/internal/panics"
)

// windowBytes is the size of the batches that are compacted together while the server is busy.
const windowBytes = 4 << 20

// writer gathers deliveries into windows, which one goroutine applies in order. It takes a window as it is when it has
// nothing else to do, so a quiet feed waits for nothing; Write compiles a full one while the server works on the last.
type writer struct {
	sink *Sink
	life context.Context
	fail context.CancelCauseFunc
	// rows has the transaction. ddl is the same session in PostgreSQL; in MySQL, whose DDL would commit, it is another.
	rows, ddl, watch conn
	asking           sync.Mutex
	workers          sync.WaitGroup

	mu   sync.Mutex
	open *window
	full chan *window
	wake bell.Bell
	// pending counts the windows that have yet to be applied, and applied rings after each.
	pending atomic.Int32
	applied bell.Bell
	// wary counts down the windows in which no insert is taken for new, since one has lately met its row.
	wary atomic.Int32
	// busySince is when the window being applied was begun, in microseconds, or 0.
	busySince atomic.Int64

	// unfollowed has the parent and child of each cascade that has been warned of.
	unfollowed sync.Map

	// These belong to the goroutine that applies, and to Write and Commit while nothing is pending.
	begun  bool
	warned map[*table]time.Time

	// These belong to Write and Commit.
	tables map[change.TableName]*table
	byOID  map[uint32]*table
	// planned is room for one delivery's changes.
	planned []rowChange
	// misplaced holds those that schema.map has come to give another name.
	misplaced []*table
	// recopying holds the source's tables that a request has named since before the writer was opened.
	recopying map[change.TableName]bool
	// touched holds the tables that have been written or altered since the last commit.
	touched map[*table]bool
	// reshapings counts the changes to the tables' shapes and layouts.
	reshapings int
}

var _ change.Inbox = (*writer)(nil)

func newWriter(s *Sink) *writer {
	w := &writer{
		sink: s, full: make(chan *window, 1), wake: bell.New(), applied: bell.New(),
		warned: map[*table]time.Time{}, tables: map[change.TableName]*table{}, byOID: map[uint32]*table{},
		recopying: map[change.TableName]bool{}, touched: map[*table]bool{},
	}
	w.life, w.fail = context.WithCancelCause(context.Background())
	return w
}

func (w *writer) start(all stored) {
	for _, value := range all.Requests {
		var request struct{ Tables []change.TableName }
		_ = json.Unmarshal(value, &request) // the engine reports one that is damaged
		for _, name := range request.Tables {
			w.recopying[name] = true
		}
	}
	for _, known := range all.shapes {
		t := w.table(known.Target)
		if w.note(t, known); w.sink.targetName(known.Source) != t.name && !w.sink.config.Frozen {
			w.misplaced = append(w.misplaced, t)
		}
	}
	w.workers.Go(func() { w.fail(panics.Catch(w.applyAll)) })
	w.workers.Go(func() { w.fail(panics.Catch(w.watchServer)) })
}

func (w *writer) Life() context.Context { return w.life }

func (w *writer) Close() error {
	w.fail(errors.New("the connection to the target is closed"))
	w.workers.Wait()
	for _, c := range slices.Compact([]conn{w.rows, w.ddl, w.watch}) {
		if c != nil {
			c.close()
		}
	}
	return nil
}

// do runs a job of Write's or Commit's. If that fails or is given up, the transaction is of no more use.
func (w *writer) do(ctx context.Context, job func() error) error {
	defer context.AfterFunc(ctx, func() { w.fail(context.Cause(ctx)) })()
	if w.life.Err() == nil {
		err := job()
		if err == nil {
			return nil
		}
		w.fail(err)
	}
	return context.Cause(w.life)
}

func (w *writer) Write(ctx context.Context, d change.Delivery) error {
	return w.do(ctx, func() error {
		changes, err := w.planRows(&d)
		if err != nil {
			return err
		}
		w.mu.Lock()
		if w.open == nil {
			w.open = spareWindows.Get().(*window)
			*w.open = window{changes: w.open.changes[:0], whole: w.sink.config.Source.Kind != ""}
			w.pending.Add(1)
		}
		gathered := w.open
		gathered.add(&d, changes)
		if gathered.size < windowBytes {
			w.mu.Unlock()
			w.wake.Ring()
			return nil
		}
		w.open = nil
		w.mu.Unlock()
		w.compile(gathered)
		select {
		case w.full <- gathered:
			w.wake.Ring()
			return nil
		case <-w.life.Done():
			return w.life.Err()
		}
	})
}

// next returns the oldest window, or nil.
func (w *writer) next() (oldest *window) {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case oldest = <-w.full:
	default:
		oldest, w.open = w.open, nil
	}
	return oldest
}

func (w *writer) applyAll() error {
	for {
		oldest := w.next()
		if oldest == nil {
			select {
			case <-w.wake:
				continue
			case <-w.life.Done():
				return nil
			}
		}
		w.busySince.Store(time.Now().UnixMicro())
		if err := w.apply(oldest); err != nil {
			return err
		}
		w.busySince.Store(0)
		w.pending.Add(-1)
		for _, d := range oldest.deliveries {
			d.Ack(change.Mark{})
		}
		spareWindows.Put(oldest)
		w.applied.Ring()
	}
}

// drain waits until the session is free.
func (w *writer) drain() error {
	for w.pending.Load() > 0 {
		select {
		case <-w.applied:
		case <-w.life.Done():
			return w.life.Err()
		}
	}
	return nil
}

// beginning returns what must come before a statement for it to be in the transaction.
func (w *writer) beginning() string {
	if w.begun {
		return ""
	}
	w.begun = true
	return w.rows.begin() + "; "
}

func (w *writer) Commit(ctx context.Context, _ change.Mark, entries []change.Entry) error {
	return w.do(ctx, func() error {
		const doing = "commit to the target"
		s, c := w.sink, w.rows
		if err := w.drain(); err != nil {
			return err
		}
		fence := fmt.Sprintf("%sUPDATE %s SET saved = %d WHERE feed = %s AND name = %s AND value = %s", w.beginning(),
			quoteTable(c, s.state), time.Now().UnixMicro(), c.text(s.config.Feed), c.text(headerKey), c.blob(s.header()))
		if found, err := c.run(w.life, &statement{doing: doing, sql: []byte(fence)}); err != nil {
			return err
		} else if found == 0 {
			return errFenced
		}
		if err := w.checkStamps(); err != nil {
			return err
		}
		var sql string
		for _, e := range entries {
			if len(sql) > statementBytes {
				if err := execute(w.life, c, doing, sql); err != nil {
					return err
				}
				sql = ""
			}
			sql += s.setting(c, e) + "; "
		}
		w.begun = false
		clear(w.touched)
		return execute(w.life, c, doing, sql+"COMMIT")
	})
}

// checkStamps fails if a table is no longer the one that its rows were checked against. The transaction has locked them all.
func (w *writer) checkStamps() error {
	tables := slices.DeleteFunc(slices.Collect(maps.Keys(w.touched)), func(t *table) bool { return t.layout == nil })
	for part := range slices.Chunk(tables, 500) {
		names := make([]change.TableName, len(part))
		for i, t := range part {
			names[i] = t.name
		}
		stamps, err := w.rows.stamps(w.life, names)
		if err != nil {
			return err
		}
		for i, t := range part {
			if stamps[i] != t.layout.stamp {
				return change.Transientf("table %s has been altered in the target, so its last changes are applied again", t.name)
			}
		}
	}
	return nil
}
