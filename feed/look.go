package feed

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// seen is a feed's state as another process finds it.
type seen struct {
	change.Look
	stored
}

func (s seen) started() bool { return s.checkpoint != nil && s.checkpoint.Position != "" }

func (s stored) sourceDictionary() change.Dictionary {
	state := snapshot.WithoutTasks(s.layers.dictionary())
	maps.DeleteFunc(state, func(key string, _ []byte) bool { return strings.HasPrefix(key, shapePrefix) })
	return state
}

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
		c, _ := openCheckpoint(s.State[change.CheckpointKey]) // a copy, since translating changes it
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
