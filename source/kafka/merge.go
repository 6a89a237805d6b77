package kafka

import (
	"time"

	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

// merge is a heap of the partitions that have a head. It restores the order in which the producer sent its messages:
// that keeps a truncate or a schema change between the rows of other partitions, also when all are sent a second time.
// Timestamps have only milliseconds, and may be the brokers', so one table's messages go by their places in its log.
type merge []*partition

// restartGap is less than the milliseconds that Debezium takes to restart, after which its places step back.
const restartGap = 2000

func (m merge) Len() int { return len(m) }

func (m merge) Less(i, j int) bool {
	p, q := m[i], m[j]
	x, y := &p.head, &q.head
	if p.isAside() != q.isAside() {
		return p.isAside()
	}
	byPlace := x.Table == y.Table && (x.Stamped || max(p.sent-q.sent, q.sent-p.sent) < restartGap) || p.sent == q.sent
	switch {
	case byPlace && x.Place.Before(y.Place):
		return true
	case byPlace && y.Place.Before(x.Place):
		return false
	case byPlace && x.Producer == envelope.Canal && isBarrier(x) != isBarrier(y): // only its first partition has them
		return isBarrier(x)
	case p.sent != q.sent:
		return p.sent < q.sent
	}
	return p.name < q.name
}

func (m merge) Swap(i, j int) {
	m[i], m[j] = m[j], m[i]
	m[i].slot, m[j].slot = i, j
}

func (m *merge) Push(p any) {
	p.(*partition).slot, *m = len(*m), append(*m, p.(*partition))
}

func (m *merge) Pop() any {
	p := (*m)[len(*m)-1]
	p.slot, *m = -1, (*m)[:len(*m)-1]
	return p
}

// isAside reports whether the head has no place among the rows, and only hides the message that has.
func (p *partition) isAside() bool {
	kind := p.head.Kind
	return p.fault == nil && (kind == envelope.Idle || kind == envelope.Tombstone || kind == envelope.Watermark)
}

func isBarrier(m *envelope.Message) bool {
	return m.Kind == envelope.DDL || m.Kind == envelope.Truncate
}

// barrierPatience is how long after it was sent a barrier waits for a partition that has nothing. TiCDC's copy may
// never come to one, as when the feed has begun after it.
const barrierPatience = 3 * time.Second

// choose returns the partition whose head comes next, or nil if that is not known before another round of fetches.
// An empty partition counts only if it was found empty after that head was fetched.
func (s *stream) choose() *partition {
	s.holding = false
	if p := s.open; p != nil && p.slot >= 0 {
		return p
	}
	if len(s.merge) == 0 || s.unknown > 0 {
		return nil
	}
	p := s.merge[0]
	if len(s.merge) < len(s.partitions) && p.head.Offset >= p.fresh {
		return nil
	}
	if !isBarrier(&p.head) || p.fault != nil || s.isRepeat(p) {
		return p
	}
	barrier, isBroadcast, lacking := &p.head, p.head.Producer == envelope.TiCDC, false
	for _, q := range p.topic.partitions {
		other := &q.head
		switch {
		case q.slot < 0:
			lacking = lacking || !q.atLimit()
		case isBarrier(other), q.sent > p.sent+barrierPatience.Milliseconds() && (!other.Stamped || !other.Place.Before(barrier.Place)):
		case other.Place.Before(barrier.Place):
			return q
		// TiCDC's tables each keep their own time, so another table's later row may hide an earlier one of this.
		case isBroadcast && (other.Table != barrier.Table || !barrier.Place.Before(other.Place)):
			return q
		}
	}
	if p.heldSince.IsZero() {
		p.heldSince = time.Now()
	}
	// Canal-JSON's are sent once the rows before them are in. Debezium's may overtake those.
	if lacking && barrier.Producer != envelope.Canal && max(time.Since(barrier.Timestamp), time.Since(p.heldSince)) < barrierPatience {
		s.holding = true
		return nil
	}
	return p
}
