package feed

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/beat"
)

// GaugePause is the time between two measures of a running feed's log.
const GaugePause = 10 * time.Second

// Observer follows a running feed. Its methods are called from several goroutines, and must not block or keep a batch.
type Observer interface {
	// Attached says that a connection has begun to stream. What an earlier one has not saved is read again.
	Attached(change.Server)
	// Read shows each batch in log order, after its filters and masks.
	Read(*change.Batch)
	// Acknowledged shows a batch that the sink has taken.
	Acknowledged(*change.Batch, *change.Messages)
	// Saved describes the state as it was found, and then after each commit. Only what a checkpoint holds is set. Each
	// transaction whose Clock is at most clock is delivered.
	Saved(status Status, clock int64)
	// Gauged gives a measure of the log after the saved position, if the source can take one while it streams.
	Gauged(change.Backlog)
}

// attaching is a batcher that tells its observer when the stream begins.
type attaching struct{ *batcher }

func (a attaching) Attach(cursor change.Cursor) error {
	err := a.batcher.Attach(cursor)
	if err == nil {
		a.pipeline.observer.Attached(a.pipeline.log.Server())
	}
	return err
}

// confirm passes on the checkpoint that has just been saved.
func (p *pipeline) confirm(at change.Position) {
	if skipping := p.feed.skipping; (skipping == nil || skipping.saved) && !p.isShared() {
		p.log.Confirm(at)
	}
	if p.observer != nil {
		var status Status
		status.describe(seen{change.Look{Saved: time.Now()}, p.committer.saved})
		p.confirmed.Store(&at)
		p.observer.Saved(status, p.committer.saved.checkpoint.Clock)
	}
}

// tend does an observed feed's work that is due now and then, until ctx ends.
func (p *pipeline) tend(ctx context.Context) {
	gauger, measures := p.log.(change.Gauger)
	for next := time.After(time.Second); ; next = beat.Next(GaugePause) {
		select {
		case <-ctx.Done():
			return
		case <-next:
		}
		p.spares.trim()
		if !measures {
			continue
		}
		// The stream reports a connection that is lost.
		if backlog, err := gauger.Gauge(ctx, *p.confirmed.Load()); err == nil {
			p.observer.Gauged(backlog)
		}
	}
}
