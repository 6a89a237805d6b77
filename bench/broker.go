package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// startBroker starts the broker that all cases share, unless it is running.
func (b *bench) startBroker(ctx context.Context) (err error) {
	if b.broker != nil {
		return nil
	}
	if b.broker, err = testserver.StartKafka(testserver.KafkaOptions{}); err != nil {
		return err
	}
	if err := warmUp(ctx, b.broker); err != nil {
		return fmt.Errorf("warm up Kafka: %w", err)
	}
	return nil
}

// warmUp has the broker compile its write path, which would otherwise be charged to the first engine to use it.
func warmUp(ctx context.Context, broker *testserver.Kafka) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr()), kgo.TransactionalID("warm-up"),
		kgo.DefaultProduceTopic("warm-up"), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	if err != nil {
		return err
	}
	defer producer.Close()
	value := []byte(strings.Repeat("warm-up ", 100))
	for range 200 {
		records := make([]*kgo.Record, 2000)
		for i := range records {
			records[i] = kgo.SliceRecord(value)
		}
		if err := producer.BeginTransaction(); err != nil {
			return err
		}
		if err := producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		if err := producer.EndTransaction(ctx, kgo.TryCommit); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) closeBroker() {
	if b.broker != nil {
		b.broker.Close()
	}
}
