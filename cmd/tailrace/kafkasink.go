package main

import (
	"cmp"
	"log/slog"
	"os"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
)

func setUpKafka(s *settings) setup[change.Sink] {
	return setup[change.Sink]{
		options: []option{
			{"compression.type", "kafka", oneOf(&s.kafka.Compression, "none", "gzip", "snappy", "lz4", "zstd")},
			{"topic.creation.default.partitions", "kafka", count(&s.kafka.Partitions)},
			{"topic.creation.default.replication.factor", "kafka", count(&s.kafka.Replicas)},
			{"security.protocol", "kafka", oneOf(&s.kafka.Protocol, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")},
			{"sasl.mechanism", "kafka", oneOf(&s.kafka.Mechanism, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")},
			{"sasl.username", "kafka", text(&s.kafka.User, "USER")},
			{"sasl.password", "kafka", text(&s.kafka.Password, "PASSWORD")},
			{"ssl.ca.location", "kafka", text(&s.kafka.CAFile, "FILE")},
			{"ssl.certificate.location", "kafka", text(&s.kafka.CertFile, "FILE")},
			{"ssl.key.location", "kafka", text(&s.kafka.KeyFile, "FILE")},
		},
		build: func(f *feedFlags, _ *feed.Config) (change.Sink, error) {
			c := s.kafka
			c.URL, c.Feed, c.Timeout, c.Logger = f.To, f.Name, s.timeout, slog.Default()
			c.Password = cmp.Or(c.Password, os.Getenv("KAFKA_PASSWORD"))
			return kafka.New(c)
		},
	}
}
