package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A consumer waits for a watermark on every partition that it reads. The encoder names the topics of the tables that
// are captured now; the sink adds those that it has used, such as a dropped table's, for as long as they exist.
const (
	usedPrefix = "topic-"
	// forgetAfter outlasts a broker that has yet to hear of a topic.
	forgetAfter = 10 * time.Minute
)

// takeUsedTopics moves the remembered topics out of the state.
func (w *writer) takeUsedTopics(state change.State) {
	for topic, scope := range takeNotes(state, usedPrefix) {
		if scope == w.sink.config.Scope {
			w.used[topic] = time.Now()
		} else {
			w.note(usedPrefix+topic, nil)
		}
	}
}

func (w *writer) noteUse(topic string) {
	if _, known := w.used[topic]; !known && w.sink.config.Scope != "" {
		w.note(usedPrefix+topic, []byte(w.sink.config.Scope))
	}
	w.used[topic] = time.Now()
}

func (w *writer) usedTopics() []string { return slices.Collect(maps.Keys(w.used)) }

func (w *writer) forgetIfLongGone(topic string) {
	if time.Since(w.used[topic]) > forgetAfter {
		w.note(usedPrefix+topic, nil)
		delete(w.used, topic)
		w.topicsMu.Lock()
		defer w.topicsMu.Unlock()
		delete(w.topics, topic)
	}
}

// broadcast adds a copy of a record for each partition of the required topics, which it creates, and of those others
// that exist. It asks for the partitions each time, since consumers may be reading one that was just added.
func (w *writer) broadcast(ctx context.Context, f *flight, r kgo.Record, required, others []string) error {
	for _, topic := range required {
		if _, err := w.prepareTopic(ctx, topic); err != nil {
			return err
		}
	}
	topics := slices.Compact(slices.Sorted(slices.Values(slices.Concat(required, others))))
	current, err := w.listTopics(ctx, topics)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		detail := current[topic]
		switch gone := errors.Is(detail.Err, kerr.UnknownTopicOrPartition); {
		case gone && !slices.Contains(required, topic):
			w.forgetIfLongGone(topic)
			continue
		case detail.Err != nil:
			return w.explain("describe topic "+topic, detail.Err)
		}
		facts, err := w.prepareTopic(ctx, topic)
		if err != nil {
			return err
		}
		if len(detail.Partitions) != facts.partitions {
			return partitionsChanged(topic)
		}
		r.Topic, w.used[topic] = topic, time.Now()
		for partition := range uint64(facts.partitions) {
			if err := w.add(ctx, f, &r, change.Partition{By: change.ByNumber, N: partition}, &facts); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) listTopics(ctx context.Context, topics []string) (kadm.TopicDetails, error) {
	if len(topics) == 0 { // that would ask for all
		return nil, nil
	}
	const doing = "list the partitions of the feed's topics"
	defer w.watchdog(doing).Stop()
	defer w.dieWith(ctx)()
	details, err := w.admin.ListTopics(w.life, topics...)
	return details, w.explain(doing, err)
}
