package snapshot

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/retry"
)

const (
	// firstRows is the size of a table's first chunk, before anything is known of its rows.
	firstRows = 1024
	// splitChunks is how many chunks a range that is split off should hold.
	splitChunks = 8
	// maxSetbacks is how often in a row a table's read may come to nothing.
	maxSetbacks = 50
)

// mostRows keeps a chunk to a tenth of a second's rows, where there is a limit.
func (c *Copier) mostRows() int {
	if c.config.RowsPerSecond == 0 {
		return math.MaxInt32
	}
	return max(1, c.config.RowsPerSecond/10)
}

// dispatch gives each idle reader a job. No more chunks wait in memory than there are readers.
func (c *Copier) dispatch() error {
	c.reached = c.caughtUp != "" && (c.reached || c.host.Reached(c.caughtUp))
	for c.reached && c.inUse < c.config.Readers && len(c.ready) <= c.config.Readers {
		t, s := c.freeRange()
		switch {
		case s != nil:
			c.start(t, s)
		case len(c.waiting) == 0:
			return nil
		default:
			if err := c.activate(c.waiting[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Copier) freeRange() (*task, *span) {
	for _, t := range c.active {
		if i := slices.IndexFunc(t.Ranges, func(s *span) bool { return !s.busy && !s.allRead }); i >= 0 {
			return t, t.Ranges[i]
		}
	}
	return nil, nil
}

// activate gives a waiting task its turn.
func (c *Copier) activate(t *task) error {
	if t.outbox && c.config.Outbox.Copy == Never {
		c.logger.Warn("the outbox's copy is given up", "table", t.Table, "rows", t.Rows)
		c.remove(t)
		return nil
	}
	described, err := c.source.Describe(c.ctx, t.Table)
	switch {
	case t.listener != nil && (errors.Is(err, change.ErrGone) || errors.Is(err, change.ErrLeftOut)):
		return c.fail(t, err)
	case errors.Is(err, change.ErrGone):
		c.logger.Warn("the table was dropped or renamed before its copy was whole", "table", t.Table, "rows", t.Rows)
		if !t.Repair || t.Rows > 0 {
			c.abandoned = append(c.abandoned, t.Table)
		}
		if t.Replace {
			c.uncleared[t.Table] = true
		}
		c.remove(t)
		return nil
	case errors.Is(err, change.ErrLeftOut):
		c.logger.Warn("the table is no longer selected, so its copy is given up", "table", t.Table, "rows", t.Rows)
		c.remove(t)
		return nil
	case errors.Is(err, change.ErrStale):
		return c.setBack(t, err)
	case err != nil:
		return c.fail(t, err)
	case t.outbox && described.Order == "":
		return keylessOutboxError(t)
	case t.outbox && described.Order != t.Order && t.Rows > 0 && c.config.Outbox.Copy != Always:
		return rekeyedOutboxError(t)
	case described.Order == "" && t.Where != "":
		c.logger.Warn("copying all of a table that has no key, since some of its rows could not replace others", "table", t.Table)
		t.Where, t.Replace = "", true
	}
	if described.Order != t.Order || described.Order == "" {
		// Rows that are out under another key would never be replaced.
		t.Replace = t.Replace || t.Rows > 0 && t.Where == "" || described.Order == "" && t.Touched
		t.Order, t.Ranges, t.Rows = described.Order, []*span{{}}, 0
	}
	described.Where = t.Where
	t.copy, t.rows, c.waiting, c.active = described, min(firstRows, c.mostRows()), c.waiting[1:], append(c.active, t)
	if t.listener != nil {
		t.listener.Begin(described)
	}
	if t.Replace && t.Order != "" {
		return c.emitTruncate(t)
	}
	return nil
}

func (c *Copier) start(t *task, s *span) {
	c.serial++
	j := &job{serial: c.serial, task: t, span: s, copy: t.copy, keys: s.unread(), rows: t.rows, emitted: make(chan struct{}, 1)}
	j.ctx, j.cancel = context.WithCancel(c.ctx)
	// Splitting costs the server a pass over the keys, so it is only for readers that no other table could use.
	j.split = s.UpTo != nil && !s.Short && len(c.tasks) < c.config.Readers
	if t.jobs, s.busy = append(t.jobs, j), true; t.Order == "" {
		t.holding = j
	}
	if c.inUse++; c.inUse > c.readers {
		c.hireReader()
	}
	c.jobs <- j
}

// collect takes in what the readers have done.
func (c *Copier) collect() error {
	for len(c.results) > 0 {
		k := <-c.results
		j := k.job
		if k.final {
			c.inUse--
		}
		switch {
		case j.ctx.Err() != nil:
			c.recycle(k)
		case errors.Is(k.err, change.ErrStale):
			c.recycle(k)
			if err := c.setBack(j.task, k.err); err != nil {
				return err
			}
		case k.err != nil:
			if err := c.fail(j.task, k.err); err != nil {
				return err
			}
		case j.split:
			j.task.divide(j, k.bound)
		default:
			c.accept(k)
		}
	}
	return nil
}

// divide splits a job's range at a key, if it has one.
func (t *task) divide(j *job, at change.Key) {
	s := j.span
	if s.busy, s.Short = false, true; at != nil {
		t.Ranges = append(t.Ranges, &span{KeyRange: change.KeyRange{After: at, UpTo: s.UpTo}})
		s.UpTo = at
	}
	t.endJob(j)
}

func (t *task) endJob(j *job) {
	j.end()
	t.jobs = slices.DeleteFunc(t.jobs, func(other *job) bool { return other == j })
}

// accept queues a chunk, and frees its range for the next read.
func (c *Copier) accept(k *chunk) {
	c.ready = append(c.ready, k)
	slices.SortStableFunc(c.ready, func(a, b *chunk) int { return a.job.serial - b.job.serial })
	if !k.final {
		return
	}
	t, s := k.job.task, k.job.span
	if s.busy, s.allRead = false, !k.more; k.more {
		s.next = k.pieces[len(k.pieces)-1].last
		t.rows = min(max(1, k.rows*c.config.ChunkBytes/k.size), 16*t.rows, c.mostRows())
	}
	// Rows past the greatest key of now come through the log, however fast they are added.
	if k.bound != nil {
		s.UpTo = k.bound
	}
}

// setBack makes a table be described again, once the log has shown what has become of it.
func (c *Copier) setBack(t *task, cause error) error {
	if t.setbacks++; t.setbacks > maxSetbacks {
		return c.fail(t, cause)
	}
	if c.caughtUp, c.reached = "", false; t.copy != nil {
		c.suspend(t)
	}
	retry.Pause(c.ctx, time.Duration(t.setbacks-1)*time.Millisecond) // the server needs a moment too
	c.source.Wake()
	return nil
}

// suspend puts an active task at the head of those that wait. Changes that it held back are dropped: its next read sees them.
func (c *Copier) suspend(t *task) {
	t.forgetReads()
	t.copy, c.waiting = nil, slices.Insert(c.waiting, 0, t)
	c.active = slices.DeleteFunc(c.active, func(other *task) bool { return other == t })
}
