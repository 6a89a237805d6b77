package main

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/kafkaclient"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
)

func setUpKafka(s *settings) setup[change.Sink] {
	var ofHistory kafkaclient.Security
	return setup[change.Sink]{
		options: append([]option{
			{definition.HistoryLogin + "OPTION", "kafka", custom("VALUE", func(text string) error {
				options := securityOptions(&ofHistory, "", "")
				if i := indexOfOption(options, s.blanks[0]); i >= 0 {
					return options[i].value.set(text)
				}
				return explainf("it takes only security.protocol, and the options that begin with sasl. and ssl.")
			}),
				"The login of a connector's schema history. It counts only if the sink has no other."},
			{"compression.type", "kafka", oneOf(&s.kafka.Compression, "none", "gzip", "snappy", "lz4", "zstd"),
				"How records are compressed."},
			{"topic.creation.default.partitions", "kafka", count(&s.kafka.Partitions).byDefault("the broker's"),
				"The partitions of each event topic that the feed creates."},
			{"topic.creation.default.replication.factor", "kafka", count(&s.kafka.Replicas).byDefault("the broker's, or up to 3 if that is 1"),
				"The replicas of each topic that the feed creates."},
		}, securityOptions(&s.kafka.Security, "", "kafka")...),
		prepare: func() error {
			s.kafka.Security = orHistorys(s.kafka.Security, ofHistory)
			return nil
		},
		build: func(f *feedFlags, _ *feed.Config) (change.Sink, error) { return kafka.New(s.kafkaSinkConfig(f)) },
	}
}

func (s *settings) kafkaSinkConfig(f *feedFlags) kafka.Config {
	c := s.kafka
	c.URL, c.Feed, c.Timeout, c.Logger = f.To, f.Name, s.timeout, s.logger
	c.Security = s.renewing(c.Security, kafkaclient.Sink)
	return c
}
