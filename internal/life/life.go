// Package life is the part of a sink's writer that dies once, of one cause, and gives that cause to every later call.
package life

import (
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/retry"
)

var errClosed = errors.New("the sink is closed")

// Life is the context of change.Writer's Life.
type Life struct {
	context.Context
	// Die does nothing to one that has ended.
	Die context.CancelCauseFunc
}

// New returns one that has not ended.
func New() *Life {
	ctx, die := context.WithCancelCause(context.Background())
	return &Life{ctx, die}
}

// End is Die for a writer that is closed.
func (l *Life) End() { l.Die(errClosed) }

// Unless runs a commit unless the writer is dead. Its failure is the writer's end: a sync that has failed once may seem
// to work next time.
func (l *Life) Unless(commit func() error) error {
	if l.Err() != nil {
		return context.Cause(l)
	}
	err := commit()
	if err != nil {
		l.Die(err)
	}
	return err
}

// Sleep returns early, with the cause, if the writer dies.
func (l *Life) Sleep(span time.Duration) error {
	retry.Pause(l, span)
	return context.Cause(l)
}

// Send queues a writer's work, unless it dies or ctx ends first.
func Send[T any](ctx context.Context, l *Life, queue chan<- T, work T) error {
	if l.Err() == nil {
		select {
		case queue <- work:
		case <-l.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return context.Cause(l)
}
