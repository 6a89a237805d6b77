package feed

import (
	"sync"

	"github.com/tailrace-cdc/tailrace/change"
)

// unit is a batch on its way from the source to its ack.
type unit struct {
	batch    change.Batch
	messages change.Messages
	// encoded receives the encoder's result.
	encoded chan error
	// turn holds a token once all earlier units are delivered.
	turn chan struct{}

	checkpoint *checkpoint
	// dictionary holds the entries that changed with the batch.
	dictionary     change.Dictionary
	midTransaction bool
	// ticked says that the batch has moved the commit clock by this machine's time, which no replay repeats.
	ticked bool
	// goesFirst says that nothing later may be written until its checkpoint is saved.
	goesFirst bool
	// smallUses counts the latest batches that have needed little of its memory.
	smallUses int
}

func (u *unit) size() int     { return u.batch.Size() + u.messages.Size() }
func (u *unit) capacity() int { return u.batch.Capacity() + u.messages.Capacity() }

const (
	maxSpares = 32
	// A unit that has grown for a large row is let go after so many uses without one.
	maxSmallUses = 16
)

// spares holds units for reuse. A sync.Pool would lose them at each collection, and regrowing them causes the next.
type spares struct {
	// usual is the most bytes that a unit needs without a large row, and limit the most that all may hold.
	usual, limit int
	// observer, unless it is nil, sees each unit that comes back.
	observer Observer

	mu     sync.Mutex
	shared *Budget
	units  []*unit
	held   int
	// moved counts the bytes that have come back since the last trim.
	moved int
}

func (s *spares) take() *unit {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.units) - 1
	if last < 0 {
		return &unit{encoded: make(chan error, 1), turn: make(chan struct{}, 1)}
	}
	u := s.units[last]
	s.units[last], s.units, s.held = nil, s.units[:last], s.held-u.capacity()
	s.shared.give(int64(u.capacity()))
	return u
}

// put takes back a unit that the sink has acknowledged.
func (s *spares) put(u *unit) {
	if s.observer != nil {
		s.observer.Acknowledged(&u.batch, &u.messages)
	}
	size := u.size()
	if u.smallUses++; u.capacity() <= max(s.usual, 4*size) {
		u.smallUses = 0
	}
	u.batch.Reset()
	u.messages.Reset()
	u.dictionary, u.ticked, u.goesFirst = nil, false, false
	s.mu.Lock()
	defer s.mu.Unlock()
	s.moved += size
	if u.smallUses < maxSmallUses && len(s.units) < maxSpares && s.held+u.capacity() <= s.limit && s.shared.take(int64(u.capacity()), false) {
		s.units, s.held = append(s.units, u), s.held+u.capacity()
	}
}

// trim lets go of the units of a feed that has had little use for them, so that others can have the memory.
func (s *spares) trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.moved < s.held {
		s.shared.give(int64(s.held))
		s.units, s.held = nil, 0
	}
	s.moved = 0
}

func (s *spares) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared.give(int64(s.held))
	s.shared = nil
}
