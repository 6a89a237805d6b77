package postgres

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// numberedColumn is one of a relation message's, with its number in the catalogue, or 0 if that is not known.
type numberedColumn struct {
	Name   string `json:"name"`
	Number int16  `json:"n,omitempty"`
}

func (d *description) numbered() (columns []numberedColumn) {
	for _, c := range d.columns {
		if slices.Contains(d.Logged, c.Name) {
			columns = append(columns, numberedColumn{c.Name, c.Number})
		}
	}
	return columns
}

func (d *description) columnNumbered(number int16) *catalogColumn {
	if i := slices.IndexFunc(d.columns, func(c catalogColumn) bool { return c.Number == number }); i >= 0 {
		return &d.columns[i]
	}
	return nil
}

// number finds out which columns a message has, given the last message's and a catalogue that may be much later. The log has
// only their names, but in the order of their numbers: so a column that the catalogue still has is in its place under any name,
// and new ones come last. It reports false where dropped columns leave that in doubt.
func (d *description) number(message []loggedColumn, last []numberedColumn) (columns []numberedColumn, sure bool) {
	now, sure := d.numbered(), true
	named := func(list []numberedColumn, name string) int {
		return slices.IndexFunc(list, func(c numberedColumn) bool { return c.Name == name })
	}
	if slices.EqualFunc(message, now, func(a loggedColumn, b numberedColumn) bool { return a.name == b.Name }) {
		// A column that has been dropped and added again looks the same before and after.
		return now, !slices.ContainsFunc(last, func(was numberedColumn) bool {
			return d.columnNumbered(was.Number) == nil && (was.Number == 0) != (named(now, was.Name) >= 0)
		})
	}
	var highest int16
	dropped := false
	for _, was := range last {
		if highest = max(highest, was.Number); len(columns) == len(message) {
			continue
		}
		name, is := message[len(columns)].name, d.columnNumbered(was.Number)
		switch {
		case is == nil && name != was.Name:
			dropped, sure = true, sure && was.Number != 0
			continue
		case is != nil && dropped && name != was.Name && name != is.Name:
			sure = false
		}
		columns = append(columns, numberedColumn{name, was.Number})
	}
	for gapless := true; len(columns) < len(message); {
		next := numberedColumn{Name: message[len(columns)].name}
		for highest++; gapless && d.columnNumbered(highest) != nil && !slices.Contains(d.Logged, d.columnNumbered(highest).Name); {
			highest++
		}
		// What seems to follow a dropped column may be that one, renamed before it was dropped. Only its name can tell.
		if is := d.columnNumbered(highest); is == nil || dropped && is.Name != next.Name {
			gapless = false
		}
		if gapless {
			next.Number = highest
		} else if i := named(now, next.Name); i >= 0 && !slices.ContainsFunc(columns, func(c numberedColumn) bool { return c.Number >= now[i].Number }) {
			next.Number = now[i].Number
		}
		columns = append(columns, next)
	}
	return columns, sure
}

// identifyColumns gives a plan's columns their numbers and fillers, and has the table copied where a sink that alters its own
// tables could not tell from those what has become of the rows.
func (p *planner) identifyColumns(plan *tablePlan, last []numberedColumn) ([]numberedColumn, error) {
	now := plan.description
	columns, sure := now.number(plan.message.columns, last)
	for i, f := range plan.fields {
		c, is := &plan.table.Columns[f.place], now.columnNumbered(columns[i].Number)
		if c.Number, c.Filler = columns[i].Number, nil; is == nil {
			continue
		}
		if typeOf(*is) == f.columnType {
			c.Filler = is.Filler
		}
		// Rewriting a table stores its fillers in the rows, and removes them from the catalogue.
		isNew := last != nil && !slices.ContainsFunc(last, func(was numberedColumn) bool { return was.Number == c.Number })
		if isNew && c.Filler == nil && (is.Filler != nil || is.Generated || now.rewritten && (is.Default != nil || is.NotNull)) {
			sure = false
		}
	}
	r := p.listing.byOID[plan.message.oid]
	if sure || r == nil {
		return columns, nil
	}
	v := p.newReview()
	v.report(r, change.Restated, false, "its columns have changed in a way that the catalogue no longer shows")
	return columns, v.conclude()
}
