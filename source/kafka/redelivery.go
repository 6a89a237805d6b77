package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"hash/maphash"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

// doneBarrier is one of TiCDC's schema changes that is delivered. Its timestamp, table and statement name it.
type doneBarrier struct {
	envelope.Place
	Table     change.TableName `json:"table"`
	Statement uint32           `json:"statement"`
	// Empties says that it has removed the table's rows. They were all sent before it.
	Empties bool `json:"empties,omitempty"`
}

const barriersKept = 32

func barrierOf(m *envelope.Message) doneBarrier {
	return doneBarrier{Place: m.Place, Table: m.Table.TableName, Statement: crc32.ChecksumIEEE(m.Statement())}
}

func (b doneBarrier) is(other doneBarrier) bool {
	return b.Place == other.Place && b.Table == other.Table && b.Statement == other.Statement
}

// isRepeat reports whether the head is proved to have been delivered, or is a copy of a barrier that has.
func (s *stream) isRepeat(p *partition) bool {
	m, drops := &p.head, !s.config.KeepRedeliveries
	switch {
	case drops && m.Stamped && m.Place.Before(p.Watermark):
		return true
	case m.Stamped && isBarrier(m):
		return slices.ContainsFunc(p.topic.Done, barrierOf(m).is)
	case !drops || m.Kind != envelope.Change:
		return false
	case m.ID != nil:
		return p.ids.has(s.idOf(m))
	}
	for i := 0; m.Stamped && i < len(p.topic.Done); i++ {
		if done := &p.topic.Done[i]; done.Empties && m.Place.Before(done.Place) && done.Table == m.Table.TableName {
			return true
		}
	}
	return false
}

// noteBarrier takes one that has been delivered, and passes its copies at the heads of other partitions.
func (s *stream) noteBarrier(p *partition, empties bool) {
	if !p.head.Stamped {
		return
	}
	done, t := barrierOf(&p.head), p.topic
	done.Empties = empties
	t.Done = append(t.Done[max(len(t.Done)+1-barriersKept, 0):], done)
	for _, q := range t.partitions {
		if q != p && q.slot >= 0 && q.fault == nil && isBarrier(&q.head) && done.is(barrierOf(&q.head)) {
			s.advance(q)
		}
	}
}

// noteRow takes a Change that has been delivered.
func (s *stream) noteRow(p *partition) {
	m := &p.head
	if p.last = m.Place; m.ID != nil {
		s.noteID(p)
	}
	// A PostgreSQL transaction that Tailrace has written can truncate a table a second time, under the same timestamp.
	if done := p.topic.Done; len(done) > 0 && done[len(done)-1].Place == m.Place && done[len(done)-1].Table == m.Table.TableName {
		done[len(done)-1].Statement = 0
	}
}

// messageID is a hash of what names a change for good.
type messageID [2]uint64

func (s *stream) idOf(m *envelope.Message) (id messageID) {
	if s.hashed.of != m.Record {
		text := append(append(append(append(s.hashed.text[:0], m.ID...), m.Key...), m.Table.Name...), m.Table.Schema...)
		text = append(binary.LittleEndian.AppendUint64(text, uint64(m.Time)), m.NewRow()...)
		s.hashed = hashed{m.Record, messageID{maphash.Bytes(seeds[0], text), maphash.Bytes(seeds[1], text)}, text}
	}
	return s.hashed.id
}

// hashed is the last answer of idOf.
type hashed struct {
	of   *kgo.Record
	id   messageID
	text []byte
}

var seeds = [...]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// recentIDs holds those of a partition's last messages, in two generations. They are not stored: a restart reads their
// messages again.
type recentIDs struct {
	newer, older map[messageID]struct{}
	// newerFrom is the offset at which the newer ones begin, and highest the latest place of any.
	newerFrom int64
	highest   envelope.Place
}

// A generation has idsKept for all partitions together, but no fewer than minIDsKept for each.
const idsKept, minIDsKept = 64 << 10, 256

func (r *recentIDs) has(id messageID) bool {
	_, isNewer := r.newer[id]
	_, isOlder := r.older[id]
	return isNewer || isOlder
}

func (s *stream) noteID(p *partition) {
	r, m := &p.ids, &p.head
	switch {
	case r.newer == nil:
		r.newer, r.older, r.newerFrom, p.Recall = map[messageID]struct{}{}, map[messageID]struct{}{}, m.Offset, m.Offset+1
	case len(r.newer) >= max(idsKept/len(s.partitions), minIDsKept):
		clear(r.older)
		r.newer, r.older, r.newerFrom, p.Recall = r.older, r.newer, m.Offset, r.newerFrom+1
	}
	if r.newer[s.idOf(m)] = struct{}{}; !m.Place.Before(r.highest) {
		r.highest = m.Place
	}
}

// noteWatermark lets go of the ids if it speaks for them all.
func (p *partition) noteWatermark() {
	if m := &p.head; m.Stamped && !m.Place.Before(p.Watermark) {
		if p.Watermark = m.Place; p.ids.highest.Before(m.Place) {
			p.ids, p.Recall = recentIDs{}, 0
		}
	}
}
