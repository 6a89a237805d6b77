package webhook

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	maxBackoff = 30 * time.Second
	// framing is about what a body takes for an event besides its key and value.
	framing = 64
	// keptBytes is the most memory that a lane holds on to after a large event.
	keptBytes = 4 << 20
)

// lane posts its events in order, one batch at a time.
type lane struct {
	*writer
	queue chan []event
	// waiting has come from the queue and is in no batch yet.
	waiting, batch []event
	request        request
}

func (l *lane) run() error {
	for l.fill() {
		if err := l.deliver(l.batch); err != nil {
			return err
		}
		l.done(l.batch)
		if r := &l.request; cap(r.body) > max(keptBytes, 2*int(l.config.Flush.Bytes)) {
			*r = request{compressor: r.compressor}
		}
	}
	return context.Cause(l.Alive)
}

// fill makes a batch of what has queued up, or comes within Flush.Frequency. It fails if the writer dies.
func (l *lane) fill() bool {
	var due <-chan time.Time
	c, room := l.config, l.batchBytes.Load()
	for l.batch = l.batch[:0]; ; {
		for ; len(l.waiting) > 0; l.waiting = l.waiting[1:] {
			e := l.waiting[0]
			room -= int64(e.Value.End - e.Value.Start + e.Key.End - e.Key.Start + framing)
			if len(l.batch) > 0 && (room < 0 || c.isBare(e)) {
				return true
			}
			if l.batch = append(l.batch, e); len(l.batch) == int(c.Flush.Messages) || room < 0 || c.isBare(e) {
				l.waiting = l.waiting[1:]
				return true
			}
		}
		switch {
		case len(l.batch) == 0 || due != nil:
		case c.Flush.Frequency > 0:
			due = time.After(time.Duration(c.Flush.Frequency))
		case len(l.queue) == 0:
			return true
		}
		select {
		case l.waiting = <-l.queue:
		case <-due:
			return true
		case <-l.Alive.Done():
			return false
		}
	}
}

// deliver halves a batch that the endpoint refuses, until the events at fault are alone.
func (l *lane) deliver(events []event) error {
	l.request.render(l.config, events)
	err := l.insist()
	refused, is := errors.AsType[refusal](err)
	switch e := events[0]; {
	case err == nil:
		l.refusals.Store(0)
		return nil
	case !is:
		return err
	case len(events) == 1 && l.refusals.Add(1) > int64(l.config.MaxRefusals):
		return change.Configf("%w, and has refused the %d events before this one too, so it may refuse them all: mend the endpoint, "+
			"or park more in a row with --with webhook_max_refusals=N", refused, l.config.MaxRefusals)
	case len(events) == 1:
		return e.of.Reject(change.Rejection{Message: int(e.index) + 1, Reason: fmt.Errorf("%w: make the endpoint take this event", refused)})
	case refused.tooLarge:
		l.batchBytes.Store(min(l.batchBytes.Load(), int64(len(l.request.body)/2)))
	}
	if err := l.deliver(events[:len(events)/2]); err != nil {
		return err
	}
	return l.deliver(events[len(events)/2:])
}

// insist posts the request again after each transient failure.
func (l *lane) insist() error {
	retry := l.config.Retry
	for tried, backoff := retries(0), time.Duration(retry.Backoff); ; tried, backoff = tried+1, max(backoff, min(2*backoff, maxBackoff)) {
		for l.pause() > 0 && l.Alive.Sleep(l.pause()) == nil { //nolint:revive // another lane may have lengthened it
		}
		err := l.sink.post(l.Alive, &l.request)
		if !errors.Is(err, change.ErrTransient) || l.Alive.Err() != nil {
			return err
		}
		if d, is := errors.AsType[delay](err); is {
			l.pauseUntil(d.until.UnixNano())
		}
		wait, last := max(backoff/2+rand.N(backoff/2+1), l.pause()), tried == retry.Max && tried > 0
		if last { // the feed then starts again from its checkpoint, and knows nothing of the pause
			_ = l.Alive.Sleep(l.pause())
			return err
		}
		l.config.Logger.Warn("posting again", "in", wait.Round(time.Millisecond), "cause", err)
		if err := l.Alive.Sleep(wait); err != nil {
			return err
		}
	}
}

func (w *writer) pause() time.Duration { return time.Until(time.Unix(0, w.pausedUntil.Load())) }

func (w *writer) pauseUntil(nanos int64) {
	for old := w.pausedUntil.Load(); old < nanos && !w.pausedUntil.CompareAndSwap(old, nanos); {
		old = w.pausedUntil.Load()
	}
}
