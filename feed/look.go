package feed

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// seen is a feed's state as another process finds it.
type seen struct {
	change.Look
	stored
}

// sealed returns the checkpoint as it is stored, which differs after each commit.
func (s seen) sealed() []byte { return s.State[change.CheckpointKey] }

var (
	errNoCheckpoint = change.Configf("the feed has no checkpoint: run it first, or give the --name, --to and --state that it runs with")
	errFinished     = change.Configf("the feed has ended with its copy, and will not run again: copy the table under another --name")
)

// look reads the state without opening the sink.
func (f *Feed) look(ctx context.Context) (s seen, err error) {
	store, can := f.config.Sink.(change.Store)
	if !can {
		return s, errors.New("this sink's state can be read only by running the feed")
	}
	// A running feed may replace its dictionary between the reads of two entries.
	for range 10 {
		if s.Look, err = store.Look(ctx); err != nil {
			return seen{}, err
		}
		if s.stored, err = loadState(s.State); err == nil {
			return s, nil
		}
	}
	return seen{}, err
}

// lookAtStarted is look for what can be done only to a feed that has a position.
func (f *Feed) lookAtStarted(ctx context.Context) (seen, error) {
	s, err := f.look(ctx)
	if err == nil && !s.started() {
		err = errNoCheckpoint
	}
	return s, err
}

type surveyedLog interface {
	change.Log
	change.Surveyor
}

// connectAside connects to the source, and returns the place in its log from which the feed reads, if it has started.
func (f *Feed) connectAside(ctx context.Context, s seen) (_ surveyedLog, at change.Position, err error) {
	log, err := f.config.Source.Connect(ctx)
	if err != nil {
		return nil, "", err
	}
	surveyed, can := log.(surveyedLog)
	if !can {
		err = errors.New("this source can be asked only by running the feed")
	} else if s.started() {
		c, _ := openCheckpoint(s.sealed()) // a copy, since translating changes it
		err = c.translate(ctx, log)
		at = c.resume().Position
	}
	if err != nil {
		log.Close()
		return nil, "", err
	}
	return surveyed, at, nil
}

// checkPosition reports a gap. A running feed lets the server discard the log behind it, which is none.
func (f *Feed) checkPosition(ctx context.Context, log surveyedLog, s seen, at change.Position) error {
	gap := log.CheckPosition(ctx, at)
	if gap == nil || errors.Is(gap, change.ErrTransient) {
		return gap
	}
	if now, err := f.look(ctx); err == nil && now.started() && now.checkpoint.resume().Position != s.checkpoint.resume().Position {
		return nil
	}
	return gap
}

// isStopped reports whether the sink or the source knows that the feed is not running.
func (f *Feed) isStopped(ctx context.Context, s seen) bool {
	running := s.Running
	if running == nil {
		log, _, err := f.connectAside(ctx, s)
		if err != nil {
			return false
		}
		defer log.Close()
		if replica, is := log.(change.Replica); is {
			running = replica.IsReading(ctx, s.sourceDictionary())
		} else if survey, err := log.Survey(ctx); err == nil {
			running = survey.Running
		}
	}
	return running != nil && !*running
}

func (s seen) isCopying(state change.Dictionary, table change.TableName) bool {
	return s.checkpoint.Unlisted || snapshot.Copies(state, table)
}

func (s seen) isMending(state change.Dictionary, table change.TableName) bool {
	return s.checkpoint.Gap && !s.checkpoint.GapListed || state[mendKey(table)] != nil
}

// precedes reports whether the feed may be before a position.
func (s seen) precedes(log change.Log, p change.Position) bool {
	return p != "" && (s.checkpoint.Source != log.Server().Identity || log.(change.Ordered).Precedes(s.checkpoint.resume().Position, p))
}
