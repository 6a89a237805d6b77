package postgres

import (
	"slices"
	"sort"

	"github.com/tailrace-cdc/tailrace/change"
)

// labelSet is the labels that a column's schema allows. The log does not describe a table again when an enum changes,
// so each value is checked against them.
type labelSet struct {
	sorted []string
}

// newLabelSet returns nil for a column that holds no enum.
func newLabelSet(column *change.Column) *labelSet {
	if column.Type != change.Enum {
		return nil
	}
	return &labelSet{sorted: slices.Sorted(slices.Values(column.Labels))}
}

func (s *labelSet) cover(value []byte) bool {
	i := sort.Search(len(s.sorted), func(i int) bool { return s.sorted[i] >= string(value) })
	return i < len(s.sorted) && s.sorted[i] == string(value)
}

// allow starts a version of the table in which a column has the catalogue's labels, and any in the value that have
// been renamed since.
func (p *tablePlan) allow(f *field, now change.Column, value []byte) {
	column := p.revise(f)
	if newLabelSet(&now) != nil && slices.Contains(now.Labels, string(value)) {
		column.Labels = now.Labels
	} else {
		column.Labels = append(slices.Clone(column.Labels), string(value))
	}
	f.labels, p.description = newLabelSet(column), nil
}

func (p *tablePlan) hasLabels() bool {
	return slices.ContainsFunc(p.fields, func(f field) bool { return f.labels != nil })
}
