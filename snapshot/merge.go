package snapshot

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

func appendKey(dst []byte, table *change.Table, b *change.Batch, image change.Image) []byte {
	values := b.Image(image)
	for _, i := range table.Key {
		dst = appendValue(dst, b, values[i])
	}
	return dst
}

// chunkRow is where one of a chunk's rows is.
type chunkRow struct {
	batch *change.Batch
	row   *change.Row
}

// merge brings a chunk's rows up to the log's place. The snapshot may have seen some of the changes, which does no
// harm: all later ones follow. A row that the log has made, moved or removed is taken out, since the log says all of it.
func (k *chunk) merge() error {
	table := k.job.copy.Table
	if k.job.journal.empty() {
		return nil
	}
	if slices.ContainsFunc(k.job.journal.tables, func(logged *change.Table) bool { return !logged.SameShape(table) }) {
		return fmt.Errorf("%w: its logged rows have other columns than the catalogue", change.ErrStale)
	}
	var key []byte
	rows := make(map[string]chunkRow, k.rows)
	for _, p := range k.pieces {
		for i := range p.batch.Rows {
			key = appendKey(key[:0], table, p.batch, p.batch.Rows[i].After)
			rows[string(key)] = chunkRow{p.batch, &p.batch.Rows[i]}
		}
	}
	find := func(b *change.Batch, image change.Image) (chunkRow, bool) {
		if b.Image(image) == nil {
			return chunkRow{}, false
		}
		key = appendKey(key[:0], table, b, image)
		r, found := rows[string(key)]
		return r, found
	}
	err := k.job.journal.visit(func(b *change.Batch, _ change.Txn, logged change.Row) error {
		switch {
		case logged.Op == change.Truncate:
			for _, r := range rows {
				r.row.Op = 0
			}
			clear(rows)
		case logged.Op == change.Update && !b.KeyChanged(&logged):
			if r, found := find(b, logged.After); found {
				r.overlay(b, b.Image(logged.After))
			}
		default:
			for _, image := range [...]change.Image{logged.Before, logged.After} {
				if r, found := find(b, image); found {
					r.row.Op = 0
				}
			}
		}
		return nil
	})
	for _, p := range k.pieces {
		p.batch.Rows = slices.DeleteFunc(p.batch.Rows, func(r change.Row) bool { return r.Op == 0 })
	}
	return err
}

func (r chunkRow) overlay(from *change.Batch, image []change.Value) {
	values := r.batch.Image(r.row.After)
	for i, v := range image {
		switch {
		case v.Kind == change.NotLogged:
			if r.row.Table.Columns[i].Virtual { // what the read made of it may be out of date
				values[i] = v
			}
		case v.Kind != change.Span:
			values[i] = v
		case values[i].Kind != change.Span || string(r.batch.Bytes(values[i])) != string(from.Bytes(v)):
			values[i] = r.batch.Add(from.Bytes(v))
		}
	}
}
