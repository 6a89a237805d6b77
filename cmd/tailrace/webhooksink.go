package main

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
)

func setUpWebhook(*settings) setup[change.Sink] {
	return setup[change.Sink]{build: func(*feedFlags, *feed.Config) (change.Sink, error) {
		return nil, change.Configf("a webhook is not available yet")
	}}
}
