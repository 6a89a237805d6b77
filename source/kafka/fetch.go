package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/panics"
)

// The client's own consumer would not do: merging partitions needs to know when one has nothing more, and to pass
// aborted and compacted offsets at its end.

// maxFetchBytes bounds one answer, though a broker always sends one batch whole.
const maxFetchBytes = 16 << 20

// want asks for so many bytes of a partition.
type want struct {
	offset
	size int32
	// after is the epoch of what comes before the offset.
	after epoch
}

// fetched is the answer to a want.
type fetched struct {
	want
	err error
	// records has the committed ones before next. stable is where the committed messages end.
	records      []*kgo.Record
	next, stable int64
	// batches is what they came in, with the markers and aborted records.
	batches []byte
	// The broker has read the partition between these two times.
	asked, answered time.Time
	// last is the epoch of what comes before next.
	last epoch
	// bytes is the records' size, wire what they took to send, and firstBatch what the first of them did.
	bytes, wire, firstBatch int
}

// mayPass reports whether the error is one that a new listing cures or explains.
func (f *fetched) mayPass() bool {
	return kerr.IsRetriable(f.err) && !errors.Is(f.err, kerr.CorruptMessage) || f.isOutOfRange()
}

// isOutOfRange reports whether the partition lacks the offset, or has other messages before it than were read.
func (f *fetched) isOutOfRange() bool {
	return errors.Is(f.err, kerr.OffsetOutOfRange) || errors.As(f.err, new(divergence))
}

// fetch asks all leaders at once. Each waits so long if it has nothing.
func (l *log) fetch(ctx context.Context, topics listing, wants []want, wait time.Duration) ([]fetched, error) {
	ctx, cancel := l.limit(ctx)
	defer cancel()
	results, byLeader := make([]fetched, len(wants)), map[int32][]*fetched{}
	for i, w := range wants {
		results[i] = fetched{want: w, next: w.at, asked: time.Now(), err: kerr.LeaderNotAvailable}
		if leaders := topics[w.topic].leaders; int(w.partition) < len(leaders) && leaders[w.partition] >= 0 {
			byLeader[leaders[w.partition]] = append(byLeader[leaders[w.partition]], &results[i])
		}
	}
	if len(byLeader) > 1 { // what one has must wait for the others
		wait /= 4
	}
	var group errgroup.Group
	for leader, results := range byLeader {
		group.Go(func() error {
			return panics.Catch(func() error { return l.fetchFrom(ctx, leader, topics, results, wait, 2*shareAmong(len(wants))) })
		})
	}
	return results, l.explain(ctx, "read from Kafka", group.Wait())
}

// fetchFrom unpacks about room bytes of each partition at most.
func (l *log) fetchFrom(ctx context.Context, leader int32, topics listing, results []*fetched, wait time.Duration, room int) error {
	const readCommitted = 1
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(wait.Milliseconds()), 1, maxFetchBytes
	request.IsolationLevel, request.SessionEpoch = readCommitted, -1
	// An answer names its topic in one of two ways, by its version.
	type key struct {
		topic     string
		id        [16]byte
		partition int32
	}
	asked := make(map[key]*fetched, 2*len(results))
	for _, r := range results {
		id := topics[r.topic].id
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != r.topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: r.topic, TopicID: id})
		}
		p, t := kmsg.NewFetchRequestTopicPartition(), &request.Topics[len(request.Topics)-1]
		p.Partition, p.FetchOffset, p.PartitionMaxBytes, p.LastFetchedEpoch = r.partition, r.at, r.size, int32(r.after)-1
		t.Partitions = append(t.Partitions, p)
		asked[key{topic: r.topic, partition: r.partition}], asked[key{id: id, partition: r.partition}] = r, r
	}
	response, err := request.RequestWith(ctx, l.client.Broker(int(leader)))
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		for i := range t.Partitions {
			if r := asked[key{t.Topic, t.TopicID, t.Partitions[i].Partition}]; r != nil {
				r.take(&t.Partitions[i], room)
			}
		}
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func (f *fetched) take(answer *kmsg.FetchResponseTopicPartition, room int) {
	if answer.ErrorCode == 0 && f.after > 0 && answer.DivergingEpoch.EndOffset >= 0 {
		f.err = divergence{answer.DivergingEpoch.EndOffset}
		return
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: f.at, IsolationLevel: kgo.ReadCommitted(), Topic: f.topic, Partition: f.partition}
	f.batches, f.answered = answer.RecordBatches, time.Now()
	if f.wire = len(answer.RecordBatches); f.wire >= batchEpochAt {
		f.firstBatch = batchSize(answer.RecordBatches)
	}
	u := unpacker{room: room}
	partition, next := kgo.ProcessFetchPartition(options, answer, &u, nil)
	f.records, f.next, f.err, f.stable = partition.Records, next, partition.Err, partition.LastStableOffset
	if u.refused { // the next fetch is sized as if this one had asked for no more than it has used
		f.err, f.wire = nil, 0
		for batch := range batchesBefore(next, answer.RecordBatches) {
			f.wire += batchSize(batch)
		}
		f.size = int32(f.wire)
	}
	if f.last = epochBefore(next, answer.RecordBatches, f.after); f.stable < 0 {
		f.stable = partition.HighWatermark
	}
	for _, r := range f.records {
		f.bytes += sizeOf(r)
	}
}

func sizeOf(r *kgo.Record) int { return len(r.Key) + len(r.Value) }
