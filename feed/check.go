package feed

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/transform"
)

// Report is what would go wrong with a feed's next run.
type Report struct {
	// Position is where it would resume, and is empty for a first run.
	Position     change.Position
	Source, Sink change.Problems
}

// Check examines the feed's sink, source and position. It changes nothing, and the feed may be running.
func (f *Feed) Check(ctx context.Context) (r Report) {
	if store, can := f.config.Sink.(change.Store); can {
		r.Sink = store.Check(ctx)
	}
	var s seen
	var unread error
	// A sink that has not answered once is not waited for again.
	if unread = r.Sink.Err(); !errors.Is(unread, change.ErrTransient) {
		if s, unread = f.look(ctx); r.Sink.Err() == nil {
			r.Sink.Add(unread)
		}
	}
	// Without the state, what has the feed's name at the source may well be its own.
	plan := change.Plan{Begun: s.checkpoint != nil || unread != nil, Reads: f.config.Start == StartSnapshot}
	if s.started() {
		c := s.checkpoint
		if r.Sink.Add(f.checkMode(c)); c.Finished {
			return r
		}
		r.Position, plan.Dictionary = c.resume().Position, s.sourceDictionary()
		plan.Reads = c.Unlisted || c.Copying != nil || len(s.Requests) > 0
	} else if unread == nil {
		r.Source.Add(f.checkStart())
	}
	plan.Reads = plan.Reads || f.config.Transform.Unlogged == transform.LookUp
	if source, can := f.config.Source.(change.Inspector); can {
		r.Source.Add(source.Inspect(ctx, plan)...)
	}
	if s.started() && !errors.Is(errors.Join(r.Source...), change.ErrTransient) {
		r.Source.Add(f.checkResuming(ctx, s, r.Source))
	}
	return r
}

// checkResuming does not repeat a problem that keeps it from asking.
func (f *Feed) checkResuming(ctx context.Context, s seen, known change.Problems) error {
	log, at, err := f.connectAside(ctx, s)
	if err == nil {
		defer log.Close()
		err = f.checkPosition(ctx, log, s, at)
	}
	switch {
	case err == nil, known.Err() != nil && errors.Is(err, change.ErrConfig):
		return nil
	case errors.Is(err, change.ErrConfig):
		return err
	}
	return &change.Problem{Kind: "position", Cause: err.Error()}
}

func (f *Feed) checkStart() error {
	if f.config.Start != StartSnapshot && f.config.Start != StartNow {
		return change.Configf("the feed has no checkpoint, and --start %s is not available yet: this version cannot begin in the past; "+
			"use --start snapshot or --start now, or, to resume a feed, give the --name, --to and --state that it had", f.config.Start)
	}
	return nil
}

func (f *Feed) checkMode(c *checkpoint) error {
	switch {
	case c.OnlyCopy && !f.config.OnlyCopy && c.Finished:
		return change.Configf("the feed ended with its copy, and has not kept its place in the log: use another --name, or run `tailrace drop` and start again")
	case !c.OnlyCopy && f.config.OnlyCopy:
		return change.Configf("the feed is one that streams, and snapshot.mode=initial_only would end it for good: use `tailrace recopy`, or another --name")
	}
	return nil
}
