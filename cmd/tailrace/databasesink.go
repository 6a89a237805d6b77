package main

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
)

func setUpDatabase(*settings) setup[change.Sink] {
	return setup[change.Sink]{build: func(*feedFlags, *feed.Config) (change.Sink, error) {
		return nil, change.Configf("a database as a sink is not available yet")
	}}
}
