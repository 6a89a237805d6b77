// Package lines writes messages one to a line, to standard output or to a file.
package lines

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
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

// Lines are visible as soon as they are written, so a commit need not hurry.
func (l Layout) traits() change.Traits {
	return change.Traits{ValuesOnly: l != Records, CommitPause: 200 * time.Millisecond}
}

var errClosed = errors.New("the sink is closed")

// queue writes deliveries in order, on a goroutine of its own.
type queue struct {
	life    context.Context
	die     context.CancelCauseFunc
	pending chan change.Delivery
	// stopped is closed when no write is in progress or to come.
	stopped chan struct{}
}

// startQueue passes each delivery's lines to write, which returns the mark to acknowledge it with.
func startQueue(layout Layout, write func(lines []byte) (change.Mark, error)) *queue {
	q := &queue{pending: make(chan change.Delivery, 4), stopped: make(chan struct{})}
	q.life, q.die = context.WithCancelCause(context.Background())
	go func() {
		defer close(q.stopped)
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
					q.die(err)
					return
				}
				d.Ack(mark)
			}
		}
	}()
	return q
}

func (q *queue) Life() context.Context { return q.life }

func (q *queue) Write(ctx context.Context, d change.Delivery) error {
	if q.life.Err() == nil {
		select {
		case q.pending <- d:
		case <-q.life.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return context.Cause(q.life)
}

// unlessDead runs a commit, whose failure is the writer's end: a sync that has failed once may seem to work next time.
func (q *queue) unlessDead(commit func() error) error {
	if q.life.Err() != nil {
		return context.Cause(q.life)
	}
	err := commit()
	if err != nil {
		q.die(err)
	}
	return err
}
