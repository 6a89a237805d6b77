package feed

import (
	"context"

	"github.com/tailrace-cdc/tailrace/change"
)

// begin sets up a new feed. It saves a checkpoint without a position before it touches the source: after a crash,
// that tells a slot made by this feed from one that belongs to something else.
func (f *Feed) begin(ctx context.Context, log change.Log, writer change.Writer, unfinished *checkpoint) (stored, error) {
	log, err := f.starting(log)
	if err != nil {
		return stored{}, err
	}
	intent := &checkpoint{Source: log.Server().Identity}
	if unfinished == nil || unfinished.Source != intent.Source {
		if err := log.Check(ctx); err != nil {
			return stored{}, err
		}
		if err := writer.Commit(ctx, change.Mark{}, []change.Entry{intent.entry()}); err != nil {
			return stored{}, err
		}
	}
	start, err := log.Create(ctx)
	if err != nil {
		return stored{}, err
	}
	copies := f.config.Start == StartSnapshot
	switch {
	case copies:
		f.config.Logger.Info("starting a new feed, with a copy of its tables")
	case f.config.Start == StartAtPoint:
		f.config.Logger.Info("starting a new feed, with the changes that the log has from there", "from", start.Position.Brief())
	default:
		f.config.Logger.Info("starting a new feed: earlier changes and existing rows are not delivered")
	}
	state := copyState{Whole: copies, Unlisted: copies, OnlyCopy: f.config.OnlyCopy}
	first, entries := stored{}.next(&checkpoint{Source: intent.Source, place: place{Position: start.Position}, Since: start.Since, copyState: state}, start.Dictionary)
	return first, writer.Commit(ctx, change.Mark{}, entries)
}

// starting returns the log with a Check and a Create that are for the feed's start.
func (f *Feed) starting(log change.Log) (change.Log, error) {
	_, copies := log.(change.Copier)
	seeker, seeks := log.(change.Seeker)
	switch start := f.config.Start; {
	case start == StartSnapshot && !copies:
		return nil, change.Configf("%w: use --start now or --start earliest", errCannotCopy)
	case start == StartSnapshot, start == StartNow:
		return log, nil
	case start == StartAtPoint && seeks:
		return seeking{log, seeker, f.config.From, f.config.Until}, nil
	}
	return nil, change.Configf("this source cannot begin there: use --start snapshot or --start now")
}

type seeking struct {
	change.Log
	seeker      change.Seeker
	from, until change.Waypoint
}

func (s seeking) Check(ctx context.Context) error { return s.seeker.CheckStart(ctx, s.from, s.until) }

func (s seeking) Create(ctx context.Context) (change.Start, error) {
	return s.seeker.CreateAt(ctx, s.from, s.until)
}
