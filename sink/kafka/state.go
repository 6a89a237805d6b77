package kafka

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
)

// Each feed has a compacted topic of its own, so that no other feed's open transaction can delay its recovery.
const (
	stateTopicPrefix = kafkaclient.StateTopicPrefix
	statePartition   = 0
	// claimsPartition gets one record from each process that starts the feed. The last of them owns it.
	claimsPartition = 1
)

const statePartitions = 2

var stateSettings = map[string]*string{
	"cleanup.policy": new("compact"),
	// Short segments let compaction keep up, since it never touches the newest one.
	"segment.ms": new("600000"),
	// Each commit leaves a marker, which outlives its checkpoint by this long. The usual day's worth would be millions to read.
	"delete.retention.ms": new("3600000"),
	// The brokers' own limit may be too low for a part of the dictionary.
	"max.message.bytes": new("1048588"),
}

func (w *writer) ensureStateTopic() (topicFacts, error) {
	topic, err := w.ensureTopic(w.sink.stateTopic(), TopicGroup{Partitions: statePartitions, Settings: stateSettings})
	if err == nil {
		err = w.sink.checkStateTopic(topic)
	}
	return topic, err
}

func (s *Sink) checkStateTopic(topic topicFacts) error {
	if topic.partitions < statePartitions || topic.cleanupPolicy != "compact" {
		return change.Configf("topic %s cannot keep the feed's state: give it 2 partitions and cleanup.policy=compact", s.stateTopic())
	}
	return nil
}

// note adds an entry to the next commit.
func (w *writer) note(key string, value []byte) {
	w.notesMu.Lock()
	defer w.notesMu.Unlock()
	w.notes = append(w.notes, change.Entry{Key: key, Value: value})
}

// takeNotes moves the entries whose keys have a prefix out of the state, and returns them by the rest of their keys.
func takeNotes(state change.State, prefix string) map[string]string {
	notes := map[string]string{}
	for key, value := range state {
		if rest, found := strings.CutPrefix(key, prefix); found {
			notes[rest] = string(value)
			delete(state, key)
		}
	}
	return notes
}

func (w *writer) store(entries []change.Entry) error {
	w.notesMu.Lock()
	entries, w.notes = append(w.notes, entries...), nil
	w.notesMu.Unlock()
	var records []*kgo.Record
	for _, entry := range entries {
		records = append(records, &kgo.Record{Topic: w.sink.stateTopic(), Partition: statePartition, Key: []byte(entry.Key), Value: entry.Value})
	}
	return w.explain("commit to Kafka", w.producer.ProduceSync(w.life, records...).FirstErr())
}

// readState writes a tombstone and reads up to it. The last stable offset would not do for an end, since an open
// transaction holds it back and hides later commits; nor would the high watermark, since compaction can remove the
// transaction marker before it.
func (w *writer) readState() (change.State, error) {
	end := &kgo.Record{Topic: w.sink.stateTopic(), Partition: statePartition, Key: []byte("end")}
	if err := w.control.ProduceSync(w.life, end).FirstErr(); err != nil {
		return nil, err
	}
	w.progressed()
	reader, err := w.stateReader(kgo.NewOffset().AtStart(), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for state := (change.State{}); ; {
		// The rest of the timeout is for finding out why nothing comes.
		brief, cancel := context.WithTimeout(w.life, w.sink.config.Timeout*3/4)
		fetches := reader.PollFetches(brief)
		cancel()
		if err := fetches.Err(); errors.Is(err, context.DeadlineExceeded) {
			if err := w.checkNotHeldBack(end.Offset); err != nil {
				return nil, err
			}
			continue
		} else if err != nil {
			return nil, err
		}
		w.progressed()
		for r := range fetches.RecordsAll() {
			if r.Offset >= end.Offset {
				w.inbox.requests, w.inbox.from = takeRequests(state), end.Offset
				return state, nil
			} else if !r.Attrs.IsControl() {
				apply(state, r)
			}
		}
	}
}

var errHeldBack = errors.New("an open transaction hides the checkpoint")

// checkNotHeldBack looks for a transaction that has outlived the fence. Only an operator can end it, since its other
// partitions may have been committed.
func (w *writer) checkNotHeldBack(end int64) error {
	name := w.sink.stateTopic()
	listed, _ := w.admin.ListCommittedOffsets(w.life, name) // the timeout reports brokers that fail
	if stable, found := listed.Lookup(name, statePartition); found && stable.Err == nil && stable.Offset <= end {
		return change.Transientf("%w, at offset %d of partition %d of topic %s: if that lasts, the brokers have left it hanging: "+
			"find its partitions with `kafka-transactions.sh find-hanging`, abort it in each, and then run `tailrace verify --repair`",
			errHeldBack, stable.Offset, statePartition, name)
	}
	return nil
}

func apply(state change.State, r *kgo.Record) {
	if state[string(r.Key)] = r.Value; r.Value == nil {
		delete(state, string(r.Key))
	}
}

// recentCheckpoint reads the state's last records, committed or not. It leaves a broker that fails for Open to report.
func (w *writer) recentCheckpoint() (checkpoint []byte) {
	const lookBack = 1000
	name := w.sink.stateTopic()
	ctx, cancel := context.WithTimeout(w.life, min(w.sink.config.Timeout/2, 2*time.Second))
	defer cancel()
	ends, _ := w.admin.ListEndOffsets(ctx, name)
	end := ends[name][statePartition].Offset
	if end <= 0 {
		return nil
	}
	reader, err := w.stateReader(kgo.NewOffset().AtEnd().Relative(-lookBack), kgo.KeepControlRecords())
	if err != nil {
		return nil
	}
	defer reader.Close()
	for next := int64(0); next < end && ctx.Err() == nil; {
		for r := range reader.PollFetches(ctx).RecordsAll() {
			if next = r.Offset + 1; string(r.Key) == change.CheckpointKey {
				checkpoint = r.Value
			}
		}
	}
	return checkpoint
}

func (w *writer) stateReader(from kgo.Offset, options ...kgo.Opt) (*kgo.Client, error) {
	return w.sink.cluster.NewClient(append(options, kgo.SeedBrokers(w.advertised...), kgo.DisableFetchSessions(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{w.sink.stateTopic(): {statePartition: from}}))...)
}
