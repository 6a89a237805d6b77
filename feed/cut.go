package feed

import (
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// cut hands on the batch, if anything has happened since the last one.
func (b *batcher) cut() error {
	if b.moved {
		u := b.unit
		u.batch.Opens = b.handedOn == 0 && len(u.batch.Rows) > 0
		b.handedOn += len(u.batch.Rows)
		u.checkpoint, u.midTransaction, u.batch.Watermark = b.progress.checkpoint(), b.progress.open, b.progress.watermark()
		u.checkpoint.copyState = b.noteCopies()
		b.unit, b.limit = b.pipeline.spares.take(), b.pipeline.batchLimit()
		b.unit.batch.Claim(&u.batch)
		b.listed, b.moved, b.schemaChanges = false, false, 0
		b.Batch()
		if err := b.pipeline.submit(u); err != nil {
			return err
		}
	}
	b.applyStops()
	if !b.progress.open {
		b.table = nil
		b.progress.tallies.Age(time.Now())
	}
	return nil
}

func (b *batcher) applyStops() {
	if stops := b.pipeline.feed.stopped.Load(); stops != b.stops {
		for _, table := range *stops {
			b.progress.stop(table)
		}
		b.stops = stops
	}
}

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
