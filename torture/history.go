package main

import (
	"fmt"
	"sync"
)

// op is a kind of change, by the letter that Debezium has for it.
type op string

const (
	insert   op = "c"
	update   op = "u"
	remove   op = "d"
	truncate op = "t"
	copied   op = "r"
	// watermark is no change, and only events have it.
	watermark op = "watermark"
)

// step is what one statement did to one id. A change of key is two: a delete and an insert.
type step struct {
	table *table
	id    int64
	op    op
	stamp int64
	// version is the index of the table's layout at the time.
	version       int
	before, after row
	// kept are the columns that the statement did not set.
	kept []*column
	// due says that the feed had its starting position before the transaction began, and so must deliver this.
	due bool
}

func (s *step) String() string { return fmt.Sprint(s.op, s.stamp) }

// history is the oracle: what the writers have committed, by their own account. It owes nothing to Tailrace or to a log.
type history struct {
	mu     sync.Mutex
	tables []*table
	// ledger has a row for each writer, which the last statement of each of its transactions stamps.
	ledger                *table
	transactions, changes int
}

func (h *history) commit(steps []*step) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range steps {
		s.table.steps[s.id] = append(s.table.steps[s.id], s)
	}
	h.transactions++
	h.changes += len(steps)
}

func (h *history) all() []*table { return append([]*table{h.ledger}, h.tables...) }

// rowAfter returns the row that so many of an id's steps leave.
func rowAfter(steps []*step, count int) row {
	if count == 0 {
		return nil
	}
	return steps[count-1].after
}
