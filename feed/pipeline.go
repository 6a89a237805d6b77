package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
)

// pipeline joins one source connection to one sink connection:
//
//	source → batcher → encoders, in parallel → deliver, in order → sink → acks, in any order → committer
//
// When the source ends, for whatever reason, what it has read is still delivered and committed. When anything after
// it fails, all stops at once and the checkpoint stays at the last commit.
type pipeline struct {
	feed   *Feed
	log    change.Log
	writer change.Writer
	traits change.Traits
	// letters is nil unless the feed has dead letters.
	letters *letterBox
	// omits says that changes have been skipped or parked, or may be.
	omits bool

	ctx  context.Context
	fail context.CancelCauseFunc

	toEncode, toDeliver chan *unit
	// Rows and messages have a budget each: with one, rows waiting to be encoded could starve their own delivery.
	rowBudget, messageBudget *allowance
	// growth is how many bytes of messages 16 bytes of rows last gave.
	growth atomic.Int64
	spares spares

	// written has the checkpoint of the last batch that was written.
	written     receipt
	unsavedTick bool
	acks        *ledger
	committer   *committer

	// observer is nil unless the feed has one. confirmed is then the position that was last saved.
	observer  Observer
	confirmed atomic.Pointer[change.Position]
}

// firstGrowth is high, so that the first batches are small whatever the format makes of them.
const firstGrowth = 16 * 64

func newPipeline(f *Feed, log change.Log, writer change.Writer, letters *letterBox, saved stored) *pipeline {
	p := &pipeline{
		feed: f, log: log, writer: writer, traits: f.config.Sink.Traits(), letters: letters,
		toEncode:      make(chan *unit, f.config.Encoders),
		toDeliver:     make(chan *unit, 2*f.config.Encoders),
		spares:        spares{usual: 8 * f.config.BatchBytes, limit: 8 * f.config.InFlightBytes, shared: f.config.Budget},
		written:       receipt{checkpoint: new(*saved.checkpoint)},
		rowBudget:     newAllowance(f.config.InFlightBytes, f.config.Budget),
		messageBudget: newAllowance(f.config.InFlightBytes, f.config.Budget),
	}
	p.omits = letters != nil || saved.checkpoint.Parked > 0 || saved.checkpoint.Seeks != nil
	p.growth.Store(firstGrowth)
	p.acks = newLedger(p.traits.WholeTransactions)
	p.committer = &committer{confirm: p.confirm, writer: writer, letters: letters, traits: p.traits, acks: p.acks, saved: saved}
	if f.config.Observer != nil && f.skipping == nil {
		p.observer, p.spares.observer = f.config.Observer, f.config.Observer
	}
	return p
}

func (p *pipeline) run(stop context.Context) error {
	from := change.Start{Position: p.committer.saved.checkpoint.resume().Position, Dictionary: p.committer.saved.layers.dictionary()}
	p.ctx, p.fail = context.WithCancelCause(p.writer.Life())
	defer p.fail(nil)
	defer committers.Join()()
	defer p.rowBudget.close()
	defer p.messageBudget.close()
	defer p.spares.close()
	reading, stopReading := context.WithCancel(p.ctx)
	defer stopReading()
	defer context.AfterFunc(stop, func() {
		stopReading()
		select {
		case <-p.ctx.Done():
		case <-time.After(p.feed.config.StopTimeout):
			p.fail(fmt.Errorf("stopped before the sink had taken the last changes, after waiting %s: the next run delivers them", p.feed.config.StopTimeout))
		}
	})()

	b := newBatcher(reading, p)
	b.resumeShapes(from.Dictionary)
	if err := b.resumeCopies(from.Dictionary); err != nil {
		return err
	}
	var workers sync.WaitGroup
	start := func(work func()) { workers.Go(func() { panics.Report(p.fail, work) }) }
	p.confirm(from.Position)
	for range p.feed.config.Encoders {
		start(p.encode)
	}
	start(func() { p.fail(p.deliver()) })
	if !p.traits.Transactional {
		start(func() { p.fail(p.committer.follow(p.ctx)) })
	}
	var receiver change.Receiver = b
	if p.observer != nil {
		receiver = attaching{b}
		start(func() { p.tend(reading) })
	}

	// A panic may leave half a row in the batch, so it fails the pipeline before that batch is handed on.
	var sourceErr error
	panics.Report(p.fail, func() { sourceErr = p.log.Stream(reading, from, receiver) })
	panics.Report(p.fail, func() { sourceErr = b.end(sourceErr) })
	close(p.toEncode)
	close(p.toDeliver)
	workers.Wait()

	if err := context.Cause(p.ctx); !errors.Is(err, errDrained) {
		return err
	}
	switch {
	case errors.Is(sourceErr, errCaughtUp):
		p.feed.config.Logger.Info("caught up", "changes", b.handedOn, "checkpoint", p.committer.saved.checkpoint.Position.Brief())
		return b.abandoned()
	case errors.Is(sourceErr, context.Canceled):
		p.feed.config.Logger.Info("stopped", "changes", b.handedOn, "checkpoint", p.committer.saved.checkpoint.Position.Brief())
	case p.traits.WholeTransactions && b.progress.open && !errors.Is(sourceErr, change.ErrTransient):
		// The transactions since the last commit have been undone with this one.
		return &badRow{error: sourceErr, txn: string(b.progress.txnID)}
	}
	return sourceErr
}

var errDrained = errors.New("all is delivered and committed")

// batchLimit is the size of rows that should give BatchBytes of messages. Each feed may pass a shared budget by a batch, so
// they are small when that is tight.
func (p *pipeline) batchLimit() int {
	bytes := p.feed.config.BatchBytes
	if p.feed.config.Budget.tight() {
		bytes /= 8
	}
	return bytes * 16 / max(16, int(p.growth.Load()))
}

// weight lets a batch larger than the whole budget pass, alone.
func (p *pipeline) weight(size int) int64 { return int64(min(size, p.feed.config.InFlightBytes)) }

func (p *pipeline) submit(u *unit) error {
	if p.observer != nil && p.ctx.Err() == nil {
		p.observer.Read(&u.batch)
	}
	if err := p.rowBudget.Acquire(p.ctx, p.weight(u.batch.Size())); err != nil {
		return err
	}
	for _, queue := range [...]chan *unit{p.toDeliver, p.toEncode} {
		select {
		case queue <- u:
		case <-p.ctx.Done():
			return p.ctx.Err()
		}
	}
	return nil
}

// newEncoder returns nil for a feed without a format.
func (p *pipeline) newEncoder() change.Encoder {
	if format := p.feed.config.Format; format != nil {
		return format.NewEncoder(p.log.Server(), p.traits.ValuesOnly)
	}
	return nil
}

func (p *pipeline) encode() {
	encoder := p.newEncoder()
	var u *unit
	turn := func() (context.Context, error) {
		select {
		case token := <-u.turn:
			u.turn <- token // for the next call
		case <-p.ctx.Done():
		}
		return p.ctx, p.ctx.Err()
	}
	for u = range p.toEncode {
		var err error
		u.batch.Turn = turn
		if encoder != nil {
			expected := min(u.batch.Size()*int(p.growth.Load())/16, 2*p.feed.config.BatchBytes)
			u.messages.Values = slices.Grow(u.messages.Values, expected+expected/8)
			err = encoder.Encode(&u.batch, &u.messages)
		}
		if cause, ok := errors.AsType[*change.RowError](err); ok && !errors.Is(err, change.ErrTransient) {
			bad := newBadRow(u, cause.Row, "encode", cause.Err)
			bad.alone = bad.alone || len(u.messages.List) == 0 && !p.traits.WholeTransactions
			err = bad
		} else if len(u.batch.Rows) > 0 {
			p.growth.Store(int64(u.messages.Size() * 16 / u.batch.Size()))
		}
		u.encoded <- err
	}
}
