package main

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
)

func setUpKafkaSource(*settings) setup[change.Source] {
	return setup[change.Source]{build: func(*feedFlags, *feed.Config) (change.Source, error) {
		return nil, change.Configf("Kafka as a source is not available yet")
	}}
}
