package kafka

import (
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/twmb/franz-go/pkg/kgo"
)

const partitionsPrefix = "partitions-"

// byKey is the Partition of a record that asks for none.
const byKey = -1

// partitioner places keys as the Java producer does. Messages without a key, which that producer scatters, all go to
// partition 0 and so stay in order. It remembers each topic's partition count in the feed's state, to warn of a change.
type partitioner struct{ *writer }

// takeCounts moves the saved counts out of the state.
func (w *writer) takeCounts(state change.State) {
	w.savedCounts = map[string]int{}
	for topic, count := range takeNotes(state, partitionsPrefix) {
		w.savedCounts[topic], _ = strconv.Atoi(count)
	}
}

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.sink.stateTopic() {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return &topicPartitioner{writer: p.writer, count: p.savedCounts[topic], byKey: kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

type topicPartitioner struct {
	writer *writer
	count  int
	byKey  kgo.TopicPartitioner
}

func (*topicPartitioner) RequiresConsistency(*kgo.Record) bool { return true }

func (t *topicPartitioner) Partition(r *kgo.Record, count int) int {
	if count != t.count {
		t.recount(r.Topic, count)
	}
	switch {
	case int(r.Partition) >= count: // the client fails the record
		t.writer.die(partitionsChanged(r.Topic))
		return int(r.Partition)
	case r.Partition != byKey:
		return int(r.Partition)
	case r.Key == nil || count == 1:
		return 0
	}
	return t.byKey.Partition(r, count)
}

// partitionsChanged makes the engine open another writer, whose two clients then agree.
func partitionsChanged(topic string) error {
	return change.Transientf("the partitions of topic %s have changed", topic)
}

func (t *topicPartitioner) recount(topic string, count int) {
	w := t.writer
	if t.count > 0 {
		w.sink.config.Logger.Warn("the topic's partition count has changed, so a key's new events may go to another partition than its old ones",
			"topic", topic, "was", t.count, "is", count)
	}
	t.count = count
	w.note(partitionsPrefix+topic, []byte(strconv.Itoa(count)))
	w.topicsMu.Lock()
	defer w.topicsMu.Unlock()
	if facts, known := w.topics[topic]; known && count > facts.partitions {
		facts.partitions = count
		w.topics[topic] = facts
	}
}
