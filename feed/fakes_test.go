package feed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

var tables = []*change.Table{
	{TableName: change.TableName{Schema: "s", Name: "a"}},
	{TableName: change.TableName{Schema: "s", Name: "b"}},
	{TableName: change.TableName{Schema: "s", Name: "c"}},
}

var errCrash = errors.New("injected crash")

// loggedRow is a row of the fake log. Its id is its place in the whole log.
type loggedRow struct {
	id, txn, table int
}

// fakeLog is a source whose position is a count of transactions.
type fakeLog struct {
	txns     [][]loggedRow
	rowBytes int
	identity string
	// beforeRow may fail the stream, and order may disturb it.
	beforeRow func(loggedRow, change.Receiver) error
	order     func(txn int) uint64
	onConfirm func(txn int)

	at         int
	dictionary change.Dictionary
}

func randomLog(random *rand.Rand, txns int) *fakeLog {
	l, id := &fakeLog{txns: make([][]loggedRow, txns)}, 0
	for txn := range l.txns {
		for range []int{0, 1, 1, 3, 40}[random.IntN(5)] {
			l.txns[txn] = append(l.txns[txn], loggedRow{id, txn, random.IntN(len(tables))})
			id++
		}
	}
	return l
}

func count(p change.Position) int {
	n, _ := strconv.Atoi(string(p))
	return n
}

func (l *fakeLog) Connect(context.Context) (change.Log, error) { return l, nil }
func (l *fakeLog) Drop(context.Context, bool) error            { return nil }
func (l *fakeLog) Server() change.Server                       { return change.Server{Identity: l.identity} }
func (l *fakeLog) Check(context.Context) error                 { return nil }
func (l *fakeLog) Close()                                      {}
func (l *fakeLog) Position() change.Position                   { return change.Position(strconv.Itoa(l.at)) }
func (l *fakeLog) Reached(p change.Position) bool              { return l.at >= count(p) }

func (l *fakeLog) Create(context.Context) (change.Start, error) {
	return change.Start{Position: "0", Dictionary: change.Dictionary{"first": []byte("1")}}, nil
}

func (l *fakeLog) Translate(context.Context, string, change.Position) (change.Position, error) {
	return "", change.ErrOtherLog
}

func (l *fakeLog) End(context.Context) (change.Position, error) {
	return change.Position(strconv.Itoa(len(l.txns))), nil
}

func (l *fakeLog) Confirm(p change.Position) {
	if l.onConfirm != nil {
		l.onConfirm(count(p))
	}
}

func (l *fakeLog) Stream(ctx context.Context, from change.Start, out change.Receiver) error {
	l.at, l.dictionary = count(from.Position), from.Dictionary
	err := out.Attach(l)
	for err == nil && l.at < len(l.txns) {
		if err = l.send(ctx, out); err == nil {
			l.at++
			err = out.Commit()
		}
	}
	if err == nil {
		err = out.Flush()
	}
	if err == nil {
		<-ctx.Done()
		err = ctx.Err()
	}
	return err
}

func (l *fakeLog) send(ctx context.Context, out change.Receiver) error {
	// The source's clock steps back and forth.
	txn := change.Txn{Order: uint64(l.at + 1), CommitTime: int64(l.at * 7 % 50)}
	if l.order != nil {
		txn.Order = l.order(l.at)
	}
	if err := out.Begin(txn, fmt.Append(nil, "txn", l.at)); err != nil {
		return err
	}
	for _, row := range l.txns[l.at] {
		err := ctx.Err()
		if err == nil && l.beforeRow != nil {
			err = l.beforeRow(row, out)
		}
		if err == nil {
			out.Batch().Add(make([]byte, l.rowBytes))
			err = out.Append(change.Row{Table: tables[row.table], Op: change.Insert, Offset: uint64(row.id)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deliveredRow is a row as a sink got it.
type deliveredRow struct {
	id    int
	clock int64
	name  string

	op   change.Op
	mark change.CopyMark
	liveChange
}

// fakeSink acknowledges after a delay of its own for each batch, so in any order. A transactional one shows rows
// at a commit, and another at their ack.
type fakeSink struct {
	traits change.Traits
	delay  func() time.Duration
	// fault may fail a write or a commit, which kills the writer.
	fault func(operation string) error
	// afterCommit runs under the lock.
	afterCommit func()

	mu      sync.Mutex
	state   change.State
	visible []deliveredRow
	// written has the rows that a reader may have seen, in the order of their writing.
	written []deliveredRow
	pending int // bytes written and not acknowledged
	peak    int
}

func (s *fakeSink) Traits() change.Traits      { return s.traits }
func (s *fakeSink) Drop(context.Context) error { return nil }

func (s *fakeSink) Peek(context.Context) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state[change.CheckpointKey], nil
}

func (s *fakeSink) Open(context.Context) (change.Writer, change.State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == nil {
		s.state = change.State{}
	}
	s.pending = 0
	w := &fakeWriter{sink: s}
	w.life, w.die = context.WithCancelCause(context.Background())
	return w, maps.Clone(s.state), nil
}

func (s *fakeSink) ids() (ids []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, row := range s.visible {
		ids = append(ids, row.id)
	}
	return ids
}

type fakeWriter struct {
	sink   *fakeSink
	life   context.Context
	die    context.CancelCauseFunc
	acks   sync.WaitGroup
	staged []deliveredRow
}

func (w *fakeWriter) Life() context.Context { return w.life }

func (w *fakeWriter) Close() error {
	w.die(errors.New("closed"))
	w.acks.Wait()
	return nil
}

// check is called under the sink's lock.
func (w *fakeWriter) check(operation string) error {
	if w.sink.fault != nil {
		if err := w.sink.fault(operation); err != nil {
			w.die(err)
		}
	}
	return context.Cause(w.life)
}

func (w *fakeWriter) Write(_ context.Context, d change.Delivery) error {
	s, size := w.sink, d.Batch.Size()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := w.check("write"); err != nil {
		return err
	}
	var rows []deliveredRow
	for _, row := range d.Batch.Rows {
		txn := d.Batch.Txns[row.Txn]
		values := func(image change.Image) (pair [2]int64) {
			for i, v := range d.Batch.Image(image) {
				pair[i] = v.Int()
			}
			return pair
		}
		rows = append(rows, deliveredRow{
			int(row.Offset), txn.Clock, fmt.Sprint(string(d.Batch.Bytes(txn.ID)), row.Table.Name, row.Ordinal),
			row.Op, row.Mark, liveChange{row.Table, values(row.Before), values(row.After)},
		})
	}
	if d.Batch.PublishWatermark {
		rows = append(rows, deliveredRow{clock: d.Batch.Watermark, name: watermarkName})
	}
	if s.traits.Transactional {
		w.staged, rows = append(w.staged, rows...), nil
	}
	s.written = append(s.written, rows...)
	s.pending += size
	s.peak = max(s.peak, s.pending)
	var delay time.Duration
	if s.delay != nil {
		delay = s.delay()
	}
	w.acks.Go(func() {
		select {
		case <-w.life.Done():
		case <-time.After(delay):
			s.mu.Lock()
			s.visible, s.pending = append(s.visible, rows...), s.pending-size
			s.mu.Unlock()
			d.Ack(change.Mark{})
		}
	})
	return nil
}

func (w *fakeWriter) Commit(_ context.Context, _ change.Mark, entries []change.Entry) error {
	s := w.sink
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := w.check("commit"); err != nil {
		return err
	}
	if s.traits.Transactional && s.pending > 0 {
		return errors.New("a transactional sink was committed with writes in flight")
	}
	s.visible, s.written, w.staged = append(s.visible, w.staged...), append(s.written, w.staged...), nil
	for _, entry := range entries {
		if s.state[entry.Key] = entry.Value; entry.Value == nil {
			delete(s.state, entry.Key)
		}
	}
	if s.afterCommit != nil {
		s.afterCommit()
	}
	return w.check("commit's answer")
}

func testConfig(source change.Source, sink change.Sink) Config {
	return Config{Source: source, Sink: sink, Start: StartNow, UntilCaughtUp: true, BatchBytes: 1000, Logger: slog.New(slog.DiscardHandler)}
}
