package server

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
)

const (
	samplePause = 2 * time.Second
	samplesKept = 300
	// namesKept bounds the topics and copied tables that are listed, since an outbox's rows can name any topic.
	namesKept = 10_000
)

// meter is a feed's Observer. It works out lag and health from what passes, and so asks the source to decode nothing.
type meter struct {
	tail    tail
	schemas *schemas

	mu  sync.Mutex
	now Status
	// A feed is stuck once it has had work and no progress for stuckAfter, and for its sink's commitPause.
	stuckAfter, commitPause time.Duration
	progressed              time.Time

	at change.Position
	// pending has the batches of logged changes that are read and not yet saved, oldest first.
	pending []pendingBatch
	// level is the latest time up to which all changes are known to be delivered.
	level time.Time
	// gauged is when the log was last measured, and behind how many measures in a row have found some after one position.
	gauged time.Time
	behind int

	sampled time.Time
	before  Totals
	history []timedSample
	topics  map[string]bool
	copies  map[string]*tableCopy
}

type pendingBatch struct {
	// first and last are commit times, and clock is that of its last transaction.
	first, last, clock int64
}

type timedSample struct {
	Time time.Time `json:"time"`
	Sample
}

type tableCopy struct {
	Table    string `json:"table"`
	Rows     int64  `json:"rows"`
	Estimate int64  `json:"estimate,omitempty"`
	Done     bool   `json:"done"`
}

func newMeter(name, worker string, stuckAfter time.Duration, schemas *schemas) *meter {
	now := time.Now()
	return &meter{
		now: Status{Name: name, Worker: worker, State: Starting, Since: now}, stuckAfter: stuckAfter, schemas: schemas,
		progressed: now, sampled: now, topics: map[string]bool{}, copies: map[string]*tableCopy{},
	}
}

func (m *meter) become(state State) {
	if m.now.State != state {
		m.now.State, m.now.Since = state, time.Now()
	}
}

// enter begins a state in which no connection is open.
func (m *meter) enter(state State, revision int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.become(state)
	m.now.Revision, m.now.Problem, m.now.RetryAt, m.progressed, m.gauged = revision, nil, time.Time{}, time.Now(), time.Time{}
	if len(m.pending) > 0 {
		m.level, m.pending = time.UnixMicro(m.pending[0].first), nil
	}
}

func (m *meter) prepare(commitPause time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.commitPause = commitPause
}

// disturbed notes an error that has ended a connection.
func (m *meter) disturbed(problem *change.Finding) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.Totals.Errors++
	if m.now.Problem = problem; m.now.State == Running {
		m.become(Reconnecting)
	}
}

func (m *meter) fail(retryAt time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.become(Failed)
	m.now.RetryAt = retryAt
}

func (m *meter) Attached(server change.Server) {
	m.tail.attach(server)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.become(Running)
	m.now.Problem, m.now.RetryAt = nil, time.Time{}
}

func (m *meter) Read(b *change.Batch) {
	if len(b.Txns) == 0 {
		return
	}
	m.schemas.note(b)
	m.tail.offer(b)
	first, last := &b.Txns[0], &b.Txns[len(b.Txns)-1]
	if first.Copied {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.pending) == 0 {
		m.progressed = time.Now()
	} else if last.Clock <= m.pending[len(m.pending)-1].clock {
		return // more of one transaction, or a replay after a lost connection
	}
	m.pending = append(m.pending, pendingBatch{first.CommitTime, last.CommitTime, last.Clock})
}

func (m *meter) Acknowledged(b *change.Batch, messages *change.Messages) {
	if len(b.Rows)+len(messages.List) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	totals := &m.now.Totals
	totals.Changes += int64(len(b.Rows))
	totals.Messages += int64(len(messages.List))
	if len(messages.List) == 0 {
		totals.Bytes += int64(len(b.Data))
	}
	totals.Bytes += int64(len(messages.Keys) + len(messages.Values))
	var topic string
	for i := range messages.List {
		if next := messages.List[i].Topic; next != topic {
			if topic = next; !m.topics[topic] && len(m.topics) < namesKept {
				m.topics[topic] = true
			}
		}
	}
	if len(b.Rows) == 0 { // a heartbeat is no progress
		return
	}
	m.progressed = time.Now()
	if last := &b.Rows[len(b.Rows)-1]; last.Op == change.Read {
		totals.Copied += int64(len(b.Rows))
		c := m.copyOf(last.Table.String())
		if c.Done {
			c.Rows = 0
		}
		c.Rows += int64(len(b.Rows))
		c.Done = last.Mark == change.LastOfTable || last.Mark == change.LastOfCopy
	}
}

func (m *meter) copyOf(table string) *tableCopy {
	c := m.copies[table]
	if c == nil {
		if c = (&tableCopy{Table: table}); len(m.copies) < namesKept {
			m.copies[table] = c
		}
	}
	return c
}

func (m *meter) Saved(saved feed.Status, clock int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.now.Copying == nil && saved.Copying != nil || saved.Position != m.at {
		m.progressed = saved.Saved
	}
	m.note(saved)
	for len(m.pending) > 0 && m.pending[0].clock <= clock {
		m.level, m.pending = time.UnixMicro(m.pending[0].last), m.pending[1:]
	}
}

// found takes the checkpoint of a feed that is not running.
func (m *meter) found(saved feed.Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.now.State != Running && m.now.State != Reconnecting {
		m.note(saved)
	}
}

func (m *meter) note(saved feed.Status) {
	if saved.Position != m.at {
		m.at, m.level, m.behind = saved.Position, saved.Saved, 0
	}
	if m.at == "" {
		m.now.LagBytes, m.now.RetainedBytes = nil, nil
	}
	wasCopying := m.now.Copying != nil
	m.now.Position, m.now.Saved, m.now.Copying, m.now.DeadLetters = m.at.Brief(), saved.Saved, saved.Copying, saved.Parked
	if saved.Copying != nil {
		for _, t := range saved.Copying.Active {
			c := m.copyOf(t.Table)
			c.Rows, c.Estimate = max(c.Rows, t.Rows), t.Estimate
		}
	} else if wasCopying {
		for _, c := range m.copies {
			c.Done = true
		}
	}
}

func (m *meter) Gauged(backlog change.Backlog) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gauged, m.now.LagBytes, m.now.RetainedBytes = time.Now(), &backlog.Behind, &backlog.Retained
	if m.behind++; backlog.Behind == 0 {
		m.behind, m.level = 0, m.gauged
	}
}

// gaugeIsDue reports whether the feed has failed to measure its own log.
func (m *meter) gaugeIsDue(now time.Time) (State, change.Position, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.now.State, m.at, now.Sub(m.gauged) > feed.GaugePause*3/2
}

func (m *meter) status(now time.Time) Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.now
	// A feed that streams is often a moment behind. It is waiting only if its position has stood still for two measures.
	waiting := m.behind > 1 || m.behind > 0 && s.State != Running
	switch {
	case len(m.pending) > 0:
		s.LagSeconds = new(max(0, now.Sub(time.UnixMicro(m.pending[0].first)).Seconds()))
	case waiting, s.State == Reconnecting && m.at != "":
		s.LagSeconds = new(max(0, now.Sub(m.level).Seconds()))
	case s.State == Running || s.LagBytes != nil:
		s.LagSeconds = new(0.0)
	}
	switch overdue := func(since time.Time) bool { return now.Sub(since) > m.stuckAfter+m.commitPause }; s.State {
	case Starting, Reconnecting:
		s.Stuck = overdue(s.Since) && overdue(m.progressed)
	case Running:
		s.Stuck = overdue(m.progressed) && (len(m.pending) > 0 || s.Copying != nil || waiting && overdue(m.level))
	}
	return s
}

func (m *meter) sample(now time.Time) {
	s := m.status(now)
	m.mu.Lock()
	defer m.mu.Unlock()
	seconds := now.Sub(m.sampled).Seconds()
	s.ChangesPerSecond, s.BytesPerSecond = float64(s.Totals.Changes-m.before.Changes)/seconds, float64(s.Totals.Bytes-m.before.Bytes)/seconds
	m.now.ChangesPerSecond, m.now.BytesPerSecond, m.before, m.sampled = s.ChangesPerSecond, s.BytesPerSecond, s.Totals, now
	m.history = appendKeeping(m.history, timedSample{now, s.Sample}, samplesKept)
}

// appendKeeping drops the oldest item once there are so many.
func appendKeeping[T any](items []T, item T, most int) []T {
	if len(items) >= most {
		items = slices.Delete(items, 0, 1)
	}
	return append(items, item)
}

func (m *meter) samples() []timedSample {
	m.mu.Lock()
	defer m.mu.Unlock()
	return append([]timedSample{}, m.history...)
}

func (m *meter) tableCopies() []tableCopy {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := make([]tableCopy, 0, len(m.copies))
	for _, c := range m.copies {
		all = append(all, *c)
	}
	slices.SortFunc(all, func(a, b tableCopy) int { return cmp.Compare(a.Table, b.Table) })
	return all
}

func (m *meter) usedTopics() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return append([]string{}, slices.Sorted(maps.Keys(m.topics))...)
}

func (m *meter) forgetTopics() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.topics)
}
