package main

import "github.com/tailrace-cdc/tailrace/change"

type shadowCommand struct{}

func (shadowCommand) Run() error { return change.Configf("shadow is not available yet") }
