package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
)

// sample is a small history, and the events that tell it rightly:
//
//	id 1: c1 u3 u4    id 2: c2 d5    id 3: c6
type sample struct {
	history
	table  *table
	events []*event
}

func newSample() *sample {
	s := &sample{table: newTable("t", "id")}
	note := s.table.newField(varchar)
	s.table.layouts[0] = append(s.table.layouts[0], note)
	s.ledger, s.tables = newTable("ledger", "id"), []*table{s.table}
	for i, change := range []struct {
		op op
		id int64
	}{{insert, 1}, {insert, 2}, {update, 1}, {update, 1}, {remove, 2}, {insert, 3}} {
		earlier, stamp := s.table.steps[change.id], strconv.Itoa(i+1)
		next := &step{table: s.table, id: change.id, op: change.op, stamp: int64(i + 1), before: rowAfter(earlier, len(earlier)), due: true}
		if change.op != remove {
			next.after = row{idColumn: fmt.Sprint(change.id), stampColumn: stamp, tagColumn: tagOf(change.id), note.column: "note " + stamp}
		}
		s.commit([]*step{next})
		s.events = append(s.events, &event{
			op: next.op, table: "t", id: next.id, identity: stamp, clock: stamp, spelling: byJSON, before: s.image(next.before), after: s.image(next.after),
		})
	}
	return s
}

func (s *sample) image(r row) image {
	if r == nil {
		return nil
	}
	i := image{}
	for _, f := range s.table.layout() {
		i[f.name] = r.get(f.column)
	}
	return i
}

// deliver replaces the events by those at some indexes.
func (s *sample) deliver(indexes ...int) {
	all := s.events
	s.events = nil
	for _, i := range indexes {
		s.events = append(s.events, new(*all[i]))
	}
}

// beginAfter has the feed begin after so many statements, with a copy.
func (s *sample) beginAfter(stamp int64) {
	for _, steps := range s.table.steps {
		for _, step := range steps {
			step.due = step.stamp > stamp
		}
	}
}

// addCopy appends the copy of the row that an event has left, and returns its index.
func (s *sample) addCopy(of int) int {
	e := s.events[of]
	s.events = append(s.events, &event{op: copied, table: "t", id: e.id, identity: fmt.Sprint("copy ", len(s.events)), spelling: byJSON, after: maps.Clone(e.after)})
	return len(s.events) - 1
}

func (s *sample) mark(before int, clock string) {
	s.events = slices.Insert(s.events, before, &event{op: watermark, clock: clock})
}

func (s *sample) truncate() {
	for _, id := range []int64{1, 3} {
		steps := s.table.steps[id]
		s.commit([]*step{{table: s.table, id: id, op: truncate, stamp: 7, before: rowAfter(steps, len(steps)), due: true}})
	}
}

func expectBreach(t *testing.T, err error, want breach) {
	t.Helper()
	if v, _ := errors.AsType[*violation](err); (err == nil) != (want == "") || err != nil && (v == nil || v.breach != want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestTheCheckOfEventsNamesEachBreachAndAllowsTheRest(t *testing.T) {
	once, atLeastOnce := promise{exactlyOnce: true, ordered: true}, promise{ordered: true}
	copying, marked := promise{exactlyOnce: true, copies: true}, promise{exactlyOnce: true, watermarks: true}
	truncation := func() *event { return &event{op: truncate, table: "t", identity: "t"} }
	for name, c := range map[string]struct {
		promise
		spoil func(*sample)
		want  breach
	}{
		"all is well":          {once, func(*sample) {}, ""},
		"nothing came":         {once, func(s *sample) { s.deliver() }, lost},
		"a first change lost":  {once, func(s *sample) { s.deliver(1, 2, 3, 4, 5) }, lost},
		"a middle change lost": {once, func(s *sample) { s.deliver(0, 1, 3, 4, 5) }, lost},
		"a delete lost":        {once, func(s *sample) { s.deliver(0, 1, 2, 3, 5) }, lost},
		"a whole key lost":     {once, func(s *sample) { s.deliver(0, 2, 3, 5) }, lost},

		"a replay, exactly once":  {once, func(s *sample) { s.deliver(0, 1, 2, 1, 2, 3, 4, 5) }, repeated},
		"a replay, at least once": {atLeastOnce, func(s *sample) { s.deliver(0, 1, 2, 1, 2, 3, 4, 5) }, ""},
		"a replay under a new id": {atLeastOnce, func(s *sample) { s.deliver(0, 1, 2, 2, 3, 4, 5); s.events[3].identity = "new" }, repeated},
		"two changes with one id": {atLeastOnce, func(s *sample) { s.events[3].identity = s.events[2].identity }, lost},

		"a key out of order":           {promise{}, func(s *sample) { s.deliver(0, 1, 3, 2, 4, 5) }, outOfOrder},
		"keys out of order":            {once, func(s *sample) { s.deliver(1, 0, 2, 3, 4, 5) }, outOfOrder},
		"keys in any order, as may be": {promise{}, func(s *sample) { s.deliver(1, 0, 2, 3, 4, 5) }, ""},

		"a rolled-back update": {once, func(s *sample) { s.events[3].after["stamp"] = "99" }, invented},
		"a rolled-back row":    {once, func(s *sample) { s.events[5].id = 99 }, invented},
		"an unknown table":     {once, func(s *sample) { s.events = append(s.events, &event{op: insert, table: "other"}) }, invented},

		"a wrong value":      {once, func(s *sample) { s.events[2].after["c1"] = null }, wrongValue},
		"a missing column":   {once, func(s *sample) { delete(s.events[2].after, "c1") }, wrongValue},
		"an extra column":    {once, func(s *sample) { s.events[2].after["c2"] = "" }, wrongValue},
		"a stale old row":    {once, func(s *sample) { s.events[3].before = s.events[0].after }, brokenChain},
		"no old row":         {once, func(s *sample) { s.events[3].before = nil }, brokenChain},
		"no old row logged":  {once, func(s *sample) { s.events[3].before, s.table.partial = nil, true }, ""},
		"a set column lacks": {once, func(s *sample) { delete(s.events[2].after, "c1"); s.table.partial = true }, wrongValue},

		"a truncate":             {once, func(s *sample) { s.truncate(); s.events = append(s.events, truncation()) }, ""},
		"a truncate lost":        {once, (*sample).truncate, lost},
		"a truncate from no one": {once, func(s *sample) { s.events = append(s.events, truncation()) }, invented},

		"a copy between changes":   {copying, func(s *sample) { s.beginAfter(2); s.deliver(2, s.addCopy(2), 3, 4, 5) }, ""},
		"a copy that steps back":   {copying, func(s *sample) { s.beginAfter(2); s.deliver(2, s.addCopy(0), 3, 4, 5) }, repeated},
		"a copy that hides a step": {copying, func(s *sample) { s.beginAfter(2); s.deliver(s.addCopy(2), 3, 4, 5) }, lost},
		"a row never copied":       {copying, func(s *sample) { s.beginAfter(2); s.deliver(2, 3, 4, 5) }, lost},
		"a row copied twice":       {copying, func(s *sample) { s.beginAfter(4); s.deliver(s.addCopy(3), s.addCopy(3), 4, 5) }, repeated},

		"watermarks":           {marked, func(s *sample) { s.mark(6, "6"); s.mark(2, "2") }, ""},
		"a watermark too soon": {marked, func(s *sample) { s.mark(6, "6"); s.mark(2, "3") }, brokenMark},
		"no last watermark":    {marked, func(s *sample) { s.mark(2, "2") }, brokenMark},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSample()
			c.spoil(s)
			_, err := s.checkEvents(s.events, c.promise)
			expectBreach(t, err, c.want)
		})
	}
}

func TestTheCheckOfATablesRowsNamesEachBreach(t *testing.T) {
	one, three := []string{"1", "4", tagOf(1), "note 4"}, []string{"3", "6", tagOf(3), "note 6"}
	for want, rows := range map[breach][][]string{
		"":         {three, one},
		lost:       {one},
		repeated:   {one, three, three},
		invented:   {one, three, {"2", "2", tagOf(2), "note 2"}},
		wrongValue: {three, {"1", "3", tagOf(1), "note 3"}},
	} {
		expectBreach(t, newSample().table.checkRows(rows, byPostgres), want)
	}
}

func TestAGlimpseMustHaveTheTransactionsThatItsLedgerCounts(t *testing.T) {
	s := newSample()
	at := func(stamp int64, stamps map[int64]int64) glimpse {
		return glimpse{s.ledger: {0: stamp}, s.table: stamps}
	}
	early, late := at(3, map[int64]int64{1: 3, 2: 2}), at(6, map[int64]int64{1: 4, 3: 6})
	expectBreach(t, s.checkGlimpses([]glimpse{early, early, late}), "")
	expectBreach(t, s.checkGlimpses([]glimpse{late, early}), repeated)
	expectBreach(t, s.checkGlimpses([]glimpse{at(3, map[int64]int64{1: 4, 2: 2})}), tornCommit)
	expectBreach(t, s.checkGlimpses([]glimpse{at(3, map[int64]int64{1: 3})}), tornCommit)
}
