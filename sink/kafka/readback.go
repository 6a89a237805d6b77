package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

var _ change.TopicMirror = (*Sink)(nil)

// Compacts implements change.TopicMirror.
func (s *Sink) Compacts(ctx context.Context, topic string) (compacted bool, err error) {
	err = s.visit(ctx, func(w *writer) error {
		facts, err := describeTopic(w.life, w.admin, topic)
		if compacted = facts.compacted(); errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil
		}
		return w.explain("describe topic "+topic, err)
	})
	return compacted, err
}

// ReadTopics implements change.TopicMirror. It reads up to the high watermarks, and so waits for open transactions:
// the last stable offset may be before commits that the checkpoint covers.
func (s *Sink) ReadTopics(ctx context.Context, topics []string, from change.Offsets, use func(*change.Record) error) error {
	if len(topics) == 0 {
		return nil
	}
	var ends change.Offsets
	w, err := s.connect(ctx, func(w *writer) (err error) {
		ends, err = w.unread(topics, from)
		return w.explain("find the ends of the feed's topics", err)
	})
	if err != nil {
		return err
	}
	defer w.Close()
	defer w.dieWith(ctx)()
	if len(ends) == 0 {
		return nil
	}
	starts := map[string]map[int32]kgo.Offset{}
	for topic, partitions := range ends {
		starts[topic] = map[int32]kgo.Offset{}
		for partition := range partitions {
			starts[topic][partition] = kgo.NewOffset().At(from[topic][partition])
		}
	}
	reader, err := s.cluster.NewClient(kgo.SeedBrokers(w.advertised...), kgo.ConsumePartitions(starts), kgo.KeepControlRecords(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(1<<20), kgo.FetchMaxPartitionBytes(256<<10), kgo.FetchMaxWait(200*time.Millisecond),
		kgo.MaxConcurrentFetches(1), kgo.WithPools(newRecycler()), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		return err
	}
	defer reader.Close()
	for heard := time.Now(); len(ends) > 0; {
		fetches, quiet := w.pollState(reader, true)
		switch err := fetches.Err(); {
		case quiet:
			if err := w.passEmptyEnds(ends, time.Since(heard)); err != nil {
				return err
			}
			continue
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			return change.Configf("read topic %s: %w: allow this user Read on the feed's topics", fetches.Errors()[0].Topic, err)
		case err != nil:
			return w.explain("read the feed's topics", err)
		}
		if err := takeRecords(fetches, from, ends, use); err != nil {
			return err
		}
		heard = time.Now()
	}
	return nil
}

// unread returns the ends of the partitions that have records after the offsets, which it moves up to their starts.
func (w *writer) unread(topics []string, from change.Offsets) (change.Offsets, error) {
	details, err := w.admin.ListTopics(w.life, topics...)
	topics = slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return errors.Is(details[topic].Err, kerr.UnknownTopicOrPartition) })
	unread := change.Offsets{}
	if err != nil || len(topics) == 0 {
		return unread, err
	}
	return unread, untilKnown(w.life, w.sink.config.Timeout, func() error {
		starts, startsErr := w.admin.ListStartOffsets(w.life, topics...)
		ends, endsErr := w.admin.ListEndOffsets(w.life, topics...)
		if err := cmp.Or(startsErr, endsErr, starts.Error(), ends.Error()); err != nil {
			return err
		}
		for topic, partitions := range ends {
			for partition, end := range partitions {
				if setOffset(from, topic, partition, max(from[topic][partition], starts[topic][partition].Offset)); from[topic][partition] < end.Offset {
					setOffset(unread, topic, partition, end.Offset)
				}
			}
		}
		return nil
	})
}

func setOffset(offsets change.Offsets, topic string, partition int32, offset int64) {
	if offsets[topic] == nil {
		offsets[topic] = map[int32]int64{}
	}
	offsets[topic][partition] = offset
}

func removeOffset(offsets change.Offsets, topic string, partition int32) {
	if delete(offsets[topic], partition); len(offsets[topic]) == 0 {
		delete(offsets, topic)
	}
}

func takeRecords(fetches kgo.Fetches, from, ends change.Offsets, use func(*change.Record) error) (err error) {
	var record change.Record
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if len(p.Records) == 0 {
			return
		}
		for _, r := range p.Records {
			if err != nil || r.Attrs.IsControl() {
				continue
			}
			record = change.Record{Topic: p.Topic, Partition: p.Partition, Offset: r.Offset, Time: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
			for _, h := range r.Headers {
				if record.Elsewhere = record.Elsewhere || h.Key == locationHeader; change.IsPaddingHeader(h.Key) {
					record.Padded = h.Value
				}
			}
			err = use(&record)
		}
		next := p.Records[len(p.Records)-1].Offset + 1
		if from[p.Topic][p.Partition] = next; next >= ends[p.Topic][p.Partition] {
			removeOffset(ends, p.Topic, p.Partition)
		}
		for _, r := range p.Records {
			r.Recycle()
		}
	})
	return err
}

// passEmptyEnds takes a silence. Compaction may have removed a partition's last records, and otherwise a transaction
// is open, which its timeout will end.
func (w *writer) passEmptyEnds(ends change.Offsets, silence time.Duration) error {
	defer w.watchdog("read the feed's topics").Stop()
	for _, topic := range slices.Sorted(maps.Keys(ends)) {
		facts, err := describeTopic(w.life, w.admin, topic)
		stable, listErr := w.admin.ListCommittedOffsets(w.life, topic)
		if err := cmp.Or(err, listErr, stable.Error()); err != nil {
			return w.explain("read topic "+topic, err)
		}
		for partition, end := range ends[topic] {
			if facts.compacted() && stable[topic][partition].Offset >= end && silence > w.sink.config.Timeout/2 {
				removeOffset(ends, topic, partition)
			} else if silence > 2*w.sink.transactionTimeout() {
				return fmt.Errorf("read topic %s: partition %d has given nothing for %s: end the transaction that another producer has open there",
					topic, partition, silence.Round(time.Second))
			}
		}
	}
	return nil
}
