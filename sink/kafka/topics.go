package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/retry"
)

type topicFacts struct {
	id            kadm.TopicID
	partitions    int
	maxBytes      int
	cleanupPolicy string
}

// recordLimit is the topic's size limit, within the client's own bounds.
func (f topicFacts) recordLimit() int { return min(max(f.maxBytes, 512), maxRecordBytes) }

func (f topicFacts) compacted() bool { return strings.Contains(f.cleanupPolicy, "compact") }

// ensureTopic creates a topic unless it exists. It looks first, for users who may write to topics but not create them.
func (w *writer) ensureTopic(name string, as TopicGroup) (topicFacts, error) {
	s, ctx, admin := w.sink, w.life, w.admin
	if check := s.config.CheckTopic; check != nil {
		if err := check(name); err != nil {
			return topicFacts{}, err
		}
	}
	facts, err := describeTopic(ctx, admin, name)
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return facts, w.explain("describe topic "+name, err)
	}
	as = w.replicated(name, as)
	created, err := admin.CreateTopic(ctx, int32(cmp.Or(as.Partitions, -1)), int16(cmp.Or(as.Replicas, -1)), as.Settings, name)
	if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
		err = untilKnown(ctx, s.config.Timeout, func() (err error) {
			facts, err = describeTopic(ctx, admin, name)
			return err
		})
	} else if created.ErrMessage != "" {
		err = fmt.Errorf("%w (%s)", err, created.ErrMessage)
	}
	// Brokers that are shutting down or starting say the same as a cluster that is too small.
	if err = w.explain("create topic "+name, err); errors.Is(err, kerr.InvalidReplicationFactor) && as.Replicas <= len(w.advertised) {
		err = change.Transientf("%w", err)
	}
	return facts, err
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
	facts.id, facts.partitions = details[name].ID, len(details[name].Partitions)
	return facts, cmp.Or(err, listErr, details.Error())
}

// untilKnown repeats a request while the brokers have yet to hear of a new topic or leader.
func untilKnown(ctx context.Context, patience time.Duration, request func() error) error {
	deadline := time.Now().Add(patience)
	for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		err := request()
		if !kerr.IsRetriable(err) || time.Now().After(deadline) {
			return err
		}
		if retry.Pause(ctx, wait); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}
