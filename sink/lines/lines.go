// Package lines writes messages one to a line, to standard output or to a file.
package lines

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// Layout says what a line holds.
type Layout string

// The layouts.
const (
	// Values is a message's value. Tombstones have no line.
	Values Layout = "values"
	// Records is {"topic":…,"key":…,"value":…,"headers":{…}}.
	Records Layout = "records"
)

func (l Layout) traits() change.Traits {
	return change.Traits{ValuesOnly: l != Records, CommitPause: statedir.CommitPause}
}

// queue writes deliveries in order, on a goroutine of its own.
type queue struct {
	life    *life.Life
	pending chan change.Delivery
	// stopped is closed when no write is in progress or to come.
	stopped chan struct{}
}

// startQueue passes each delivery's lines to write, which returns the mark to acknowledge it with.
func startQueue(l *life.Life, layout Layout, write func(lines []byte) (change.Mark, error)) *queue {
	q := &queue{life: l, pending: make(chan change.Delivery, 4), stopped: make(chan struct{})}
	go func() {
		defer close(q.stopped)
		defer panics.Recover(l.Die)
		var rendered []byte
		for q.life.Err() == nil {
			select {
			case <-q.life.Done():
			case d := <-q.pending:
				lines := d.Messages.Values
				if layout == Records || slices.ContainsFunc(d.Messages.List, hasOtherThanJSON) {
					rendered = layout.appendLines(rendered[:0], d.Messages)
					lines = rendered
				}
				mark, err := write(lines)
				if err != nil {
					l.Die(err)
					return
				}
				d.Ack(mark)
			}
		}
	}()
	return q
}

func (q *queue) Write(ctx context.Context, d change.Delivery) error {
	return life.Send(ctx, q.life, q.pending, d)
}

// ErrNoReader is a closed pipe.
var ErrNoReader = errors.New("the program that read standard output has ended: the feed goes on from its checkpoint when run again")

func outputError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EPIPE):
		return ErrNoReader
	}
	return fmt.Errorf("%w: make room on that disk or repair it, and run again; nothing is lost", err)
}
