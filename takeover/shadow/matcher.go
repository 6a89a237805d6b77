package shadow

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"time"
)

// budget bounds the bytes of each side's unmatched messages.
const budget = 32 << 20

// index lists unsettled messages by what they are matched by, the oldest first.
type index[K comparable] map[K][]*message

func (x index[K]) add(key K, m *message) { x[key] = append(x[key], m) }

func (x index[K]) remove(key K, m *message) {
	list := x[key]
	if i := slices.Index(list, m); i == 0 {
		list = list[1:]
	} else {
		list = slices.Delete(list, i, i+1)
	}
	if x[key] = list; len(list) == 0 {
		delete(x, key)
	}
}

func (x index[K]) first(key K) *message {
	if list := x[key]; len(list) > 0 {
		return list[0]
	}
	return nil
}

type rowKey struct{ topic, key string }

type changeKey struct {
	change string
	rowKey
}

func (m *message) row() rowKey { return rowKey{m.topic, string(m.key)} }

// side holds one producer's messages that have yet to meet the other's.
type side struct {
	// waiting is in the order of arrival, and may still have some that are settled.
	waiting     []*message
	byContent   index[uint64]
	byRowChange index[changeKey]
	byChange    index[string]
	byRow       index[rowKey]
	byBounds    index[string]
	bytes       int
	// held counts them for each of Debezium's partitions.
	held map[place]int
	// last has each partition's latest, with only what a tombstone needs of it.
	last  map[place]message
	heard time.Time
	// paired is the greatest order of one that has met its match, and passed what that was at least a patience ago.
	paired, passed, passing int64
}

type place struct {
	topic     string
	partition int32
}

func newSide(now time.Time) *side {
	return &side{
		byContent: index[uint64]{}, byRowChange: index[changeKey]{}, byChange: index[string]{}, byRow: index[rowKey]{}, byBounds: index[string]{},
		held: map[place]int{}, last: map[place]message{}, heard: now,
	}
}

// follow makes a tombstone part of the change of the delete before it. By itself it is like every other of its key.
func (s *side) follow(m *message) {
	at := place{m.topic, m.partition}
	if last := s.last[at]; m.value == nil && last.deletes && bytes.Equal(last.key, m.key) {
		m.change, m.committed = last.change+"tombstone", last.committed
		m.content ^= maphash.String(seed, m.change)
	}
	s.last[at] = message{key: m.key, change: m.change, committed: m.committed, deletes: m.deletes}
}

func (s *side) hold(m *message) {
	s.waiting, s.bytes = append(s.waiting, m), s.bytes+m.size()
	s.held[place{m.topic, m.partition}]++
	s.byContent.add(m.content, m)
	if s.byRow.add(m.row(), m); m.change != "" {
		s.byRowChange.add(changeKey{m.change, m.row()}, m)
		s.byChange.add(m.change, m)
	}
	if m.bounds != "" {
		for _, other := range s.byBounds[m.bounds] { // only the end says that a transaction is empty
			m.empty = m.empty || other.empty
			other.empty = m.empty
		}
		s.byBounds.add(m.bounds, m)
	}
}

func (s *side) release(m *message) {
	s.bytes -= m.size()
	s.held[place{m.topic, m.partition}]--
	s.byContent.remove(m.content, m)
	if s.byRow.remove(m.row(), m); m.change != "" {
		s.byRowChange.remove(changeKey{m.change, m.row()}, m)
		s.byChange.remove(m.change, m)
	}
	if m.bounds != "" {
		s.byBounds.remove(m.bounds, m)
	}
	m.settled = true
}

func (s *side) full() bool { return s.bytes > budget }

// Summary counts what a rehearsal has found.
type Summary struct {
	// Same counts the messages that both sides have alike, and Repeated those that Debezium has sent more than once.
	Same     int64 `json:"same"`
	Repeated int64 `json:"repeated"`
	// Differences counts by kind, leaving out those that Known counts by name.
	Differences map[Kind]int64   `json:"differences"`
	Known       map[string]int64 `json:"known"`
	// Unjudged counts Tailrace's messages that were still waiting for Debezium's at an interruption.
	Unjudged int `json:"unjudged"`
}

// matcher pairs the two sides' messages. They may come in any order, and Debezium's begin earlier and end later.
//
// Two that are alike, or are of one change to one key, pair at once. One that is left is judged once the other side has
// been past it, or silent, for a patience.
type matcher struct {
	patience time.Duration
	postgres bool
	report   func(Difference)
	// partitions has each topic's count.
	partitions map[string]int

	ours, theirs *side
	// firstOurs is the order of Tailrace's earliest that has been paired, and first that of its match. A later one may be
	// paired with its like from before Tailrace's start, and so says nothing of where that is.
	firstOurs, first int64
	// A change that was committed between these times, in milliseconds, is one that Tailrace has read.
	since, until int64
	// began is the commit time of Tailrace's first change.
	began  int64
	turned time.Time
	// sent has the contents of Debezium's latest paired messages, in two generations.
	sent, sentEarlier map[uint64]struct{}
	summary           Summary
}

// skew is how far the database's clock may be from ours.
const skew = 5 * time.Second

func newMatcher(now time.Time, patience time.Duration, postgres bool, report func(Difference)) *matcher {
	return &matcher{
		patience: patience, postgres: postgres, report: report, partitions: map[string]int{},
		ours: newSide(now), theirs: newSide(now), firstOurs: math.MaxInt64, first: math.MaxInt64,
		since: now.Add(skew).UnixMilli(), until: math.MaxInt64, turned: now,
		sent: map[uint64]struct{}{}, summary: Summary{Differences: map[Kind]int64{}, Known: map[string]int64{}},
	}
}

func (x *matcher) add(to *side, m *message) {
	other := x.theirs
	if to.heard = m.arrived; to == x.theirs {
		other = x.ours
	}
	to.follow(m)
	match := other.byContent.first(m.content)
	if match == nil && m.change != "" {
		match = other.byRowChange.first(changeKey{m.change, m.row()})
	}
	switch {
	case m.leftOut:
	case match != nil && to == x.ours:
		other.release(match)
		x.pair(m, match)
	case match != nil:
		other.release(match)
		x.pair(match, m)
	case to == x.ours || m.order >= x.first || x.first == math.MaxInt64 || x.isInside(m):
		to.hold(m)
	}
}

func (x *matcher) pair(ours, theirs *message) {
	const generation = 1 << 18
	x.ours.paired, x.theirs.paired = max(x.ours.paired, ours.order), max(x.theirs.paired, theirs.order)
	if ours.order < x.firstOurs {
		x.firstOurs, x.first = ours.order, theirs.order
	}
	if len(x.sent) == generation {
		x.sent, x.sentEarlier = map[uint64]struct{}{}, x.sent
	}
	x.sent[theirs.content] = struct{}{}
	found := compare(ours, theirs, x.partitions[theirs.topic], x.postgres)
	if found == nil {
		x.summary.Same++
	}
	for _, d := range found {
		x.note(d)
	}
	ours.key, ours.value, ours.headers, theirs.key, theirs.value, theirs.headers = nil, nil, nil, nil, nil, nil
}

func (x *matcher) note(d Difference) {
	if d.Known != "" {
		x.summary.Known[d.Known]++
	} else {
		x.summary.Differences[d.Kind]++
	}
	x.report(d)
}

// timeOf is when the change of one of Debezium's was committed or, if it does not say, when it was sent. Tailrace begins at the
// connector's offset, so it has read whatever the connector sends later.
func timeOf(m *message) int64 { return cmp.Or(m.committed, m.order) }

func (x *matcher) isInside(m *message) bool { return timeOf(m) > x.since && timeOf(m) < x.until }

func (x *matcher) isRepeat(m *message) bool {
	_, lately := x.sent[m.content]
	_, earlier := x.sentEarlier[m.content]
	return lately || earlier
}

// judge settles those that have waited long enough.
func (x *matcher) judge(now time.Time) {
	if now.Sub(x.turned) >= x.patience {
		x.turned = now
		for _, s := range [...]*side{x.ours, x.theirs} {
			s.passed, s.passing = s.passing, s.paired
		}
	}
	overdue := func(s, other *side, m *message) bool {
		return m.order < s.passed || now.Sub(m.arrived) >= x.patience && now.Sub(other.heard) >= x.patience
	}
	x.sweep(x.ours, func(m *message) {
		if overdue(x.ours, x.theirs, m) {
			x.judgeOurs(m)
		}
	})
	x.sweep(x.theirs, func(m *message) {
		// With no room, what came before Tailrace's start must go, or else the rest could never be read.
		awaited := x.ours.byRow.first(m.row()) != nil && m.change == "" || x.ours.byChange.first(m.change) != nil
		if x.theirs.full() && x.isBefore(m) || overdue(x.theirs, x.ours, m) && !awaited {
			x.judgeTheirs(m)
		}
	})
}

// isBefore reports whether one of Debezium's is known to be older than all of Tailrace's.
func (x *matcher) isBefore(m *message) bool {
	if x.first != math.MaxInt64 {
		return m.order < x.first
	}
	return timeOf(m) < x.began
}

func (x *matcher) sweep(s *side, visit func(*message)) {
	for _, m := range s.waiting {
		if !m.settled {
			visit(m)
		}
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(m *message) bool { return m.settled })
}

// judgeOurs looks for one that has the change under another key or, where messages do not name theirs, that has the key.
func (x *matcher) judgeOurs(m *message) {
	x.ours.release(m)
	candidates := x.theirs.byChange[m.change]
	if m.change == "" {
		candidates = x.theirs.byRow[m.row()]
	}
	i := slices.IndexFunc(candidates, func(c *message) bool {
		return c.change == m.change && !x.isRepeat(c) && (m.change != "" || c.order >= x.first || x.first == math.MaxInt64)
	})
	if i < 0 {
		x.note(alone(m, false, x.postgres))
		return
	}
	match := candidates[i]
	x.theirs.release(match)
	x.pair(m, match)
}

func (x *matcher) judgeTheirs(m *message) {
	switch x.theirs.release(m); {
	case x.isRepeat(m):
		x.summary.Repeated++
	case m.order > x.first && (x.until == math.MaxInt64 || m.order < x.theirs.paired) || x.isInside(m):
		x.note(alone(m, true, x.postgres))
	}
}

// end says that Tailrace has read all that was committed before a time, and will read no more.
func (x *matcher) end(at time.Time) { x.until = at.Add(-skew).UnixMilli() }

// finish judges all that are left of Debezium's.
func (x *matcher) finish() {
	x.sweep(x.theirs, x.judgeTheirs)
}
