package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/twmb/franz-go/pkg/kgo"
)

// flight is a delivery's records, from Produce to the last of their acks.
type flight struct {
	records []kgo.Record
	headers []kgo.RecordHeader
	// The batch and the message from which records are being made.
	batch   *change.Batch
	message *change.Message
}

func (w *writer) prepare(ctx context.Context, f *flight, d change.Delivery) (err error) {
	messages := d.Messages
	f.batch = d.Batch
	f.records, f.headers = slices.Grow(f.records[:0], len(messages.List)), f.headers[:0]
	for _, h := range messages.Headers {
		f.headers = append(f.headers, kgo.RecordHeader{Key: h.Name, Value: messages.Key(h.Value)})
	}
	var facts topicFacts
	now, topic := time.Now(), ""
	for i := range messages.List {
		m := &messages.List[i]
		f.message = m
		r := kgo.Record{Topic: m.Topic, Key: messages.Key(m.Key), Value: messages.Value(m.Value), Headers: f.headers[m.Headers.Start:m.Headers.End], Timestamp: now}
		if m.Time != 0 {
			r.Timestamp = time.UnixMilli(m.Time)
		}
		switch m.Partition.By {
		case change.EveryPartition:
			err = w.broadcast(ctx, f, r, []string{m.Topic}, nil)
		case change.EveryTopic:
			err = w.broadcast(ctx, f, r, messages.Topics, w.usedTopics())
		default:
			if m.Topic != topic || topic == "" {
				if facts, err = w.prepareTopic(ctx, m.Topic); err != nil {
					return err
				}
				topic = m.Topic
			}
			err = w.add(ctx, f, &r, m.Partition, &facts)
		}
		if refusal, refused := errors.AsType[unfit](err); refused {
			err = d.Reject(change.Rejection{Message: i + 1, Reason: refusal})
		}
		if err != nil {
			return err
		}
	}
	f.batch, f.message = nil, nil // the flight outlives them in its pool
	return nil
}

func sizeOf(r *kgo.Record) int {
	size := recordFraming + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerFraming + len(h.Key) + len(h.Value)
	}
	return size
}

// add puts a record in the flight, if its topic can take it.
func (w *writer) add(ctx context.Context, f *flight, r *kgo.Record, p change.Partition, facts *topicFacts) error {
	size := sizeOf(r)
	if size > facts.recordLimit() && w.sink.config.ClaimCheck.Folder != "" {
		if err := w.checkIn(f.batch, f.message, r, facts.recordLimit()); err != nil {
			return err
		}
		size = sizeOf(r)
	}
	if size > facts.recordLimit() || r.Key == nil && facts.compacted() || p.By == change.ByNumber && p.N >= uint64(facts.partitions) {
		return w.refuse(ctx, r.Topic, *facts, size, p)
	}
	if r.Partition = byKey; p.By != change.ByKey {
		r.Partition = int32(p.N % uint64(max(facts.partitions, 1)))
	}
	f.records = append(f.records, *r)
	return nil
}

// prepareTopic creates a topic on its first use.
func (w *writer) prepareTopic(ctx context.Context, topic string) (topicFacts, error) {
	if facts, known := w.knownTopic(topic); known {
		return facts, nil
	}
	if strings.HasPrefix(topic, stateTopicPrefix) || topic == "__consumer_offsets" || topic == "__transaction_state" {
		return topicFacts{}, fmt.Errorf("topic %s is named like those that hold the state of feeds or of Kafka: "+
			"give the topic's template a prefix and run again; nothing is lost", topic)
	}
	facts, err := w.lookUpTopic(ctx, topic)
	if err == nil {
		w.noteUse(topic)
		w.topicsMu.Lock()
		defer w.topicsMu.Unlock()
		w.topics[topic] = facts
	}
	return facts, err
}

func (w *writer) lookUpTopic(ctx context.Context, topic string) (topicFacts, error) {
	defer w.watchdog("describe topic " + topic).Stop()
	defer w.dieWith(ctx)()
	return w.ensureTopic(topic, w.sink.config.creationOf(topic))
}

// unfit is why a topic can never take a record.
type unfit struct{ error }

// refuse says why a topic cannot take a record, unless its settings have changed since the writer read them.
func (w *writer) refuse(ctx context.Context, topic string, known topicFacts, size int, p change.Partition) error {
	switch facts, err := w.lookUpTopic(ctx, topic); {
	case err != nil:
		return err
	case facts != known:
		return change.Transientf("the settings of topic %s have changed", topic)
	}
	return unfit{w.whyUnfit(topic, known, size, p)}
}

func (w *writer) whyUnfit(topic string, facts topicFacts, size int, p change.Partition) error {
	switch {
	case size > maxRecordBytes:
		return fmt.Errorf("a record for topic %s is too large: it takes %d bytes and no request can carry more than %d: "+
			"%s, and run again", topic, size, maxRecordBytes, w.sink.config.ClaimCheck.tooLargeFix())
	case size > facts.recordLimit():
		return fmt.Errorf("a record for topic %s is too large: it takes %d bytes and the limit is %d: "+
			"raise the topic's max.message.bytes, or %s, and run again; nothing is lost", topic, size, facts.recordLimit(), w.sink.config.ClaimCheck.tooLargeFix())
	case p.By == change.ByNumber && p.N >= uint64(facts.partitions):
		return fmt.Errorf("a record asks for partition %d of topic %s, whose last is %d: add partitions and run again; nothing is lost",
			p.N, topic, facts.partitions-1)
	}
	return fmt.Errorf("write to topic %s: %s", topic, keylessFix)
}
