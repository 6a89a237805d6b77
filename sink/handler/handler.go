// Package handler is the sink of a program that embeds a feed: it passes the events to a function, at least once.
package handler

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// Event is one message of the feed's format. Its bytes are reused once the Func returns.
type Event struct {
	// ID is the same when the event is repeated, and no other event of the feed has it.
	ID    []byte
	Topic string
	// Key is nil for a table without one, and Value for the tombstone that may follow a delete.
	Key, Value []byte
	Headers    []Header
}

// Header is a message's header.
type Header struct {
	Name  string
	Value []byte
}

// Func takes the next events, in log order. Calls come one at a time, and none outlasts the feed's Run.
//
// Returning nil says that the events are safe, so that the checkpoint may pass them. An error ends the feed, unless it
// matches change.ErrTransient, which makes it reconnect. Either way, all events since the checkpoint come again.
type Func func(ctx context.Context, events []Event) error

// Sink is a change.Sink that calls a Func.
type Sink struct {
	statedir.Store
	handle Func
}

// New returns a sink that keeps the checkpoint in stateDir, which is this feed's alone.
func New(stateDir string, handle Func) (*Sink, error) {
	if stateDir == "" {
		return nil, change.Configf("a handler's feed needs a folder for its checkpoint: give one that outlasts the program")
	}
	return &Sink{statedir.Store(stateDir), handle}, nil
}

// Traits implements change.Sink.
func (*Sink) Traits() change.Traits { return change.Traits{CommitPause: statedir.CommitPause} }

// Open implements change.Sink.
func (s *Sink) Open(context.Context) (change.Writer, change.State, error) {
	keeper, state, err := s.Keep()
	if err != nil {
		return nil, nil, err
	}
	return &writer{Keeper: keeper, handle: s.handle}, state, nil
}

type writer struct {
	*statedir.Keeper
	handle  Func
	events  []Event
	headers []Header
	ids     []byte
}

// Write calls the handler itself. With a queue between them, a call could run beside that of the next connection's writer.
func (w *writer) Write(ctx context.Context, d change.Delivery) error {
	return w.Alive.Unless(func() error {
		if len(d.Messages.List) == 0 {
			return change.Configf("a handler takes messages, and the feed has no Format to make them: give one, such as debezium.JSON(name)")
		}
		w.collect(&d)
		err := w.handle(ctx, w.events)
		if err == nil {
			d.Ack(change.Mark{})
		}
		return err
	})
}

// collect clips each slice, so that a handler that appends to one does not overwrite the next event's.
func (w *writer) collect(d *change.Delivery) {
	w.events, w.headers, w.ids = w.events[:0], w.headers[:0], w.ids[:0]
	for i := range d.Messages.List {
		m, id, headers := &d.Messages.List[i], len(w.ids), len(w.headers)
		w.ids = d.AppendID(w.ids, m)
		for _, h := range d.Messages.Headers[m.Headers.Start:m.Headers.End] {
			w.headers = append(w.headers, Header{h.Name, slices.Clip(d.Messages.Key(h.Value))})
		}
		w.events = append(w.events, Event{
			ID: slices.Clip(w.ids[id:]), Topic: m.Topic, Headers: slices.Clip(w.headers[headers:]),
			Key: slices.Clip(d.Messages.Key(m.Key)), Value: slices.Clip(d.Messages.Value(m.Value)),
		})
	}
}
