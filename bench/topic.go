package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// topic is an output with one partition.
type topic struct {
	broker *testserver.Kafka
	name   string
	admin  *kadm.Client
}

func (b *bench) newTopic(ctx context.Context, from source, prefix string, settings map[string]*string) (*topic, error) {
	if err := b.startBroker(ctx); err != nil {
		return nil, err
	}
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(b.broker.Addr()), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return nil, err
	}
	t := &topic{b.broker, prefix + "." + from.table, admin}
	if _, err := admin.CreateTopic(ctx, 1, 1, settings, t.name); err != nil {
		admin.Close()
		return nil, fmt.Errorf("create topic %s: %w", t.name, err)
	}
	return t, await(ctx, "the topic's leader", 20*time.Millisecond, func() (bool, error) {
		_, err := t.length(ctx)
		return err == nil, nil
	})
}

func (t *topic) url() string { return "kafka://" + t.broker.Addr() }

func (t *topic) length(ctx context.Context) (int, error) {
	offsets, err := t.admin.ListEndOffsets(ctx, t.name)
	end, _ := offsets.Lookup(t.name, 0)
	return int(end.Offset), errors.Join(err, offsets.Error())
}

func (t *topic) read(ctx context.Context, visit func([]byte) error) error {
	end, err := t.length(ctx)
	if err != nil || end == 0 {
		return err
	}
	return t.consume(ctx, func(record *kgo.Record) (done bool, err error) {
		if !record.Attrs.IsControl() {
			err = visit(record.Value)
		}
		return record.Offset+1 >= int64(end), err
	})
}

// consume follows the topic from its start as a read-committed consumer. It visits the markers that end transactions
// too, since the last offset may be one.
func (t *topic) consume(ctx context.Context, visit func(*kgo.Record) (done bool, err error)) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(t.broker.Addr()), kgo.ConsumeTopics(t.name),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(500*time.Millisecond))
	if err != nil {
		return err
	}
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("consume %s: %w", t.name, err)
		}
		for record := range fetches.RecordsAll() {
			if done, err := visit(record); done || err != nil {
				return err
			}
		}
	}
}

func (t *topic) remove(ctx context.Context) error {
	defer t.admin.Close()
	_, err := t.admin.DeleteTopic(ctx, t.name)
	return err
}
