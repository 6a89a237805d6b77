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
		return s.hasDelivered(p)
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
		// It may be a repeat itself, and have undone the rows that are about to be repeated after it.
		for _, q := range s.partitions {
			if empties && (q.topic == p.topic || p.head.Kind == envelope.DDL) {
				q.forgetIDs()
			}
		}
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
	if m.ID != nil {
		s.noteID(p)
	}
	// A PostgreSQL transaction that Tailrace has written can truncate a table a second time, under the same timestamp.
	if done := p.topic.Done; len(done) > 0 && done[len(done)-1].Place == m.Place && done[len(done)-1].Table == m.Table.TableName {
		done[len(done)-1].Statement = 0
	}
}

// messageID is a hash of what names a change for good.
type messageID [2]uint64

// hashed has the hashes of one record. Its row is that of its table and key.
type hashed struct {
	of   *kgo.Record
	id   messageID
	row  uint64
	text []byte
}

func (s *stream) hash(m *envelope.Message) *hashed {
	if s.hashed.of != m.Record {
		text := append(append(append(s.hashed.text[:0], m.Key...), m.Table.Name...), m.Table.Schema...)
		row := maphash.Bytes(seeds[0], text)
		text = append(binary.LittleEndian.AppendUint64(append(text, m.ID...), uint64(m.Time)), m.NewRow()...)
		s.hashed = hashed{m.Record, messageID{maphash.Bytes(seeds[0], text), maphash.Bytes(seeds[1], text)}, row, text}
	}
	return &s.hashed
}

var seeds = [...]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// recentIDs holds those of a partition's last messages, in two generations. They are not stored: a restart reads their
// messages again.
type recentIDs struct {
	newer, older generation
	// newerFrom is the offset at which the newer ones begin, and highest the latest place of any.
	newerFrom int64
	highest   envelope.Place
}

type generation struct {
	ids map[messageID]struct{}
	// last has each row's message that was delivered last.
	last map[uint64]lastMessage
}

type lastMessage struct {
	id    uint64
	place envelope.Place
}

func newGeneration() generation {
	return generation{map[messageID]struct{}{}, map[uint64]lastMessage{}}
}

// A generation has idsKept for all partitions together, but no fewer than minIDsKept for each.
const idsKept, minIDsKept = 64 << 10, 256

// hasDelivered reports whether the sink has the head's change, and nothing older on top of it. A replay can begin
// before the ids that are kept: its first messages are then delivered again, and so must be the later ones of their rows.
func (s *stream) hasDelivered(p *partition) bool {
	r, m := &p.ids, &p.head
	h := s.hash(m)
	_, isNewer := r.newer.ids[h.id]
	if _, isOlder := r.older.ids[h.id]; !isNewer && !isOlder {
		return false
	}
	last, found := r.newer.last[h.row]
	if !found {
		last = r.older.last[h.row]
	}
	return len(m.Key) == 0 || last.id == h.id[0] || m.Place.Before(last.place)
}

func (s *stream) noteID(p *partition) {
	r, m := &p.ids, &p.head
	switch {
	case r.newer.ids == nil:
		r.newer, r.older, r.newerFrom, p.Recall = newGeneration(), newGeneration(), m.Offset, m.Offset+1
	case len(r.newer.ids) >= max(idsKept/len(s.partitions), minIDsKept):
		clear(r.older.ids)
		clear(r.older.last)
		r.newer, r.older, r.newerFrom, p.Recall = r.older, r.newer, m.Offset, r.newerFrom+1
	}
	h := s.hash(m)
	r.newer.ids[h.id], r.newer.last[h.row] = struct{}{}, lastMessage{h.id[0], m.Place}
	if !m.Place.Before(r.highest) {
		r.highest = m.Place
	}
}

func (p *partition) forgetIDs() { p.ids, p.Recall = recentIDs{}, 0 }

// noteWatermark lets go of the ids if it speaks for them all.
func (p *partition) noteWatermark() {
	if m := &p.head; m.Stamped && !m.Place.Before(p.Watermark) {
		if p.Watermark = m.Place; p.ids.highest.Before(m.Place) {
			p.forgetIDs()
		}
	}
}
