package takeover

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/retry"
)

const signalPause = time.Second

// SignalTopic is a connector's Kafka channel: the first partition of a topic, in which its signals have its prefix as their key.
type SignalTopic struct {
	Cluster              *Cluster
	Topic, Group, Prefix string
}

// Listen implements feed.SignalChannel. Without a place it begins where the connector's group has got to, or else at the end.
func (s SignalTopic) Listen(ctx context.Context, place *int64, hear func(next int64, signals []feed.Signal)) error {
	client, err := s.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		signals, next, err := s.read(ctx, client, place)
		if err != nil {
			return s.Cluster.Explain("read the signals in topic "+s.Topic, err)
		}
		place = &next
		hear(next, signals)
		if !retry.Pause(ctx, signalPause) {
			return ctx.Err()
		}
	}
}

func (s SignalTopic) read(ctx context.Context, client *kgo.Client, place *int64) (signals []feed.Signal, next int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, s.Cluster.Timeout)
	defer cancel()
	admin := kadm.NewClient(client)
	end, err := s.offset(admin.ListCommittedOffsets(ctx, s.Topic))
	start, startErr := s.offset(admin.ListStartOffsets(ctx, s.Topic))
	if err = errors.Join(err, startErr); err != nil {
		return nil, 0, err
	}
	if next = end; place != nil {
		next = *place
	} else if offsets, err := admin.FetchOffsets(ctx, s.Group); err == nil { // the account may not see the group
		if committed, has := offsets.Lookup(s.Topic, 0); has && committed.At >= 0 {
			next = committed.At
		}
	}
	if next < start || next > end { // the topic has lost its oldest, or has been made again
		next = start
	}
	if next < end {
		client.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.Topic: {0: kgo.NewOffset().At(next)}})
		defer client.PurgeTopicsFromConsuming(s.Topic)
	}
	for next < end {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, 0, err
		}
		for record := range fetches.RecordsAll() {
			if next = record.Offset + 1; !record.Attrs.IsControl() && string(record.Key) == s.Prefix {
				var signal feed.Signal
				_ = json.Unmarshal(record.Value, &signal) // the feed warns of one without a type
				signals = append(signals, signal)
			}
		}
	}
	return signals, next, nil
}

// offset takes a topic that is yet to be made for an empty one.
func (s SignalTopic) offset(listed kadm.ListedOffsets, err error) (int64, error) {
	found, _ := listed.Lookup(s.Topic, 0)
	if err == nil && !errors.Is(listed.Error(), kerr.UnknownTopicOrPartition) {
		err = listed.Error()
	}
	return max(found.Offset, 0), err
}
