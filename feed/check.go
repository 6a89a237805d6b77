package feed

import (
	"cmp"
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
	// Finished says that the feed has ended with its copy.
	Finished bool
	// Takeover is where it would find that position, if it is the partner's, and Copies says that it would copy the tables.
	Takeover string
	Copies   bool
	// Log is nil unless the source could be asked.
	Log *change.Survey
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
	r.Sink.Add(f.checkDeadLetters(ctx)...)
	known := unread == nil
	if known && f.checkPartner(ctx, s, &r) {
		s, known = seen{}, false
	}
	// Without the state, what has the feed's name at the source may well be its own.
	plan := change.Plan{Begun: s.checkpoint != nil || !known || f.config.Start == StartAtPoint, Reads: f.config.Start == StartSnapshot}
	if s.started() {
		c := s.checkpoint
		if r.Sink.Add(f.checkMode(c)); c.Finished {
			r.Finished = true
			return r
		}
		r.Position, plan.Dictionary = c.resume().Position, s.sourceDictionary()
		plan.Reads = c.unfinished() || len(s.Requests) > 0
	}
	plan.Reads = plan.Reads || f.config.Transform.Unlogged == transform.LookUp
	if source, can := f.config.Source.(change.Inspector); can {
		r.Source.Add(source.Inspect(ctx, plan)...)
	}
	if !errors.Is(errors.Join(r.Source...), change.ErrTransient) {
		r.Source.Add(f.checkLog(ctx, s, known, &r))
	}
	return r
}

// checkLog examines the feed's position or, if it is known to have none, its start. It does not repeat a problem that
// keeps it from asking.
func (f *Feed) checkLog(ctx context.Context, s seen, stateIsKnown bool, r *Report) error {
	log, at, err := f.connectAside(ctx, s)
	if err == nil {
		defer log.Close()
		if survey, err := log.Survey(ctx); err == nil {
			r.Log = &survey
		}
		if s.started() {
			err = f.checkPosition(ctx, log, s, at)
		} else if stateIsKnown && r.Source.Err() == nil {
			err = f.checkStart(ctx, log)
		}
	}
	switch {
	case err == nil, r.Source.Err() != nil && (errors.Is(err, change.ErrConfig) || !s.started()):
		return nil
	case errors.Is(err, change.ErrConfig):
		return err
	}
	return &change.Problem{Kind: "position", Cause: err.Error()}
}

func (f *Feed) checkStart(ctx context.Context, log change.Log) error {
	starting, err := f.starting(log)
	if err == nil && f.config.Start == StartAtPoint {
		err = starting.Check(ctx)
	}
	return cmp.Or(err, f.findLast(ctx, log))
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
