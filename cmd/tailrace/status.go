package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

type statusCommand struct {
	feedFlags
	JSON bool `help:"Print the status as JSON."`
}

// statusReport is the status as --json gives it. What is not known is null.
type statusReport struct {
	Name     string             `json:"name"`
	State    string             `json:"state"`
	Source   string             `json:"source,omitempty"`
	Position string             `json:"position,omitempty"`
	Saved    time.Time          `json:"saved,omitzero"`
	Lag      *lagReport         `json:"lag"`
	Earliest *earliestReport    `json:"earliest"`
	Copying  *snapshot.Progress `json:"copying"`
	Requests []requestReport    `json:"requests"`
	Failed   []snapshot.Failure `json:"failed_copies"`
	Stopped  map[string]string  `json:"stopped_tables"`
	Parked   int64              `json:"dead_letters"`
	Seeks    []feed.Seek        `json:"seeks"`
	Mending  bool               `json:"mending"`
	Problems []change.Finding   `json:"problems"`
}

type lagReport struct {
	Bytes   int64   `json:"bytes"`
	Seconds float64 `json:"seconds"`
	AtMost  bool    `json:"seconds_at_most,omitempty"`
}

type earliestReport struct {
	Position string    `json:"position"`
	Time     time.Time `json:"time,omitzero"`
	Limit    string    `json:"limit"`
	Bytes    int64     `json:"bytes_kept"`
}

func earliestOf(s *change.Survey) *earliestReport {
	if s == nil || s.Limit == "" {
		return nil
	}
	return &earliestReport{cmp.Or(s.Earliest.Brief(), feed.StartNow), s.Since.UTC(), s.Limit, s.Bytes}
}

func (e *earliestReport) String() string {
	var since string
	if !e.Time.IsZero() {
		since = fmt.Sprintf(", or %s (%s)", change.Waypoint{Time: e.Time}, ago(e.Time))
	}
	return e.Position + since + ", because " + e.Limit
}

type requestReport struct {
	Tables []string  `json:"tables"`
	Where  string    `json:"where,omitempty"`
	Repair bool      `json:"repair,omitempty"`
	Asked  time.Time `json:"asked"`
}

func (c *statusCommand) Run(ctx context.Context) error {
	f, err := c.existing("describe")
	if err != nil {
		return err
	}
	status := f.Status(ctx)
	if ctx.Err() != nil {
		return errInterrupted
	}
	if report := newStatusReport(c.Name, status); c.JSON {
		err = sayJSON(report)
	} else {
		report.say()
	}
	return errors.Join(status.Problems.Err(), err)
}

func stateOf(s feed.Status) string {
	switch {
	case s.Finished:
		return "finished"
	case s.Running != nil && *s.Running:
		return "running"
	case s.New:
		return "new"
	case s.Running != nil && s.Position != "":
		return "stopped"
	}
	return "unknown"
}

func newStatusReport(name string, s feed.Status) statusReport {
	r := statusReport{
		Name: name, State: stateOf(s), Source: s.Source, Position: s.Position.Brief(), Saved: s.Saved.UTC(), Copying: s.Copying,
		Requests: []requestReport{}, Failed: append([]snapshot.Failure{}, s.Failed...), Stopped: map[string]string{}, Problems: s.Problems.Findings(""),
		Parked: s.Parked, Seeks: append([]feed.Seek{}, s.Seeks...), Mending: s.Mending,
	}
	if s.Lag != nil {
		r.Lag = &lagReport{s.Lag.Bytes, s.Lag.Time.Round(time.Millisecond).Seconds(), s.Lag.AtMost}
	}
	r.Earliest = earliestOf(s.Log)
	for _, request := range s.Requests {
		r.Requests = append(r.Requests, requestReport{change.Spelled(request.Tables), request.Where, request.Repair, request.Asked})
	}
	for table, at := range s.Stopped {
		r.Stopped[table] = at.Brief()
	}
	return r
}

func row(label, format string, args ...any) { say("%-9s %s", label, fmt.Sprintf(format, args...)) }

func ago(t time.Time) string { return roughly(max(0, time.Since(t))) + " ago" }

var stateWords = map[string]string{
	"running": "is running", "stopped": "is stopped", "finished": "has ended with its copy",
	"new":     "has no checkpoint: it has not run, or has another --name, --to or --state",
	"unknown": "may be running or stopped",
}

func (r statusReport) say() {
	row("Feed", "%s %s", r.Name, stateWords[r.State])
	if r.Position != "" {
		row("Source", "%s", r.Source)
		row("Position", "%s, saved %s", r.Position, ago(r.Saved))
		if r.State != "finished" {
			row("Lag", "%s", r.Lag)
		}
	}
	if e := r.Earliest; e != nil {
		row("Earliest", "%s", e)
		row("Log kept", "%s", humanize.Bytes(uint64(e.Bytes)))
	}
	r.sayCopies()
	for _, table := range slices.Sorted(maps.Keys(r.Stopped)) {
		row("Stopped", "%s at %s", table, r.Stopped[table])
	}
	r.sayIncidents()
	// The first error is the command's own last line.
	first := slices.IndexFunc(r.Problems, func(f change.Finding) bool { return f.Level == "error" })
	for i, f := range r.Problems {
		if i != first {
			row("Problem", "%s", f.Cause)
		}
	}
}

func (r statusReport) sayIncidents() {
	if r.Parked > 0 {
		row("Parked", "%s", counted(r.Parked, "dead letter"))
	}
	for _, s := range r.Seeks {
		row("Moved", "%s from %s to %s: %s", ago(s.Time), s.From, s.To, describeLoss(s))
	}
	if r.Mending {
		row("Mending", "the sink, where it differs from the source")
	}
}

func (r statusReport) sayCopies() {
	switch p := r.Copying; {
	case p != nil && p.Left == 0:
		row("Copying", "every table, none begun")
	case p != nil:
		row("Copying", "%s left", counted(p.Left, "table"))
		for _, t := range p.Active {
			row("", "%s: %s", t.Table, describeRows(t))
		}
	case r.Position != "":
		row("Copying", "nothing")
	}
	for _, request := range r.Requests {
		var where string
		if request.Where != "" {
			where = " where " + request.Where
		} else if request.Repair {
			where = " to be repaired"
		}
		row("Requested", "%s%s, %s", strings.Join(request.Tables, ", "), where, ago(request.Asked))
	}
	for _, f := range r.Failed {
		row("Given up", "%s where %s: %s", f.Table, f.Where, f.Cause)
	}
}

func (l *lagReport) String() string {
	switch {
	case l == nil:
		return "not known"
	case l.Bytes == 0:
		return "none"
	}
	text := roughly(time.Duration(l.Seconds * float64(time.Second)))
	if l.AtMost {
		text = "at most " + text
	}
	return text + ", and " + humanize.Bytes(uint64(l.Bytes)) + " of log"
}
