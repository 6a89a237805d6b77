package main

import (
	"context"
	"fmt"
	"math/rand/v2"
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
	// Keys and values vary as real ones do: the JVM discards compiled code at the first record of a new shape.
	value := []byte(strings.Repeat("warm-up ", 500))
	for began := time.Now(); time.Since(began) < 20*time.Second; {
		records := make([]*kgo.Record, 5000)
		for i := range records {
			records[i] = kgo.KeySliceRecord(value[:5+rand.N(1+i%2*200)], value[:700+rand.N(1+i/4000*3000)])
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
