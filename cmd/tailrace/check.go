package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
)

type checkCommand struct {
	feedFlags
	JSON bool `help:"Print the report as JSON."`
}

func (c *checkCommand) Run(ctx context.Context) error {
	config, err := c.build()
	if err != nil {
		return err
	}
	report := feed.New(config).Check(ctx)
	if ctx.Err() != nil {
		return errInterrupted
	}
	all := append(report.Source.Findings("source"), report.Sink.Findings("sink")...)
	slices.SortStableFunc(all, func(a, b change.Finding) int { return strings.Compare(a.Level, b.Level) })
	warnings := 0
	for _, f := range all {
		if f.Level == "warning" {
			warnings++
		}
	}
	failures := len(all) - warnings
	if c.JSON {
		err = sayJSON(struct {
			Ready    bool             `json:"ready"`
			Position string           `json:"position,omitempty"`
			Takeover string           `json:"takeover,omitempty"`
			Earliest *earliestReport  `json:"earliest"`
			Problems []change.Finding `json:"problems"`
		}{failures == 0, report.Position.Brief(), report.Takeover, earliestOf(report.Log), all})
	} else {
		for _, f := range all {
			sayFinding(f)
		}
		if e := earliestOf(report.Log); e != nil {
			say("The earliest start is %s.", e)
		}
		if failures == 0 {
			sayReady(report, warnings)
		}
	}
	if failures > 0 {
		return change.Configf("found %s that would stop the feed, and %s", counted(failures, "problem"), counted(warnings, "warning"))
	}
	return err
}

func sayFinding(f change.Finding) {
	say("%s: %s", f.Level, f.Cause)
	if len(f.Tables) > 1 && len(f.SQL) < len(f.Tables) {
		say("  tables: %s", strings.Join(f.Tables, ", "))
	}
	for _, statement := range f.SQL {
		say("    %s;", statement)
	}
	for _, line := range [][2]string{{"", f.Advice}, {"on RDS: ", f.RDS}, {"on Cloud SQL: ", f.CloudSQL}} {
		if line[1] != "" {
			say("  %s%s", line[0], line[1])
		}
	}
	say("")
}

func sayReady(r feed.Report, warnings int) {
	verdict := "The feed is ready for its first run"
	switch {
	case r.Finished:
		verdict = "The feed has ended with its copy"
	case r.Takeover != "":
		verdict = fmt.Sprintf("The feed can take over from the connector's offset in %s, at %s", r.Takeover, cmp.Or(r.Position.Brief(), "the log's end"))
		if r.Copies {
			verdict += ", and will copy the tables, since its snapshot is unfinished"
		}
	case r.Position != "":
		verdict = "The feed can go on from " + r.Position.Brief()
	}
	if warnings > 0 {
		verdict += ", with " + counted(warnings, "warning")
	}
	say("%s.", verdict)
}
