package feed

import (
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
	"github.com/tailrace-cdc/tailrace/verify"
)

// turn is a table's part in a round, and the snapshot.Listener of its readings.
type turn struct {
	round *round
	*mend
	// table is nil until the source has described it, and failure is then the only refusal.
	table   *verify.Table
	failure error
	// again says that the outcome counts for nothing.
	again          bool
	keyless, paged bool
	// reading says that the Copier has the table, and noted that it has given rows.
	reading, noted bool
	// behind, for an audit, is why the sink may rightly differ.
	behind string

	removed, unnamed, sent int64
	named                  []NamedRow
	// stillWrong is what becomes of the mend's wrong.
	stillWrong rowSet
}

// lacksRows counts those that were deleted for extra, if a cascade may have given them their keys.
func (t *turn) lacksRows() bool {
	return !t.Sweep && t.table.Missing+t.table.Different+t.table.Doubtful > 0 || t.table.Cascades && t.removed > 0
}

func (t *turn) report(d *verify.Difference) error {
	r := t.round
	switch {
	case r.audit != nil:
		r.audit.name(t, d)
	case d.Kind != verify.Extra || t.keyless || !t.paged && !t.Sweep:
	case !r.comparison.Remove(d, &r.deletes, &r.batcher.unit.messages):
		t.unnamed++
	default:
		if t.removed++; r.deletes.Size()+r.batcher.unit.messages.Size() >= r.batcher.pipeline.batchLimit() {
			return r.sendDeletes()
		}
	}
	return nil
}

func (t *turn) refuse(cause error) {
	if t.table != nil {
		t.table.Refuse(cause)
	} else if t.failure == nil {
		t.failure = cause
	}
}

func (t *turn) refusal() error {
	if t.table != nil && t.failure == nil {
		return t.table.Refusal()
	}
	return t.failure
}

func (t *turn) unsettle() {
	t.again = true
	t.refuse(errUnsettled)
}

var errNothingToSweep = errors.New("a copy replaces all its rows, or its deletes are not sent")

func (t *turn) Begin(c *change.Copy) {
	if t.refusal() != nil {
		return
	}
	plan, err := t.round.batcher.transformer.Plan(c.Table)
	if err != nil {
		t.refuse(err)
		return
	}
	outline, err := plan.Outline()
	switch paged := c.Order != ""; {
	case t.table != nil && (paged != t.paged || !t.table.Fits(outline.Table)):
		t.unsettle()
	case t.table == nil:
		if t.keyless, t.paged, t.failure = len(outline.Table.Key) == 0, paged, err; err == nil {
			t.table = t.round.comparison.Add(verify.Subject{Outline: outline, Where: t.Where, IgnoresTruncates: t.Sweep})
		}
		if t.Sweep && (t.keyless || t.table != nil && t.table.KeepsDeleted) {
			t.failure = errNothingToSweep
		}
	}
}

func (t *turn) Take(batch *change.Batch) error {
	r, b := t.round, t.round.batcher
	if err := r.flush(); err != nil || len(batch.Rows) == 0 || t.refusal() != nil {
		return err
	}
	if slices.ContainsFunc(batch.Rows, func(row change.Row) bool { return row.Op == change.Truncate }) {
		if t.noted || t.paged || len(batch.Rows) > 1 {
			t.unsettle()
		}
		return nil
	}
	if err := b.transformCopied(batch); err != nil {
		return err
	}
	if t.noted = true; !r.judged {
		return r.comparison.Note(batch, func(row *change.Row) *verify.Table {
			if !t.table.Fits(row.Table) {
				t.unsettle()
			}
			return t.table
		})
	}
	if err := r.comparison.KeepSuspects(batch, t.table); err != nil || len(batch.Rows) == 0 {
		return err
	}
	for i := range batch.Rows {
		batch.Rows[i].Mark = 0
	}
	t.sent += int64(len(batch.Rows))
	return b.handOnCopied(batch, func() {})
}

func (t *turn) End(err error) {
	if t.reading = false; errors.Is(err, snapshot.ErrDisplaced) {
		t.unsettle()
	} else if err != nil {
		t.refuse(err)
	}
}
