// Consumer reads the order service's events from Kafka, and prints what a warehouse would ship.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	broker := flag.String("broker", "127.0.0.1:9092", "Kafka's address")
	flag.Parse()
	log.Fatal(consume(context.Background(), *broker))
}

func consume(ctx context.Context, broker string) error {
	// Reading only what is committed is what keeps a feed's crash from repeating an event.
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumeTopics("outbox.event.order"), kgo.MetadataMinAge(time.Second))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		for record := range fetches.RecordsAll() {
			if err := handle(record); err != nil {
				return err
			}
		}
	}
}

func handle(record *kgo.Record) error {
	headers := map[string]string{}
	for _, h := range record.Headers {
		headers[h.Key] = string(h.Value)
	}
	if headers["type"] != "OrderPlaced" {
		return nil
	}
	var order struct {
		Item     string
		Quantity int
	}
	if err := json.Unmarshal(record.Value, &order); err != nil {
		return fmt.Errorf("event %s: %w", headers["id"], err)
	}
	fmt.Printf("order %s: ship %d × %s\n", record.Key, order.Quantity, order.Item)
	return nil
}
