package main

import "github.com/tailrace-cdc/tailrace/change"

type serveCommand struct{}

func (serveCommand) Run() error { return change.Configf("serve is not available yet") }
