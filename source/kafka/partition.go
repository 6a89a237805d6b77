package kafka

import (
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/source/kafka/envelope"
)

// topic is one that a stream reads.
type topic struct {
	*topicState
	partitions []*partition
	// retention is its delete.retention.ms, as it was described at a time.
	retention time.Duration
	described time.Time
}

// partition holds what has been fetched of one, and not yet delivered.
type partition struct {
	*partitionState
	topic *topic
	// wanted is the next fetch.
	wanted want
	// name begins the ids of its transactions.
	name string
	// limit is the offset at which the run ends for it.
	limit int64

	queue []*kgo.Record
	// queued is the memory that the queue takes.
	queued int
	// The last round of fetches has brought the offsets from fresh on. drained says that it left nothing committed.
	fresh   int64
	drained bool
	// fetchedSince is to the next fetch what Since is to the next message.
	fetchedSince int64
	// firstEnd is where the partition ended when this stream began a first read of it. Nothing missing before that
	// stops the stream, which a short retention would otherwise keep from ever getting through.
	firstEnd int64
	warned   bool

	// head describes the first of the queue, and fault says why that cannot be read. sent is its record's timestamp.
	head  envelope.Message
	fault error
	sent  int64
	// heldSince is when the head began to wait as a barrier.
	heldSince time.Time
	// slot is its place in the merge, or -1 while it has no head.
	slot int

	ids recentIDs
}

func nameOf(o offset, life int) string {
	name := o.topic
	if life > 0 {
		name += "~" + strconv.Itoa(life)
	}
	return name + ":" + strconv.Itoa(int(o.partition))
}

const (
	// readAhead is about the memory for the messages of one round, of which a partition may have from minShare to maxShare.
	readAhead          = 16 << 20
	minShare, maxShare = 16 << 10, 2 << 20
	// recordOverhead is what a record takes beside its key and value.
	recordOverhead = 200
)

func shareAmong(partitions int) int {
	return min(max(readAhead/max(partitions, 1), minShare), maxShare)
}

// take adds what a fetch has brought, and sizes the next so that it unpacks to about the partition's share.
func (p *partition) take(f *fetched, share int) {
	size := f.bytes + recordOverhead*len(f.records)
	p.queue, p.queued, p.wanted.at, p.drained = append(p.queue, f.records...), p.queued+size, f.next, f.next >= f.stable
	if p.fetchedSince = p.sinceAfter(f, len(f.records)); p.drained {
		p.fetchedSince = max(p.fetchedSince, f.asked.UnixMilli())
	}
	switch p.wanted.after = f.last; {
	case size > 0:
		p.wanted.size = int32(min(max(share*f.wire/size, f.firstBatch+f.firstBatch/4), maxFetchBytes))
	case !p.drained: // its next batch may be larger than was asked for
		p.wanted.size = int32(min(max(2*int(f.size), f.firstBatch), maxFetchBytes))
	}
}

func (p *partition) pop() {
	p.queued -= sizeOf(p.queue[0]) + recordOverhead
	p.queue[0], p.queue = nil, p.queue[1:]
	if len(p.queue) == 0 {
		p.queue, p.queued = nil, 0
	}
}

func (p *partition) atLimit() bool { return p.next >= p.limit }
