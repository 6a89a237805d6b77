package main

import "github.com/tailrace-cdc/tailrace/change"

type importCommand struct{}

func (importCommand) Run() error { return change.Configf("import is not available yet") }
