package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tailrace-cdc/tailrace/feed"
)

type verifyCommand struct {
	feedFlags
	Only   []string `arg:"" optional:"" name:"table" help:"Compare only these of the feed's tables."`
	Repair bool     `help:"Have the feed send the difference, and compare again. A stopped feed is run meanwhile."`
	Limit  uint16   `default:"100" placeholder:"ROWS" help:"The most rows to name in each table. Default: 100."`
	JSON   bool     `help:"Print the result as JSON."`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	f, err := c.existing("verify")
	if err != nil {
		return err
	}
	options := feed.VerifyOptions{Tables: c.Only, Named: int(c.Limit), Repair: c.Repair}
	if !c.JSON {
		options.OnFound = func(found feed.Verification) {
			if sayVerdicts(found.Tables); found.Gap != "" {
				say("The feed has lost its place in the log, so it cannot go on until --repair moves it to the log's end.")
			}
		}
	}
	v, err := f.Verify(ctx, options)
	switch {
	case ctx.Err() != nil:
		return errInterrupted
	case err != nil:
	case c.JSON:
		err = errors.Join(sayJSON(v), v.Err())
	default:
		if err = v.Err(); v.After != nil {
			say("After the repair:")
			sayVerdicts(v.After)
		}
	}
	return err
}

func sayVerdicts(tables []feed.Verdict) {
	for _, t := range tables {
		rows := counted(t.Rows, "row")
		counts := fmt.Sprintf("%s missing, %s extra and %s different, of %s", humanize.Comma(t.Missing), humanize.Comma(t.Extra), humanize.Comma(t.Different), rows)
		switch t.State {
		case feed.Refused:
			say("%s: not compared, because %s", t.Table, t.Reason)
		case feed.Behind:
			say("%s: not judged, because %s; so far %s", t.Table, t.Reason, counts)
		case feed.Different:
			say("%s: %s", t.Table, counts)
		case feed.Partial:
			say("%s: no difference in what could be compared, of %s", t.Table, rows)
		case feed.Equal:
			say("%s: equal, %s", t.Table, rows)
		}
		sayDifferences(t)
	}
}

func sayDifferences(t feed.Verdict) {
	unnamed := t.Missing + t.Extra + t.Different
	for _, row := range t.Named {
		var more string
		if unnamed -= row.Count; row.Count > 1 {
			more = ", " + counted(row.Count, "time")
		} else if row.Columns != nil {
			more = " in " + strings.Join(row.Columns, ", ")
		}
		say("  %-9s %s%s", row.Kind, row.Key, more)
	}
	if unnamed > 0 {
		say("  and %s more, which a greater --limit names", humanize.Comma(unnamed))
	}
	if t.Doubtful > 0 {
		say("  not every value of %s could be compared; --repair sends those again", counted(t.Doubtful, "row"))
	}
	if t.Uncompared != nil {
		say("  columns that the feed's options keep from being compared: %s", strings.Join(t.Uncompared, ", "))
	}
}
