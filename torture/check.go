package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// promise is what a feed owes its reader.
type promise struct {
	exactlyOnce bool
	// ordered says that each lane has its events in the log's order. Each key's always are.
	ordered bool
	// copies says that the tables had rows before the feed began.
	copies     bool
	watermarks bool
}

// checkEvents holds all that was delivered against all that was committed. It returns the number of repeats that it allowed.
func (h *history) checkEvents(events []*event, p promise) (repeats int, err error) {
	firsts, err := withoutRepeats(events, p)
	if err != nil {
		return 0, err
	}
	byTable := map[string][]*event{}
	for i, e := range firsts {
		if e.place = i; e.op != watermark {
			byTable[e.table] = append(byTable[e.table], e)
		}
	}
	for _, t := range h.all() {
		if err := t.checkEvents(byTable[t.name], p); err != nil {
			return 0, err
		}
		delete(byTable, t.name)
	}
	for name := range byTable {
		return 0, violatef(invented, "there is no table %q", name)
	}
	if p.ordered {
		err = checkOrder(firsts)
	}
	if err == nil && p.watermarks {
		err = checkWatermarks(firsts)
	}
	return len(events) - len(firsts), err
}

// withoutRepeats drops what a consumer would, by the events' ids.
func withoutRepeats(events []*event, p promise) (firsts []*event, _ error) {
	seen := map[string]*event{}
	for _, e := range events {
		switch first := seen[e.identity]; {
		case e.op == watermark || first == nil:
			seen[e.identity], firsts = e, append(firsts, e)
		case p.exactlyOnce:
			return nil, violatef(repeated, "the event %q came twice", e.identity)
		case first.op != e.op || first.table != e.table || first.id != e.id || first.after["stamp"] != e.after["stamp"]:
			return nil, violatef(lost, "%s of %s %d and %s of %s %d have one id, %q", first, first.table, first.id, e, e.table, e.id, e.identity)
		case e.lookedUp == nil && first.lookedUp == nil && (!maps.Equal(first.after, e.after) || !maps.Equal(first.before, e.before)):
			return nil, violatef(wrongValue, "the event %q differs when it comes again", e.identity)
		}
	}
	return firsts, nil
}

func (t *table) checkEvents(events []*event, p promise) error {
	var truncates []*event
	byID := map[int64][]*event{}
	for _, e := range events {
		switch {
		case e.op == truncate && t.absorbing:
			clear(byID)
		case e.op == truncate:
			truncates = append(truncates, e)
		case t.steps[e.id] == nil:
			return violatef(invented, "%s %d was never committed, and has the event %s", t.name, e.id, e)
		default:
			byID[e.id] = append(byID[e.id], e)
		}
	}
	for _, id := range t.ids() {
		own := slices.Concat(byID[id], truncates)
		slices.SortFunc(own, func(a, b *event) int { return cmp.Compare(a.place, b.place) })
		if err := t.checkKey(t.steps[id], own, p); err != nil {
			return fmt.Errorf("%w\n  %s %d had %.2000s\n  and got %.2000s", err, t.name, id, fmt.Sprint(t.steps[id]), fmt.Sprint(own))
		}
	}
	return nil
}

// checkKey looks for a step from which the events tell the rest of a key's history. Only a copy leaves any choice of
// that. If there is none, it reports the attempt that got furthest.
func (t *table) checkKey(steps []*step, events []*event, p promise) (failure error) {
	furthest := -1
	for start := 0; start <= len(steps); start++ {
		f := follower{table: t, steps: steps, done: start, promise: p}
		count, err := f.follow(events)
		if err == nil {
			return nil
		}
		if count > furthest {
			furthest, failure = count, err
		}
		if !t.absorbing && (!p.copies || start == len(steps) || steps[start].due) {
			break
		}
	}
	return failure
}

// follower walks a key's steps and events together.
type follower struct {
	promise
	table *table
	steps []*step
	// done counts the steps that are delivered, or came before the feed.
	done int
	// whole says that the reader has had an insert or a copy of the row, and hadCopy the latter.
	whole, hadCopy bool
}

// follow returns how many events fit.
func (f *follower) follow(events []*event) (int, error) {
	for i, e := range events {
		if err := f.take(e, events[i+1:]); err != nil {
			return i, err
		}
	}
	switch {
	case f.done < len(f.steps):
		return len(events), violatef(lost, "%s never came", f.steps[f.done])
	case rowAfter(f.steps, f.done) != nil && !f.whole:
		return len(events), violatef(lost, "the row was never copied")
	}
	return len(events), nil
}

func (f *follower) take(e *event, later []*event) error {
	present := rowAfter(f.steps, f.done)
	e.step = nil
	switch {
	case f.done < len(f.steps) && e.tells(f.steps[f.done]):
		e.step, f.whole = f.steps[f.done], f.whole || e.op == insert
		f.done++
		return e.checkImages()
	case e.op == truncate && present == nil:
		return nil
	case e.op == truncate && (f.done == len(f.steps) || !slices.ContainsFunc(f.steps[f.done:], e.tells)):
		return violatef(invented, "a truncate took the row, which no statement did")
	case f.mayBeCopy(e) && present != nil && e.after["stamp"] == present[stampColumn]:
		if f.hadCopy && (f.exactlyOnce && !f.table.recopied || f.table.key == "") {
			return violatef(repeated, "the row was copied twice")
		}
		f.whole, f.hadCopy = true, true
		return f.checkCopy(e, f.steps[f.done-1])
	}
	return f.explain(e, later)
}

// mayBeCopy allows for cockroach, in which a copied row looks like an insert.
func (f *follower) mayBeCopy(e *event) bool {
	return (f.copies || f.table.absorbing) && (e.op == copied || e.op == insert && e.spelling == byCockroach)
}

// explain says why an event does not fit.
func (f *follower) explain(e *event, later []*event) error {
	wrote := func(s *step) bool { return e.tells(s) || e.op == copied && s.after[stampColumn] == e.after["stamp"] }
	switch ahead := slices.ContainsFunc(f.steps[f.done:], wrote); {
	case ahead && slices.ContainsFunc(later, func(l *event) bool { return l.op != remove && l.tells(f.steps[f.done]) }):
		return violatef(outOfOrder, "%s came before %s", e, f.steps[f.done])
	case ahead:
		return violatef(lost, "%s is missing before %s", f.steps[f.done], e)
	case slices.ContainsFunc(f.steps[:f.done], wrote):
		return violatef(repeated, "%s came again, as %q", e, e.identity)
	}
	return violatef(invented, "%s was rolled back, or never written", e)
}

func (e *event) tells(s *step) bool {
	return e.op == s.op && (s.after == nil || e.after["stamp"] == strconv.FormatInt(s.stamp, 10))
}

func (e *event) checkImages() error {
	s := e.step
	t, columns := s.table, s.table.layouts[s.version]
	if s.op == truncate {
		return nil
	}
	// The step's old row is the new one of the step before, so an image that matches it continues the chain.
	if differs := e.before.differs(s.before, columns, e.spelling, func(field) bool { return t.partial }, nil); differs != "" {
		return violatef(brokenChain, "%s %s", e, differs)
	}
	unlogged := func(f field) bool { return t.partial && slices.Contains(s.kept, f.column) }
	if differs := e.after.differs(s.after, columns, e.spelling, unlogged, e.lookedUp); differs != "" {
		return violatef(wrongValue, "%s %s", e, differs)
	}
	return nil
}

// checkCopy takes the columns that the table had at any time since the row's last step.
func (f *follower) checkCopy(e *event, last *step) error {
	var differs string
	for _, columns := range f.table.layouts[last.version:] {
		if d := e.after.differs(last.after, columns, e.spelling, nil, nil); d == "" {
			return nil
		} else if differs == "" || slices.Equal(slices.Sorted(maps.Keys(e.after)), slices.Sorted(slices.Values(columns.names()))) {
			differs = d
		}
	}
	return violatef(wrongValue, "%s %s", e, differs)
}

// differs returns how the image is not the row, or "". If mayLack is nil it must have every column.
func (i image) differs(want row, columns layout, by spelling, mayLack func(field) bool, unchecked []string) string {
	if want == nil {
		if i != nil {
			return "has an image where there was no row"
		}
		return ""
	}
	found := 0
	for _, f := range columns {
		text, has := i[f.name]
		if !has {
			if mayLack == nil || !mayLack(f) {
				return "lacks " + f.name
			}
			continue
		}
		if found++; f.kind.read(text, by) != want.get(f.column) && !slices.Contains(unchecked, f.name) {
			return fmt.Sprintf("has %.80q in %s (%s), not %.80q", text, f.name, f.kind.declared[postgres], want.get(f.column))
		}
	}
	if found < len(i) {
		return fmt.Sprintf("has the columns %v, not %v", slices.Sorted(maps.Keys(i)), columns.names())
	}
	return ""
}

// checkOrder holds each lane to the order of each writer's statements. A table that absorbs changes also holds them back.
func checkOrder(events []*event) error {
	type sequence struct {
		lane   string
		writer int
	}
	last := map[sequence]*step{}
	for _, e := range events {
		if e.step == nil || e.op == truncate || e.step.table.absorbing {
			continue
		}
		of := sequence{e.lane, writerOf(e.id)}
		if earlier := last[of]; earlier != nil && earlier.stamp > e.step.stamp && e.step.due {
			return violatef(outOfOrder, "%s of %s %d came after %s of %s %d", e.step, e.table, e.id, earlier, earlier.table.name, earlier.id)
		}
		last[of] = e.step
	}
	return nil
}

// checkWatermarks wants no new change at or below one that its lane has had, and one after the last change.
func checkWatermarks(events []*event) error {
	marks, changes := map[string]string{}, map[string]string{}
	for _, e := range events {
		switch {
		case e.op == watermark:
			marks[e.lane] = max(marks[e.lane], e.clock)
		case e.clock <= marks[e.lane]:
			return violatef(brokenMark, "%s of %s %d is at %s, and came after the watermark %s", e, e.table, e.id, e.clock, marks[e.lane])
		default:
			changes[e.lane] = max(changes[e.lane], e.clock)
		}
	}
	for lane, clock := range changes {
		if marks[lane] < clock {
			return violatef(brokenMark, "none covers the change at %s in %q", clock, lane)
		}
	}
	return nil
}
