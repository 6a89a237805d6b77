package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Compaction removes a key's messages before its tombstone, and the tombstone no sooner than delete.retention.ms after
// that. It leaves no trace of what an offset held. So a delete can have been missed only where an offset is missing, and
// only if the tombstone could be that old: each partition keeps a time before which none that it needs was compacted.
// That is the latest of when it began to be read, when it was last read to its end, and its last message's timestamp.

const (
	// usualRetention is Kafka's default, for a user who may not ask for a topic's own.
	usualRetention = 24 * time.Hour
	// retentionAge is how long a topic's is taken to stay the same.
	retentionAge = time.Minute
	// idleStep is what an idle partition's saved time moves by, since each move costs a commit.
	idleStep = time.Minute
	// endUnknown stands for a partition's firstEnd until a fetch has told it.
	endUnknown = -1
)

// beginClock readies a partition that a stream has taken up.
func (p *partition) beginClock(now time.Time) {
	if p.next == 0 || p.Since == 0 {
		p.Since, p.firstEnd = now.UnixMilli(), endUnknown
	}
	p.fetchedSince = p.Since
}

// sinceAfter returns the partition's time for what follows the first so many records of a fetch.
func (p *partition) sinceAfter(f *fetched, records int) int64 {
	if records == 0 {
		return p.fetchedSince
	}
	return max(p.fetchedSince, min(f.records[records-1].Timestamp.UnixMilli(), f.asked.UnixMilli()))
}

// checkDeletes fails if compaction may have removed a tombstone that a fetch should have brought.
func (s *stream) checkDeletes(ctx context.Context, p *partition, f *fetched) error {
	if p.firstEnd == endUnknown {
		p.firstEnd = f.stable
	}
	from := max(f.at, p.next)
	if from < p.firstEnd && !p.warned {
		_, late, err := s.findLateHole(ctx, p, f, from)
		if err != nil {
			return err
		}
		if p.warned = late; late {
			s.config.Logger.Warn("the first read of a compacted topic has lasted longer than its delete.retention.ms, so a row that is deleted meanwhile may stay",
				"topic", f.topic, "partition", f.partition)
		}
	}
	hole, late, err := s.findLateHole(ctx, p, f, max(from, p.firstEnd))
	if err != nil || !late {
		return err
	}
	// One seek is to do for all that are as late.
	var lagging []offset
	for _, q := range s.partitions {
		if late, err := s.isLate(ctx, q, q.Since, f.answered); err != nil {
			return err
		} else if late {
			lagging = append(lagging, offset{q.wanted.topic, q.wanted.partition, q.next})
		}
	}
	return fmt.Errorf("partition %d of topic %s may have lost deletes before they were delivered: compaction has removed messages from offset %d on, "+
		"and the feed is behind by more than delete.retention.ms (%s): empty the sink and seek to earliest; "+
		"or, to go on with rows that may have been deleted, run `tailrace seek … %s`", f.partition, f.topic, hole, p.topic.retention, joinOffsets(lagging))
}

// findLateHole returns the first missing offset of a fetch from some offset on. No later one can be as old.
func (s *stream) findLateHole(ctx context.Context, p *partition, f *fetched, from int64) (hole int64, late bool, err error) {
	if hole = f.firstHole(from); hole >= min(f.next, p.limit) {
		return hole, false, nil
	}
	before, _ := f.find(hole)
	late, err = s.isLate(ctx, p, p.sinceAfter(f, before), f.answered)
	return hole, late, err
}

// firstHole returns the first offset, from one on, that has no record, marker or aborted record. It may be past the fetch.
func (f *fetched) firstHole(from int64) int64 {
	if from >= f.next || int64(len(f.records)) == f.next-f.at {
		return f.next
	}
	for batch := range batchesBefore(f.next, f.batches) {
		sure, end := spanOf(batch)
		for ; from < sure; from++ {
			if _, found := f.find(from); !found {
				return from
			}
		}
		from = max(from, end)
	}
	return from
}

func (f *fetched) find(offset int64) (index int, found bool) {
	return slices.BinarySearchFunc(f.records, offset, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
}

// isLate reports whether a tombstone that was compacted at a time could be gone by another.
func (s *stream) isLate(ctx context.Context, p *partition, since int64, now time.Time) (_ bool, err error) {
	t := p.topic
	if time.Since(t.described) > retentionAge {
		if t.retention, err = s.deleteRetention(ctx, p.wanted.topic); err != nil {
			return false, err
		}
		t.described = time.Now()
	}
	return now.Sub(time.UnixMilli(since)) > t.retention, nil
}

func (l *log) deleteRetention(ctx context.Context, topic string) (time.Duration, error) {
	ctx, cancel := l.limit(ctx)
	defer cancel()
	described, err := l.admin.DescribeTopicConfigs(ctx, topic)
	for _, t := range described {
		err = cmp.Or(err, t.Err)
		for _, setting := range t.Configs {
			if setting.Key != "delete.retention.ms" {
				continue
			}
			// What a Duration cannot hold means for ever, as does -1 on the brokers that take it.
			if millis, _ := strconv.ParseInt(setting.MaybeValue(), 10, 64); millis >= 0 && millis < math.MaxInt64/int64(time.Millisecond) {
				return time.Duration(millis) * time.Millisecond, nil
			}
			return math.MaxInt64, nil
		}
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		err = nil
	}
	return usualRetention, l.explain(ctx, "describe topic "+topic, err)
}
