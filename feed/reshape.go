package feed

import (
	"context"

	"github.com/tailrace-cdc/tailrace/change"
)

// cutBefore makes a row that has yet to be admitted the first of a batch.
func (b *batcher) cutBefore(row *change.Row) error {
	if len(b.unit.batch.Rows) == 0 {
		return nil
	}
	var aside change.Batch
	moveRow(&aside, &b.unit.batch, row)
	b.dropRow()
	if err := b.cut(); err != nil {
		return err
	}
	moveRow(b.Batch(), &aside, row)
	return nil
}

func moveRow(to, from *change.Batch, row *change.Row) {
	for _, image := range [...]*change.Image{&row.Before, &row.After, &row.OtherKey} {
		values := from.Image(*image)
		if values == nil {
			continue
		}
		var moved []change.Value
		*image, moved = to.NewImage(len(values))
		for i, v := range values {
			if moved[i] = v; v.Kind == change.Span {
				moved[i] = to.Add(from.Bytes(v))
				moved[i].LookedUp = v.LookedUp
			}
		}
	}
}

// commitEarlier commits all but the batch that is being written, even if that leaves a transaction half done.
func (c *committer) commitEarlier(ctx context.Context) error {
	if err := c.acks.settleAllBut(ctx, 1); err != nil {
		return err
	}
	c.acks.mu.Lock()
	c.acks.run.midTransaction = false
	c.acks.mu.Unlock()
	return c.commit(ctx, true)
}

// hasAllRows reports whether every row of every table has been delivered by then.
func (c *checkpoint) hasAllRows() bool { return c.Whole && !c.Unlisted && c.Copying == nil }
