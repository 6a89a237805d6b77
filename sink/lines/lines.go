// Package lines writes messages one to a line, to standard output or to a file.
package lines

import (
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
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
		var records []byte
		for q.life.Err() == nil {
			select {
			case <-q.life.Done():
			case d := <-q.pending:
				lines := d.Messages.Values
				if layout == Records {
					records = appendRecords(records[:0], d.Messages)
					lines = records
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

func appendRecords(dst []byte, messages *change.Messages) []byte {
	for _, m := range messages.List {
		dst = jsonw.Name(append(dst, `{"topic":`...), m.Topic)
		dst = orNull(append(dst, `,"key":`...), messages.Key(m.Key))
		dst = orNull(append(dst, `,"value":`...), messages.Value(m.Value))
		dst = append(dst, `,"headers":{`...)
		for i, header := range messages.Headers[m.Headers.Start:m.Headers.End] {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, _ = jsonw.String(append(jsonw.Name(dst, header.Name), ':'), messages.Key(header.Value))
		}
		dst = append(dst, "}}\n"...)
	}
	return dst
}

func orNull(dst, document []byte) []byte {
	if document == nil {
		return append(dst, "null"...)
	}
	return append(dst, document...)
}
