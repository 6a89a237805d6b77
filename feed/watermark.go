package feed

import (
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// listingAge is how long a watermark may miss the topic of a new table that has had no row.
const listingAge = 5 * time.Second

// reading is where the log ended at some time. Past that position, the commit clock may move to that time.
type reading struct {
	end  change.Position
	time time.Time
}

// watermarks is the batcher's schedule for them.
type watermarks struct {
	interval time.Duration
	due      time.Time
	// alarm wakes an idle source when one is due.
	alarm *time.Timer
	// awaited is the reading that the cursor has yet to reach, if there is one.
	awaited   reading
	published int64

	tables []change.TableName
	listed time.Time
}

// stepWatermarks publishes one at each interval. The clock moves to the present only once the log is known to hold
// nothing earlier, so a feed that is behind keeps its source's commit times, and a replay meets no new tick.
func (b *batcher) stepWatermarks() (err error) {
	w, now := &b.watermarks, time.Now()
	due := !now.Before(w.due)
	if due {
		if err := b.listForWatermarks(); err != nil { // a stop at a schema change may need it before any is published
			return err
		}
		w.due = now.Add(w.interval)
		if w.alarm != nil {
			w.alarm.Reset(w.interval)
		} else if b.source != nil {
			w.alarm = time.AfterFunc(w.interval, b.source.Wake)
		}
		if w.awaited.end == "" {
			due, w.awaited.time = false, now
			if w.awaited.end, err = b.pipeline.log.End(b.reading); err != nil {
				return err
			}
		}
	}
	if reached := w.awaited; reached.end != "" && b.progress.cursor.Reached(reached.end) {
		w.awaited = reading{}
		return b.publishWatermark(reached.time.UnixMicro())
	} else if due {
		return b.publishWatermark(0)
	}
	return nil
}

// publishWatermark first moves the clock up to a time, in a batch of its own, which is saved before the watermark is seen.
func (b *batcher) publishWatermark(atLeast int64) error {
	w, p := &b.watermarks, b.progress
	if max(p.clock, atLeast) <= w.published {
		return nil
	}
	if err := b.listForWatermarks(); err != nil {
		return err
	}
	if err := b.cut(); err != nil {
		return err
	}
	p.clock, b.unit.ticked, b.moved = max(p.clock, atLeast), true, true
	if err := b.cut(); err != nil {
		return err
	}
	w.published, b.unit.batch.PublishWatermark, b.unit.batch.Tables, b.moved = p.clock, true, w.tables, true
	return b.cut()
}

func (b *batcher) listForWatermarks() (err error) {
	if b.source != nil && time.Since(b.watermarks.listed) > listingAge {
		b.watermarks.tables, err = b.source.Tables(b.reading)
		b.watermarks.listed = time.Now()
	}
	return err
}

// awaitTick is for a sink that shows messages before they are committed. A replay gives a change the same clock
// only from a checkpoint that has every tick before it, and a watermark holds only if no replay begins below it.
func (p *pipeline) awaitTick(next *unit) error {
	_, showsClock := p.feed.config.Format.(change.WatermarkFormat)
	switch {
	case !showsClock || p.traits.Transactional:
	case next.ticked:
		p.unsavedTick = true
	case p.unsavedTick && len(next.messages.List) > 0:
		p.unsavedTick = false
		return p.committer.commitAll(p.ctx)
	}
	return nil
}
