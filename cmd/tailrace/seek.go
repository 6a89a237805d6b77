package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/secret"
)

const tablesShown = 20

type seekCommand struct {
	feedFlags
	Where       string `arg:"" optional:"" help:"next (past one transaction), now, earliest, a time such as -2h, or a position."`
	DryRun      bool   `help:"Say what it would skip, and change nothing."`
	Repair      bool   `help:"Have the next run mend the sink for what is skipped."`
	OtherServer bool   `help:"Move the feed to a server that does not continue its log, such as a restored backup."`
}

func (c *seekCommand) Run(ctx context.Context) (err error) {
	to := feed.Destination{Next: c.Where == "next", End: c.Where == feed.StartNow}
	if !to.Next && !to.End && c.Where != earliest {
		if to.Point, err = parsePoint(c.Where, time.Now()); errors.Is(err, errBadValue) {
			err = errors.New("use next, now, earliest, a time such as 2026-03-01T12:00:00Z or -2h, or a position")
		}
		if err != nil {
			return change.Configf("%q is not a place to seek: %w", secret.Mask(c.Where), err)
		}
	}
	f, err := c.existing("move")
	if err != nil {
		return err
	}
	moved, err := f.Seek(ctx, to, feed.SeekOptions{DryRun: c.DryRun, Repair: c.Repair, OtherServer: c.OtherServer})
	if ctx.Err() != nil && err != nil {
		return errInterrupted
	} else if err != nil {
		return err
	}
	c.say(moved)
	return nil
}

func (c *seekCommand) say(s feed.Seek) {
	switch {
	case !s.Moves():
		say("Feed %s has no change to skip.", c.Name)
	case c.DryRun:
		say("Feed %s would move from %s to %s: %s.", c.Name, s.From, s.To, describeLoss(s))
	default:
		say("Moved feed %s from %s to %s: %s.", c.Name, s.From, s.To, describeLoss(s))
	}
	tables := slices.SortedFunc(maps.Keys(s.Tables), func(x, y string) int { return cmp.Or(cmp.Compare(s.Tables[y], s.Tables[x]), cmp.Compare(x, y)) })
	for _, table := range tables[:min(tablesShown, len(tables))] {
		say("  %s: %s", table, counted(s.Tables[table], "change"))
	}
	if len(tables) > tablesShown {
		say("  and %s", counted(len(tables)-tablesShown, "other table"))
	}
	switch {
	case c.DryRun:
	case c.Repair:
		say("The next run mends the sink.")
	case s.Moves() && !s.Back && s.Mendable:
		say("The sink will lack those changes. `tailrace verify --repair` or `tailrace recopy` mends its rows.")
	}
}

func describeLoss(s feed.Seek) string {
	if s.Back {
		return "the changes between are delivered again"
	}
	text := counted(s.Changes, "change")
	if s.SchemaChanges > 0 {
		text += " and " + counted(s.SchemaChanges, "schema change")
	}
	if s.Transactions == 1 {
		text += " in transaction " + s.Last
	} else {
		text += " in " + counted(s.Transactions, "transaction")
	}
	switch {
	case s.Uncounted == "":
		return "that skips " + text
	case s.Transactions == 0:
		return "the changes between are not counted; " + s.Uncounted
	}
	return "that skips at least " + text + "; " + s.Uncounted
}
