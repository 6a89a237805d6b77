package feed

import (
	"context"
	"errors"
	"maps"

	"github.com/tailrace-cdc/tailrace/change"
)

// draft is a sink that only holds a copy of a feed's state.
type draft change.State

func (draft) Traits() change.Traits {
	return change.Traits{Transactional: true, WholeTransactions: true, CommitPause: idlePause}
}

func (d draft) Open(context.Context) (change.Writer, change.State, error) {
	return d, maps.Clone(change.State(d)), nil
}

func (d draft) Commit(_ context.Context, _ change.Mark, entries []change.Entry) error {
	change.State(d).Apply(entries)
	return nil
}

func (d draft) Peek(context.Context) ([]byte, error) { return d[change.CheckpointKey], nil }

func (draft) Drop(context.Context) error { return errors.ErrUnsupported }

func (draft) Life() context.Context { return context.Background() }

func (draft) Close() error { return nil }

func (draft) Write(context.Context, change.Delivery) error { return errors.ErrUnsupported }
