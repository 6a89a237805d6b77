package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tailrace-cdc/tailrace/change"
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
	rowBudget, messageBudget *semaphore.Weighted
	// growth is how many bytes of messages 16 bytes of rows last gave.
	growth atomic.Int64
	spares spares

	// written has the checkpoint of the last batch that was written.
	written     receipt
	unsavedTick bool
	acks        *ledger
	committer   *committer
}

// firstGrowth is high, so that the first batches are small whatever the format makes of them.
const firstGrowth = 16 * 64

func newPipeline(f *Feed, log change.Log, writer change.Writer, letters *letterBox, saved stored) *pipeline {
	p := &pipeline{
		feed: f, log: log, writer: writer, traits: f.config.Sink.Traits(), letters: letters,
		toEncode:      make(chan *unit, f.config.Encoders),
		toDeliver:     make(chan *unit, 2*f.config.Encoders),
		spares:        spares{usual: 8 * f.config.BatchBytes, limit: 8 * f.config.InFlightBytes},
		written:       receipt{checkpoint: new(*saved.checkpoint)},
		rowBudget:     semaphore.NewWeighted(int64(f.config.InFlightBytes)),
		messageBudget: semaphore.NewWeighted(int64(f.config.InFlightBytes)),
	}
	p.omits = letters != nil || saved.checkpoint.Parked > 0 || saved.checkpoint.Seeks != nil
	p.growth.Store(firstGrowth)
	p.acks = newLedger(p.traits.WholeTransactions)
	p.committer = &committer{confirm: log.Confirm, writer: writer, letters: letters, traits: p.traits, acks: p.acks, saved: saved}
	if f.skipping != nil && !f.skipping.saved {
		p.committer.confirm = func(change.Position) {}
	}
	return p
}

func (p *pipeline) run(stop context.Context) error {
	from := change.Start{Position: p.committer.saved.checkpoint.resume().Position, Dictionary: p.committer.saved.layers.dictionary()}
	p.ctx, p.fail = context.WithCancelCause(p.writer.Life())
	defer p.fail(nil)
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
	for range p.feed.config.Encoders {
		workers.Go(p.encode)
	}
	workers.Go(func() { p.fail(p.deliver()) })
	if !p.traits.Transactional {
		workers.Go(func() { p.fail(p.committer.follow(p.ctx)) })
	}

	p.committer.confirm(from.Position)
	sourceErr := b.end(p.log.Stream(reading, from, b))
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

// batchLimit is the size of rows that should give BatchBytes of messages.
func (p *pipeline) batchLimit() int {
	return p.feed.config.BatchBytes * 16 / max(16, int(p.growth.Load()))
}

// weight lets a batch larger than the whole budget pass, alone.
func (p *pipeline) weight(size int) int64 { return int64(min(size, p.feed.config.InFlightBytes)) }

func (p *pipeline) submit(u *unit) error {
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
