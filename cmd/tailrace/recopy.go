package main

import (
	"context"
	"errors"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

var errInterrupted = errors.New("interrupted")

type recopyCommand struct {
	feedFlags
	Table string  `arg:"" optional:"" help:"SCHEMA.TABLE or DATABASE.TABLE, or the table's name alone."`
	Where *string `placeholder:"SQL" help:"Copy only the rows that meet this condition, and send no truncate event first."`
}

func (c *recopyCommand) Run(ctx context.Context) error {
	f, err := c.existing("ask")
	if err != nil {
		return err
	}
	var where string
	if c.Where != nil {
		// An unset shell variable must not turn into a truncate.
		if where = strings.TrimSpace(*c.Where); where == "" {
			return change.Configf("--where is empty: give a condition, or leave it out to copy the whole table")
		}
	}
	receipt, err := f.Recopy(ctx, c.Table, where)
	if err != nil {
		return err
	}
	var rows string
	switch truncated := receipt.Truncated; {
	case where != "":
		rows = "its rows where " + where
	case len(truncated) == len(receipt.Tables):
		rows = "all its rows, after a truncate event"
	case len(truncated) == 0 && receipt.Swept:
		rows = "all its rows"
	case len(truncated) == 0:
		rows = "all its rows, with no truncate event, so consumers keep any that it no longer has"
	default:
		rows = "all its rows, after a truncate event only for " + change.Subject(truncated)
	}
	say("Asked feed %s to copy %s: %s.", c.Name, change.Subject(receipt.Tables), rows)
	switch {
	case !receipt.Swept:
	case where == "" || receipt.Anywhere:
		say("Any row of it that the source no longer has is removed from the sink.")
	default:
		say("The sink's rows that meet the condition, and that the source no longer has, are removed.")
	}
	switch running := receipt.Running; {
	case running == nil:
		say("It begins now if the feed is running, or else at its next run; `tailrace status` follows it.")
	case *running:
		say("The feed is running, so it begins now; `tailrace status` follows it.")
	default:
		say("The feed is stopped, so it begins at the next run.")
	}
	return nil
}
