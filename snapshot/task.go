package snapshot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	entryPrefix  = "copy "
	entryVersion = 1
)

func entryKey(table change.TableName) string {
	return entryPrefix + table.Quoted()
}

// WithoutTasks leaves the source's own entries of a feed's state.
func WithoutTasks(state change.Dictionary) change.Dictionary {
	maps.DeleteFunc(state, func(key string, _ []byte) bool { return strings.HasPrefix(key, entryPrefix) })
	return state
}

// Copies reports whether a feed's state has a copy of a table under way.
func Copies(state change.Dictionary, table change.TableName) bool {
	return state[entryKey(table)] != nil
}

// CopiesWhole reports whether a feed's state has a copy of all of a table under way.
func CopiesWhole(state change.Dictionary, table change.TableName) bool {
	var t saved
	return json.Unmarshal(state[entryKey(table)], &t) == nil && t.Where == ""
}

// saved is what a later run needs in order to go on with a table.
type saved struct {
	Version int              `json:"version"`
	Table   change.TableName `json:"table"`
	Where   string           `json:"where,omitempty"`
	// Replace says that a truncate event is still to come first.
	Replace bool `json:"replace,omitempty"`
	// Touched says that some of its events are out. A table without a key must then begin with a truncate.
	Touched bool `json:"touched,omitempty"`
	Repair  bool `json:"repair,omitempty"`
	// Ranges holds the keys that are not delivered, in the order named Order.
	Ranges []*span `json:"ranges"`
	Order  string  `json:"order,omitempty"`
	Rows   int64   `json:"rows,omitempty"`
	// Unfilled has the columns, with their types, that a lookup has not found for a row that changed its key.
	Unfilled []string `json:"unfilled,omitempty"`
	// Given counts the entries that hold an outbox's given.
	Given int `json:"given,omitempty"`
}

// span is a range of keys that one reader at a time works through.
type span struct {
	change.KeyRange
	// Short says that it is not worth splitting.
	Short bool `json:"short,omitempty"`

	// next is the last key that has been read, if it is ahead of the last that has been emitted.
	next          change.Key
	busy, allRead bool
}

func (s *span) unread() change.KeyRange {
	if s.next == nil {
		return s.KeyRange
	}
	return change.KeyRange{After: s.next, UpTo: s.UpTo}
}

// task is one table's copy.
type task struct {
	saved
	// copy is nil while the task waits its turn.
	copy *change.Copy
	// rows is the number to ask for in the next chunk.
	rows int
	// jobs holds the reads whose rows are not yet emitted.
	jobs []*job
	// holding is the read of a table without a key, whose changes are held back.
	holding *job
	// until is a position that the log must reach before any more is emitted.
	until change.Position
	// setbacks counts the reads in a row that came to nothing.
	setbacks int
	outbox   bool
	given    given
	// listener is nil unless the task is a survey.
	listener Listener
}

// forgetReads goes back to what has been emitted.
func (t *task) forgetReads() {
	for _, j := range t.jobs {
		j.end()
	}
	t.jobs, t.holding = nil, nil
	for _, s := range t.Ranges {
		s.next, s.busy, s.allRead = nil, false, false
	}
}

func (c *Copier) save(t *task) {
	if t.listener != nil {
		return
	}
	t.Version = entryVersion
	data, _ := json.Marshal(t.saved) // strings and numbers cannot fail
	c.host.Save(entryKey(t.Table), data)
}

func (c *Copier) load(state change.Dictionary) error {
	for _, key := range slices.Sorted(maps.Keys(state)) {
		if !strings.HasPrefix(key, entryPrefix) || strings.HasPrefix(key, givenPrefix) {
			continue
		}
		t := new(task)
		if json.Unmarshal(state[key], &t.saved) != nil || t.Version != entryVersion {
			return fmt.Errorf("the state of a table's copy is not in format version %d: run the Tailrace that wrote it, or a newer one", entryVersion)
		}
		delete(state, key)
		c.tasks[t.Table], c.waiting = t, append(c.waiting, t)
		c.loadGiven(t, state)
	}
	slices.SortStableFunc(c.waiting, func(a, b *task) int { return cmp.Compare(b.Rows, a.Rows) })
	return nil
}
