package main

import (
	"cmp"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
)

func setUpKafka(s *settings) setup[change.Sink] {
	return setup[change.Sink]{
		options: append([]option{
			{"compression.type", "kafka", oneOf(&s.kafka.Compression, "none", "gzip", "snappy", "lz4", "zstd")},
			{"topic.creation.default.partitions", "kafka", count(&s.kafka.Partitions)},
			{"topic.creation.default.replication.factor", "kafka", count(&s.kafka.Replicas)},
		}, securityOptions(&s.kafka.Security, kafkaclient.Sink, "kafka")...),
		build: func(f *feedFlags, _ *feed.Config) (change.Sink, error) { return kafka.New(s.kafkaSinkConfig(f)) },
	}
}

func (s *settings) kafkaSinkConfig(f *feedFlags) kafka.Config {
	c := s.kafka
	c.URL, c.Feed, c.Timeout, c.Logger = f.To, f.Name, s.timeout, s.logger
	c.Password = cmp.Or(c.Password, s.getenv(kafkaclient.Sink.PasswordVariable))
	return c
}

func securityOptions(c *kafkaclient.Security, end kafkaclient.End, only string) []option {
	return []option{
		{end.Prefix + "security.protocol", only, oneOf(&c.Protocol, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")},
		{end.Prefix + "sasl.mechanism", only, oneOf(&c.Mechanism, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")},
		{end.Prefix + "sasl.username", only, text(&c.User, "USER")},
		{end.Prefix + "sasl.password", only, text(&c.Password, "PASSWORD")},
		{end.Prefix + "ssl.ca.location", only, text(&c.CAFile, "FILE")},
		{end.Prefix + "ssl.certificate.location", only, text(&c.CertFile, "FILE")},
		{end.Prefix + "ssl.key.location", only, text(&c.KeyFile, "FILE")},
	}
}
