package feed

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/beat"
)

const (
	// idlePause spaces the commits that only move the position.
	idlePause = time.Second
	// busyPause spaces the commits of a transactional sink under a flood, since each one empties the pipeline.
	busyPause = 500 * time.Millisecond
	// floodRate, in bytes a second, is where saving commits starts to matter more than latency.
	floodRate = 32 << 20
)

// committers stretch idlePause, since a busy server moves the position of every feed that reads it.
var committers beat.Crowd

// committer saves checkpoints, always in this order: durable in the sink, checkpoint saved, source confirmed.
type committer struct {
	confirm func(change.Position)
	letters *letterBox
	writer  change.Writer
	traits  change.Traits
	acks    *ledger

	mu    sync.Mutex // held during a commit
	saved stored
	last  time.Time

	// For a transactional sink, which is committed by the goroutine that writes to it.
	timer          <-chan time.Time
	uncommitted    bool
	written        int
	midTransaction bool
}

// follow commits the unbroken run of acks now and then, beside the writes.
func (c *committer) follow(ctx context.Context) error {
	pause := max(c.traits.CommitPause, time.Millisecond)
	ticker := time.NewTicker(pause)
	defer ticker.Stop()
	for waiting := false; ; {
		due := ticker.C
		if c.acks.awaitRun(ctx) {
			ticker.Reset(pause)
		} else if waiting { // for idlePause, as all the feeds of a busy server may be, so they wake together
			due = beat.Next(pause)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-due:
		}
		if due != ticker.C {
			ticker.Reset(pause)
		}
		before := c.lastCommit()
		if err := c.commit(ctx, false); err != nil {
			return err
		}
		waiting = c.lastCommit().Equal(before)
	}
}

func (c *committer) lastCommit() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

// wrote notes a batch. A transactional sink commits it at once if the last commit is long enough ago, so that a
// quiet feed waits for nothing.
func (c *committer) wrote(ctx context.Context, size int, midTransaction bool) error {
	if !c.traits.Transactional {
		return nil
	}
	c.uncommitted, c.written, c.midTransaction = true, c.written+size, midTransaction
	return c.commitWhenDue(ctx)
}

// due fires when commitWhenDue should be called although nothing was written.
func (c *committer) due() <-chan time.Time { return c.timer }

func (c *committer) commitWhenDue(ctx context.Context) error {
	c.timer = nil
	if !c.uncommitted || c.midTransaction && c.traits.WholeTransactions {
		return nil
	}
	since, pause := time.Since(c.last), c.traits.CommitPause
	recheck := pause // a flood may end
	switch {
	case c.written == 0:
		pause = max(pause, committers.Stretch(idlePause))
		recheck = pause
	case float64(c.written) > floodRate*max(since, pause).Seconds():
		pause = max(pause, busyPause)
	}
	if since < pause {
		c.timer = time.After(max(min(pause-since, recheck), time.Millisecond))
		return nil
	}
	c.uncommitted, c.written = false, 0
	return c.commitAll(ctx)
}

// commitAll waits for the acks of all that was written, and commits.
func (c *committer) commitAll(ctx context.Context) error {
	if err := c.acks.settle(ctx); err != nil {
		return err
	}
	return c.commit(ctx, true)
}

// commitEarlier commits all but the batch that is being written, even if that leaves a transaction half done.
func (c *committer) commitEarlier(ctx context.Context) error {
	if err := c.acks.settleAllBut(ctx, 1); err != nil {
		return err
	}
	c.acks.allowPartial()
	return c.commit(ctx, true)
}

func (c *committer) commit(ctx context.Context, evenIfEmpty bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	run, ok := c.acks.take(evenIfEmpty || time.Since(c.last) >= committers.Stretch(idlePause))
	if !ok {
		return nil
	}
	if run.parked > 0 {
		if err := c.letters.commit(ctx); err != nil {
			return err
		}
	}
	run.checkpoint.incidents = c.saved.checkpoint.incidents
	run.checkpoint.Parked += run.parked
	next, entries := c.saved.next(run.checkpoint, run.dictionary)
	if run.empty && bytes.Equal(entries[0].Value, c.saved.checkpoint.entry().Value) {
		return nil
	}
	if err := c.writer.Commit(ctx, run.mark, entries); err != nil {
		return err
	}
	c.saved, c.last = next, time.Now()
	c.confirm(next.checkpoint.resume().Position)
	return nil
}
