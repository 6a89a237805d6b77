package verify

import (
	"slices"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform"
)

// Subject is a table to compare.
type Subject struct {
	transform.Outline
	// Where, if the sink can evaluate it, is an SQL condition that limits its own rows.
	Where string
	// IgnoresTruncates takes a topic as a consumer would that passes over truncates.
	IgnoresTruncates bool
}

// Table is a Subject in a Comparison.
type Table struct {
	Subject
	Tally
	// Uncompared names the columns that the sink is not meant to have right.
	Uncompared []string
	// Cascades says, once the sink is read, that a change to another table can change this one on both sides, unlogged.
	// A row that it has reached since its copy then seems to differ.
	Cascades bool

	id uint32
	// compared lists the columns that have cells.
	compared []int
	// alike is the last version that Fits.
	alike   *change.Table
	refusal atomic.Pointer[error]
	// messages is nil unless the sink has topics.
	messages *tableMessages
}

// Tally counts a table's rows.
type Tally struct {
	Rows      int64 `json:"rows"`
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
	// Doubtful counts those that are right as far as the sink shows them, which is not all.
	Doubtful int64 `json:"doubtful"`
}

// Differs reports whether any row is wrong.
func (t Tally) Differs() bool { return t.Missing+t.Extra+t.Different > 0 }

// Refuse takes the table out of the comparison, from any goroutine. The first cause stays.
func (t *Table) Refuse(cause error) { t.refusal.CompareAndSwap(nil, &cause) }

// Refusal returns why the table cannot be judged, or nil.
func (t *Table) Refusal() error {
	if cause := t.refusal.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Fits reports whether another version of the table has the same columns and key.
func (t *Table) Fits(version *change.Table) bool {
	if version != t.alike && version.SameShape(t.Table) {
		t.alike = version
	}
	return version == t.alike
}

// Keyless reports whether the table is compared as a multiset.
func (t *Table) Keyless() bool { return len(t.Table.Key) == 0 }

// shown is the number of columns that are the row's. Any others hold the true values of a key that is hidden.
func (t *Table) shown() int {
	if t.View == nil {
		return len(t.Table.Columns)
	}
	return len(t.View.Shown)
}

func (t *Table) hidesKey() bool {
	return slices.ContainsFunc(t.Table.Key, func(i int) bool { return i >= t.shown() })
}

// width is the number of cells.
func (t *Table) width() int {
	if t.Keyless() {
		return 0
	}
	return len(t.compared)
}

// isDefault reports whether the source's value is what a consumer gives a column that is added.
func (t *Table) isDefault(i int, c cell) bool {
	return c == null || t.messages != nil && t.messages.defaults[i] != nil && c == digest(t.messages.defaults[i])
}
