package snapshot

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// next returns the place of the oldest chunk that may be emitted, or -1. A table's last waits until it is known whether
// any row follows it, so that the last row of all can be marked.
func (c *Copier) next() int {
	if len(c.ready) == 0 {
		return -1
	}
	first := c.ready[0]
	switch {
	case !first.endsTable() || first.rows == 0 || len(c.tasks) == 1 || first.job.ctx.Err() != nil:
	case slices.ContainsFunc(c.ready[1:], func(k *chunk) bool { return k.rows > 0 }):
	case len(c.ready) > 1:
		return 1
	default:
		return -1
	}
	return 0
}

func (k *chunk) endsTable() bool { return k.final && !k.more && len(k.job.task.Ranges) == 1 }

// emitNext emits a chunk, if the log is past it, and reports whether anything was done.
func (c *Copier) emitNext() (bool, error) {
	i := c.next()
	if i < 0 {
		return false, nil
	}
	k := c.ready[i]
	j, t := k.job, k.job.task
	forgotten := j.ctx.Err() != nil
	if !forgotten && (!c.host.Reached(k.snapshot.Past) || t.until != "" && !c.host.Reached(t.until)) {
		return false, nil
	}
	c.ready, t.until = slices.Delete(c.ready, i, i+1), ""
	defer c.recycle(k)
	var err error
	switch {
	case forgotten:
	case t.holding == j:
		err = c.emitKeyless(t, k)
	default:
		err = c.emitKeyed(t, k)
	}
	if errors.Is(err, change.ErrStale) {
		err = c.setBack(t, err)
	}
	return true, err
}

func (c *Copier) emitKeyed(t *task, k *chunk) error {
	if c.restartsForMoves(t, k.job.copy.Table) {
		return nil
	}
	if err := k.merge(); err != nil {
		return err
	}
	t.given.dropFrom(k)
	s := k.job.span
	t.endJob(k.job)
	t.setbacks = 0
	return c.emitPieces(t, k, func(p piece, last bool) {
		if s.After = p.last; last && !k.more {
			t.Ranges = slices.DeleteFunc(t.Ranges, func(other *span) bool { return other == s })
		}
		if len(t.Ranges) == 0 {
			c.finish(t)
		}
	})
}

var errUntied = fmt.Errorf("%w: it has no key and is being written to, and this server cannot tell which of those writes a read has seen: "+
	"give it a primary key, pause its writers until its copy has begun, or leave it out with --tables", change.ErrStale)

func (c *Copier) emitKeyless(t *task, k *chunk) error {
	j := k.job
	if !j.tied {
		err := j.journal.visit(func(_ *change.Batch, txn change.Txn, _ change.Row) error {
			if _, known := k.snapshot.Sees(&txn); !known {
				return errUntied
			}
			return nil
		})
		if j.tied = err == nil; j.tied && t.Replace {
			err = c.emitTruncate(t)
		}
		if err != nil {
			return err
		}
	}
	// A row that is read again has a new id, so the next run must know that it may have to take these back.
	if !t.Touched && (k.rows > 0 || !j.journal.empty()) {
		if err := c.host.SaveFirst(func() { t.Touched = true; c.save(t) }); err != nil {
			return err
		}
	}
	if err := c.emitPieces(t, k, func(piece, bool) { t.Touched = true }); err != nil {
		return err
	}
	if !k.final {
		<-j.emitted
		return nil
	}
	if err := c.release(t, k.snapshot.Sees); err != nil {
		return err
	}
	return c.emit(t, new(change.Batch), func() { c.finish(t) })
}

// release emits the changes that were held back, but for those that the copy has seen.
func (c *Copier) release(t *task, sees func(*change.Txn) (seen, known bool)) error {
	if t.holding.journal.empty() {
		return nil
	}
	out := new(change.Batch)
	emit := func() error { return c.emit(t, out, func() { t.Touched = true; c.save(t) }) }
	err := t.holding.journal.each(func() *change.Batch { return out }, func(_ *change.Batch, txn change.Txn, row change.Row) error {
		if seen, _ := sees(&txn); !seen {
			if n := len(out.Txns); n == 0 || out.Txns[n-1].Order != txn.Order {
				out.Txns = append(out.Txns, txn)
			}
			row.Txn = uint32(len(out.Txns) - 1)
			out.Rows = append(out.Rows, row)
		}
		if out.Size() >= c.host.BatchLimit() {
			return emit()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return emit()
}

// emitPieces emits a chunk's batches, each with what advance makes of the task, so that no row is ever emitted twice.
func (c *Copier) emitPieces(t *task, k *chunk, advance func(p piece, last bool)) error {
	if len(k.pieces) == 0 {
		k.pieces = []piece{{batch: c.newBatch()}}
	}
	if c.config.AnnounceEmpty && t.listener == nil && k.endsTable() && t.Rows == 0 && !slices.ContainsFunc(k.pieces, func(p piece) bool { return len(p.batch.Rows) > 0 }) {
		created := change.Row{Table: k.job.copy.Table, Op: change.DDL, Schema: &change.SchemaChange{Kind: change.CreateTable}}
		if err := c.emit(t, c.Stamp(&change.Batch{Rows: []change.Row{created}}), func() {}); err != nil {
			return err
		}
	}
	for _, p := range slices.Backward(k.pieces) {
		if n := len(p.batch.Rows); k.endsTable() && n > 0 {
			if p.batch.Rows[n-1].Mark = change.LastOfTable; len(c.tasks) == 1 {
				p.batch.Rows[n-1].Mark = change.LastOfCopy
			}
			break
		}
	}
	for i, p := range k.pieces {
		rows := int64(len(p.batch.Rows))
		if rows > 0 && t.Rows == 0 && p.batch.Rows[0].Mark == 0 {
			if p.batch.Rows[0].Mark = change.FirstOfTable; c.rows == 0 {
				p.batch.Rows[0].Mark = change.FirstOfCopy
			}
		}
		err := c.emit(t, c.Stamp(p.batch), func() {
			t.Rows, c.rows = t.Rows+rows, c.rows+rows
			if advance(p, i == len(k.pieces)-1); c.tasks[t.Table] == t {
				c.save(t)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Stamp makes a batch a transaction at the cursor. Its id is never used again: rows that are read again may differ.
func (c *Copier) Stamp(b *change.Batch) *change.Batch {
	if len(b.Rows) == 0 {
		return b
	}
	txn, offset := c.source.Here()
	txn.ID, txn.CommitTime, txn.Copied = b.Add([]byte("copy-"+rand.Text()[:16])), time.Now().UnixMicro(), true
	b.Txns = append(b.Txns, txn)
	for i := range b.Rows {
		b.Rows[i].Offset, b.Rows[i].Ordinal = offset, uint64(i+1)
	}
	return b
}

func (c *Copier) emitTruncate(t *task) error {
	b := &change.Batch{Rows: []change.Row{{Table: t.copy.Table, Op: change.Truncate}}}
	return c.emit(t, c.Stamp(b), func() {
		t.Replace = false
		c.save(t)
	})
}

func (c *Copier) finish(t *task) {
	if t.listener != nil {
		c.EndSurvey(t.Table, nil)
		return
	}
	c.remove(t)
	c.logger.Debug("copied", "table", t.Table, "rows", t.Rows)
	c.tables++
}
