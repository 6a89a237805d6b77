package feed

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// commitGrace is how long after its commit time a transaction is waited for to reach the log.
const commitGrace = time.Second

func (f *Feed) findLast(ctx context.Context, log change.Log) (err error) {
	text := f.config.Until.Position
	if seeker, can := log.(change.Seeker); text != "" && !can {
		return change.Configf("this source has no positions: give --until a time")
	} else if text != "" {
		f.last, err = seeker.PositionOf(ctx, text)
	}
	return err
}

func (b *batcher) caughtUp() bool {
	f := b.pipeline.feed
	if f.skipping != nil {
		return f.skipping.isDone(b.progress, f.goal.end)
	}
	// Behind a stopped table no copy goes on.
	return f.last != "" && b.progress.cursor.Reached(f.last) ||
		f.goal.end != "" && (!b.copying() || b.progress.rewind != nil) && b.progress.cursor.Reached(f.goal.end)
}

func (b *batcher) isPastUntil(txn *change.Txn) bool {
	until := b.config.Until.Time
	return !until.IsZero() && txn.CommitTime >= until.UnixMicro()
}

// awaitUntil ends the run of a source that is idle at the time: once that has passed, the log's end is the goal.
func (b *batcher) awaitUntil() (err error) {
	f := b.pipeline.feed
	if f.config.Until.Time.IsZero() || f.goal.end != "" {
		return nil
	}
	if wait := time.Until(f.config.Until.Time) + commitGrace; wait > 0 {
		if b.source != nil && b.untilAlarm == nil {
			b.untilAlarm = time.AfterFunc(wait, b.source.Wake)
		}
		return nil
	}
	if f.goal.end, err = b.pipeline.log.End(b.reading); err != nil || !b.caughtUp() {
		return err
	}
	return b.arrive()
}

// arrive ends a run that has caught up, with a last watermark. Only one that was to catch up with the present moves the clock.
func (b *batcher) arrive() error {
	if b.pipeline.feed.skipping != nil {
		return errCaughtUp
	}
	if b.copying() && b.progress.rewind == nil && !b.config.UntilCaughtUp {
		return errors.New("the log has reached --until, and the copy is not whole: run again with a later one, or begin with another --start than snapshot")
	}
	if b.watermarks.interval == 0 || !b.settled() {
		return errCaughtUp
	}
	b.watermarks.listed = time.Time{}
	return cmp.Or(b.publishWatermark(b.pipeline.feed.goal.time.UnixMicro()), errCaughtUp)
}

// exhaust takes the end of a log that does not grow.
func (b *batcher) exhaust() error {
	f := b.pipeline.feed
	if f.goal.time = (time.Time{}); f.config.Until != (change.Waypoint{}) {
		f.config.Logger.Warn("the log ends before --until")
	}
	return b.arrive()
}
