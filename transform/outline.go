package transform

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// Outline is what a plan lets a sink hold of its table.
type Outline struct {
	// Table and View are as its rows have them.
	Table *change.Table
	View  *change.View
	// Stale lists the columns whose changes are not always sent.
	Stale []int
	// KeepsDeleted says that no deletes are sent.
	KeepsDeleted bool
	// Moves says that an update may change its row's key.
	Moves bool
}

// Outline fails for a table of which a sink is not meant to hold the rows.
func (p *Plan) Outline() (Outline, error) {
	dropped := p.skipped | p.ignored
	o := Outline{Table: cmp.Or(p.table, p.keyed), View: p.view, KeepsDeleted: dropped.has(change.Delete), Moves: p.splitting == nil}
	switch {
	case p.outbox:
		return o, errors.New("it is an outbox, whose rows are events")
	case dropped.has(change.Insert), dropped.has(change.Update):
		return o, errors.New("a filter drops its inserts or its updates")
	}
	for i := range o.Table.Columns {
		from := i
		if p.steps != nil {
			from = p.steps[i].from
		}
		if slices.ContainsFunc(p.loud, func(loud []int) bool { return !slices.Contains(loud, from) }) {
			o.Stale = append(o.Stale, i)
		}
	}
	return o, nil
}
