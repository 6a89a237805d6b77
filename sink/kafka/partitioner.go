package kafka

import (
	"log/slog"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

const partitionsPrefix = "partitions-"

// partitioner places keys as the Java producer does. Messages without a key, which that producer scatters, all go to
// partition 0 and so stay in order. It remembers each topic's partition count in the feed's state, to warn of a change.
type partitioner struct {
	logger *slog.Logger

	mu      sync.Mutex
	saved   map[string]int
	unsaved []change.Entry
}

// takeCounts moves the saved counts out of the state.
func (p *partitioner) takeCounts(state change.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.saved = map[string]int{}
	for key, value := range state {
		if topic, found := strings.CutPrefix(key, partitionsPrefix); found {
			p.saved[topic], _ = strconv.Atoi(string(value))
			delete(state, key)
		}
	}
}

// takeEntries returns the counts to store with the next commit.
func (p *partitioner) takeEntries() []change.Entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	entries := p.unsaved
	p.unsaved = nil
	return entries
}

func (p *partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	p.mu.Lock()
	defer p.mu.Unlock()
	return &topicPartitioner{parent: p, count: p.saved[topic], byKey: kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

type topicPartitioner struct {
	parent *partitioner
	count  int
	byKey  kgo.TopicPartitioner
}

func (*topicPartitioner) RequiresConsistency(*kgo.Record) bool { return true }

func (t *topicPartitioner) Partition(r *kgo.Record, count int) int {
	if r.Partition == pinned {
		return 0
	}
	if count != t.count {
		t.recount(r.Topic, count)
	}
	if r.Key == nil || count == 1 {
		return 0
	}
	return t.byKey.Partition(r, count)
}

// pinned marks a record for the first partition, which is the state topic's only one.
const pinned = -1

func (t *topicPartitioner) recount(topic string, count int) {
	p := t.parent
	if t.count > 0 {
		p.logger.Warn("the topic's partition count has changed, so a key's new events may go to another partition than its old ones",
			"topic", topic, "was", t.count, "is", count)
	}
	t.count = count
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsaved = append(p.unsaved, change.Entry{Key: partitionsPrefix + topic, Value: []byte(strconv.Itoa(count))})
}
