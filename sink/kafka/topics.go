package kafka

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

type topicFacts struct {
	partitions    int
	maxBytes      int
	cleanupPolicy string
}

// ensureTopic creates a topic unless it exists. It looks first, for users who may write to topics but not create them.
func (s *Sink) ensureTopic(ctx context.Context, control *kgo.Client, name string, partitions int, settings map[string]*string) (topicFacts, error) {
	admin := kadm.NewClient(control)
	facts, err := describeTopic(ctx, admin, name)
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return facts, s.explain("describe topic "+name, err)
	}
	_, err = admin.CreateTopic(ctx, int32(cmp.Or(partitions, -1)), int16(cmp.Or(s.config.Replicas, -1)), settings, name)
	if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
		err = untilKnown(ctx, func() (err error) {
			facts, err = describeTopic(ctx, admin, name)
			return err
		})
	}
	return facts, s.explain("create topic "+name, err)
}

func describeTopic(ctx context.Context, admin *kadm.Client, name string) (facts topicFacts, err error) {
	configs, err := admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return facts, err
	}
	topic, err := configs.On(name, nil)
	if err = cmp.Or(err, topic.Err); err != nil {
		return facts, err
	}
	facts.maxBytes = defaultMaxBytes
	for _, setting := range topic.Configs {
		switch setting.Key {
		case "max.message.bytes":
			facts.maxBytes, err = strconv.Atoi(setting.MaybeValue())
		case "cleanup.policy":
			facts.cleanupPolicy = setting.MaybeValue()
		}
	}
	details, listErr := admin.ListTopics(ctx, name)
	facts.partitions = len(details[name].Partitions)
	return facts, cmp.Or(err, listErr, details.Error())
}

// untilKnown repeats a request for a few seconds while the brokers have yet to hear of a new topic or leader.
func untilKnown(ctx context.Context, request func() error) error {
	for wait := time.Millisecond; ; wait *= 2 {
		err := request()
		if !kerr.IsRetriable(err) || wait > 3*time.Second {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

const partitionsPrefix = "partitions-"

// partitioner places keys as the Java producer does. Messages without a key, which that producer scatters, all go to
// partition 0 and so stay in order. It remembers each topic's partition count in the feed's state, to warn of a change.
type partitioner struct {
	logger *slog.Logger

	mu      sync.Mutex
	saved   change.State
	unsaved []change.Entry
}

func (p *partitioner) restore(state change.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.saved = state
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
	count, _ := strconv.Atoi(string(p.saved[partitionsPrefix+topic]))
	return &topicPartitioner{parent: p, count: count, byKey: kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

type topicPartitioner struct {
	parent *partitioner
	count  int
	byKey  kgo.TopicPartitioner
}

func (*topicPartitioner) RequiresConsistency(*kgo.Record) bool { return true }

func (t *topicPartitioner) Partition(r *kgo.Record, count int) int {
	if r.Partition == pinned {
		return statePartition
	}
	if count != t.count {
		t.recount(r.Topic, count)
	}
	if r.Key == nil || count == 1 {
		return 0
	}
	return t.byKey.Partition(r, count)
}

// pinned marks a record of the state topic.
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
