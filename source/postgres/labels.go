package postgres

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tailrace-cdc/tailrace/change"
)

// labelSet is the labels that a column's schema allows. The log does not describe a table again when an enum changes,
// so each value is checked against them.
type labelSet struct {
	sorted []string
	// array is the column, if it is an array of the enum.
	array  *change.Column
	buffer []byte
}

// newLabelSet returns nil for a column that holds no enum.
func newLabelSet(column *change.Column) *labelSet {
	enum := enumOf(column)
	if enum.Type != change.Enum {
		return nil
	}
	s := &labelSet{sorted: slices.Sorted(slices.Values(enum.Labels))}
	if enum != column {
		s.array = column
	}
	return s
}

// enumOf returns the part of a column that may have labels.
func enumOf(column *change.Column) *change.Column { return cmp.Or(column.Element, column) }

// stranger returns the first label in a value that the set lacks, if there is one.
func (s *labelSet) stranger(value []byte) (label []byte, found bool) {
	if s.array == nil {
		return value, !s.has(value)
	}
	for r := s.array.ReadArray(value); ; {
		switch token, element := r.Next(); token {
		case change.ArrayEnd, change.ArrayMalformed:
			return nil, false
		case change.ArrayElement:
			if label := change.Unescape(&s.buffer, element); !s.has(label) {
				return label, true
			}
		}
	}
}

func (s *labelSet) has(label []byte) bool {
	i := sort.Search(len(s.sorted), func(i int) bool { return s.sorted[i] >= string(label) })
	return i < len(s.sorted) && s.sorted[i] == string(label)
}

// cover reports whether the set, which may be nil, allows a value.
func (s *labelSet) cover(value []byte) bool {
	if s == nil {
		return true
	}
	_, found := s.stranger(value)
	return !found
}

// allow starts a version of the table in which a column has the catalogue's labels, and any in the value that have
// been renamed since.
func (p *tablePlan) allow(f *field, now change.Column, value []byte) {
	column := p.revise(f)
	if column.Element != nil {
		column.Element = new(*column.Element)
	}
	enum := enumOf(column)
	// Two labels that were both renamed must not displace each other, and start a version at every row.
	if current := newLabelSet(&now); current != nil && current.cover(value) {
		enum.Labels = enumOf(&now).Labels
	}
	for p.description = nil; ; {
		f.labels = newLabelSet(column)
		label, found := f.labels.stranger(value)
		if !found {
			return
		}
		enum.Labels = append(slices.Clone(enum.Labels), string(label))
	}
}

func (p *tablePlan) hasLabels() bool {
	return slices.ContainsFunc(p.fields, func(f field) bool { return f.labels != nil })
}
