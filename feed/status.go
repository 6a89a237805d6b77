package feed

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// Status says how a feed stands. What could not be found out is nil or empty, and Problems says why.
type Status struct {
	// New says that the feed has no checkpoint, and Finished that it has ended with its copy.
	New, Finished bool
	Running       *bool
	// Source is the identity of the log that Position is in, and Saved the time of the checkpoint.
	Source   string
	Position change.Position
	Saved    time.Time
	Lag      *change.Lag
	Log      *change.Survey

	// Copying is nil when every copy is whole. It has no tables until a first run has listed them.
	Copying *snapshot.Progress
	// Requests holds those that the feed has yet to take, and Failed those whose copies it has given up.
	Requests []Request
	Failed   []snapshot.Failure
	// Stopped has the position of each table that is behind the rest.
	Stopped map[string]change.Position
	// Parked counts the dead letters, and Seeks holds the latest moves.
	Parked int64
	Seeks  []Seek
	// Mending says that the sink is yet to be mended: after a gap, for a repair, or after a recopy.
	Mending bool

	Problems change.Problems
}

// Status asks the sink and the source, each for what it can tell without the other. The feed may be running.
func (f *Feed) Status(ctx context.Context) (status Status) {
	s, err := f.look(ctx)
	status.Problems.Add(err)
	if status.Running, status.New = s.Running, err == nil && !s.started(); s.started() {
		status.describe(s)
	}
	if !status.Finished {
		status.Problems.Add(f.askSource(ctx, s, &status))
	}
	return status
}

func (status *Status) describe(s seen) {
	c := s.checkpoint
	status.Finished, status.Source, status.Position, status.Saved = c.Finished, c.Source, c.Position, s.Saved
	if status.Copying, status.Failed = c.Copying, c.Failed; c.Unlisted {
		status.Copying = new(snapshot.Progress)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Requests)) {
		if r, err := openRequest(key, s.Requests[key]); err != nil {
			status.Problems.Add(&change.Problem{Kind: "request", Warning: true, Cause: err.Error()})
		} else if !slices.Contains(c.Taken, key) {
			status.Requests = append(status.Requests, r)
		}
	}
	status.Parked, status.Seeks, status.Mending = c.Parked, c.Seeks, c.Gap || c.Mending > 0
	status.Stopped = map[string]change.Position{}
	for table, at := range c.Stopped {
		status.Stopped[table] = at.Position
	}
}

func (f *Feed) askSource(ctx context.Context, s seen, status *Status) error {
	log, at, err := f.connectAside(ctx, s)
	if err != nil {
		return err
	}
	defer log.Close()
	survey, err := log.Survey(ctx)
	if err != nil {
		return err
	}
	if status.Log, status.Running = &survey, cmp.Or(status.Running, survey.Running); at == "" {
		return nil
	}
	if err := f.checkPosition(ctx, log, s, at); err != nil {
		return err
	}
	lag, err := log.Lag(ctx, at)
	if err == nil {
		status.Lag = &lag
	}
	return err
}

// Stored returns what the checkpoint says of a feed, without asking its source.
func (f *Feed) Stored(ctx context.Context) (status Status, err error) {
	s, err := f.look(ctx)
	if status.New = err == nil && !s.started(); s.started() {
		status.describe(s)
	}
	return status, err
}

// Gauge measures the log after a position, on a connection of its own.
func (f *Feed) Gauge(ctx context.Context, at change.Position) (change.Backlog, error) {
	if source, can := f.config.Source.(change.Gauger); can {
		return source.Gauge(ctx, at)
	}
	return change.Backlog{}, errors.ErrUnsupported
}
