package kafka

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

const (
	positionVersion = 1
	// allAtZero is the brief form of a position in which no partition has moved.
	allAtZero = "earliest"
	// maxPartitions is more than any topic has.
	maxPartitions = 1 << 17
)

// position is written as its offsets, a space, and the rest as JSON. A partition that it lacks is at offset 0.
type position struct {
	Version int                    `json:"version"`
	Topics  map[string]*topicState `json:"topics,omitempty"`
	// Emptied has the last few tables that Debezium has emptied.
	Emptied []emptying `json:"emptied,omitempty"`
	// First is the partition whose message must come next, since a part of it may be delivered.
	First string `json:"first,omitempty"`
}

type topicState struct {
	ID string `json:"id,omitempty"`
	// Life counts the topics that have had the name before, whose offsets its events' ids must not repeat.
	Life       int               `json:"life,omitempty"`
	Partitions []*partitionState `json:"partitions"`
	// Done has the latest of TiCDC's schema changes that are delivered.
	Done []doneBarrier `json:"done,omitempty"`
}

type partitionState struct {
	next int64
	// Epoch is that of what comes before next, or of what was read at it.
	Epoch epoch `json:"epoch,omitempty"`
	// Watermark is the highest that the partition has had.
	Watermark envelope.Place `json:"watermark,omitzero"`
	// Recall, less one, is the offset from which messages are read again for their ids. It is 0 if none need be.
	Recall int64 `json:"recall,omitempty"`
	// Deleted is a hash of the last message's key if that was a delete, whose tombstone says nothing new.
	Deleted uint32 `json:"deleted,omitempty"`
	// Since is a time, in Unix milliseconds, before which no tombstone that the feed still needs was compacted.
	// It is 0 until a first read begins.
	Since int64 `json:"since,omitempty"`
}

// offset is a place in one partition: that of the next message to read.
type offset struct {
	topic     string
	partition int32
	at        int64
}

func (o offset) String() string { return fmt.Sprintf("%s:%d:%d", o.topic, o.partition, o.at) }

func joinOffsets(offsets []offset) string {
	texts := make([]string, len(offsets))
	for i, o := range offsets {
		texts[i] = o.String()
	}
	return strings.Join(texts, ",")
}

func parseOffsets(text string) (offsets []offset, ok bool) {
	if text == allAtZero {
		return nil, true
	}
	for item := range strings.SplitSeq(text, ",") {
		topic, numbers, _ := strings.Cut(strings.TrimSpace(item), ":")
		first, second, _ := strings.Cut(numbers, ":")
		partition, badPartition := strconv.ParseUint(first, 10, 31)
		at, badOffset := strconv.ParseUint(second, 10, 63)
		if topic == "" || badPartition != nil || badOffset != nil || partition >= maxPartitions {
			return nil, false
		}
		offsets = append(offsets, offset{topic, int32(partition), int64(at)})
	}
	return offsets, true
}

func newPosition(topics listing, offsets []offset) *position {
	p := &position{Version: positionVersion, Topics: map[string]*topicState{}}
	for _, o := range offsets {
		p.partition(o.topic, o.partition).next = o.at
		p.Topics[o.topic].ID = topics[o.topic].idText()
	}
	return p
}

func parsePosition(text change.Position) (*position, error) {
	brief, rest, _ := strings.Cut(string(text), " ")
	p := newPosition(nil, nil)
	offsets, ok := parseOffsets(brief)
	if err := json.Unmarshal([]byte(rest), p); err != nil || !ok || p.Version != positionVersion {
		return nil, errors.New("the feed's position is not one of Kafka's that this Tailrace reads: run a newer Tailrace, or use another --name")
	}
	for _, o := range offsets {
		p.partition(o.topic, o.partition).next = o.at
	}
	return p, nil
}

// partition adds one that the position lacks.
func (p *position) partition(topic string, number int32) *partitionState {
	t := cmp.Or(p.Topics[topic], &topicState{})
	for p.Topics[topic] = t; len(t.Partitions) <= int(number); {
		t.Partitions = append(t.Partitions, new(partitionState))
	}
	return t.Partitions[number]
}

func (p *position) next(topic string, partition int32) int64 {
	if t := p.Topics[topic]; t != nil && int(partition) < len(t.Partitions) {
		return t.Partitions[partition].next
	}
	return 0
}

// offsets leaves out those that are 0.
func (p *position) offsets() (offsets []offset) {
	for _, name := range slices.Sorted(maps.Keys(p.Topics)) {
		for n, partition := range p.Topics[name].Partitions {
			if partition.next > 0 {
				offsets = append(offsets, offset{name, int32(n), partition.next})
			}
		}
	}
	return offsets
}

func (p *position) text() change.Position {
	rest, _ := json.Marshal(p) // strings and numbers cannot fail
	return change.Position(cmp.Or(joinOffsets(p.offsets()), allAtZero) + " " + string(rest))
}

// goal is a position that the engine waits for, with the offsets that the cursor has yet to reach.
type goal struct {
	text change.Position
	left []offset
}

// goalsKept is the most that the engine asks about at a time.
const goalsKept = 4

// Reached implements change.Cursor. It is asked after every message, and so reads each position only once.
func (s *stream) Reached(text change.Position) bool {
	i := slices.IndexFunc(s.goals, func(g *goal) bool { return g.text == text })
	if i < 0 {
		offsets, _ := parseOffsets(text.Brief()) // this package has written it
		offsets = slices.DeleteFunc(offsets, func(o offset) bool { return !s.reads(o.topic) })
		s.goals, i = append([]*goal{{text, offsets}}, s.goals[:min(len(s.goals), goalsKept-1)]...), 0
	}
	g := s.goals[i]
	for len(g.left) > 0 && s.at.next(g.left[0].topic, g.left[0].partition) >= g.left[0].at {
		g.left = g.left[1:]
	}
	return len(g.left) == 0
}
