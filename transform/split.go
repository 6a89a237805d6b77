package transform

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// Split says which updates become a delete and an insert.
type Split uint8

// The choices.
const (
	// SplitKey splits those that change the key that messages have, as Debezium and CockroachDB do.
	SplitKey Split = iota
	// SplitUnique also splits those that change any unique key, as TiCDC does.
	SplitUnique
	SplitNone
)

// operations is a set of them.
type operations uint8

func operationsOf(list ...change.Op) (set operations) {
	for _, op := range list {
		set |= 1 << op
	}
	return set
}

func (set operations) has(op change.Op) bool { return set&(1<<op) != 0 }

// planSplit lists the columns whose change splits an update.
func (p *Plan) planSplit() {
	switch p.transformer.config.Split {
	case SplitKey:
		p.splitting = p.keyed.Key
	case SplitUnique:
		p.splitting = p.keyColumns()
	}
}

// keyColumns lists the columns of every key.
func (p *Plan) keyColumns() []int {
	columns := slices.Concat(p.keyed.Key, p.source.Key, slices.Concat(p.source.UniqueKeys...))
	slices.Sort(columns)
	return slices.Compact(columns)
}

// sift appends what is left of a row to rows: itself, nothing, or the halves of an update.
func (p *Plan) sift(b *change.Batch, row *change.Row, rows []change.Row) (_ []change.Row, err error) {
	passes := true
	switch {
	case p.ignored.has(row.Op):
		return rows, nil
	case row.Op == change.Update:
		return p.siftUpdate(b, row, rows)
	case p.skipped.has(row.Op):
		return rows, nil
	case row.Op == change.Delete:
		passes, err = p.passes(b, b.Image(row.Before), "old")
	case row.Op != change.Truncate:
		passes, err = p.passes(b, b.Image(row.After), "new")
	}
	if passes {
		rows = append(rows, *row)
	}
	return rows, err
}

func (p *Plan) siftUpdate(b *change.Batch, row *change.Row, rows []change.Row) ([]change.Row, error) {
	// Debezium skips the halves by their own letters for PostgreSQL, and as the update that they came from for MySQL.
	split, postgres := b.Changed(row, p.splitting), p.transformer.postgres
	if p.skipped.has(change.Update) && (!split || !postgres) {
		return rows, nil
	}
	was, is, err := p.passesBoth(b, row)
	stays, dropped := was && is, p.ignored|p.skipped
	switch {
	case err != nil, stays && !split && p.isQuiet(b, row):
		return rows, err
	case stays && !split:
		return append(rows, *row), nil
	case stays && !postgres:
		dropped = p.ignored
	}
	// A half never shows the key of a row that the filter keeps out.
	moved := stays && b.Changed(row, p.keyed.Key)
	return appendHalves(rows, row, was && !dropped.has(change.Delete), is && !dropped.has(change.Insert), moved), nil
}

// appendHalves appends the delete of an update's old row and the insert of its new one, or one of them.
func appendHalves(rows []change.Row, update *change.Row, deletes, inserts, moved bool) []change.Row {
	from, to := *update, *update
	from.Op, from.After = change.Delete, change.Image{}
	from.Unchecked = from.Unchecked || update.Table.Cascades != nil // the source still has the row, and its children
	to.Op, to.Before, to.Paired = change.Insert, change.Image{}, deletes
	if moved {
		from.OtherKey, to.OtherKey = update.After, update.Before
	}
	if deletes {
		rows = append(rows, from)
	}
	if inserts {
		rows = append(rows, to)
	}
	return rows
}
