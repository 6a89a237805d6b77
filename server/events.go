package server

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/retry"
)

const (
	eventsKept    = 100
	failedMessage = "the feed has failed"
)

// events keeps a feed's latest log lines.
type events struct {
	// onError hears of each error that has ended a connection.
	onError  func(*change.Finding)
	scrubber atomic.Pointer[scrubber]

	mu     sync.Mutex
	latest []event
}

type event struct {
	Time    time.Time         `json:"time"`
	Level   string            `json:"level"`
	Message string            `json:"message"`
	Details map[string]string `json:"details,omitempty"`
	Problem *change.Finding   `json:"problem,omitempty"`
}

func (e *events) list() []event {
	e.mu.Lock()
	defer e.mu.Unlock()
	return append([]event{}, e.latest...)
}

// eventHandler takes the feed's secrets out of a line, notes it, and passes it on.
type eventHandler struct {
	slog.Handler
	events *events
}

func (h eventHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return eventHandler{h.Handler.WithAttrs(attrs), h.events}
}

func (h eventHandler) Handle(ctx context.Context, line slog.Record) error {
	var s scrubber
	if known := h.events.scrubber.Load(); known != nil {
		s = *known
	}
	e := event{Time: line.Time, Level: strings.ToLower(line.Level.String()), Message: s.text(line.Message), Details: map[string]string{}}
	scrubbed := slog.NewRecord(line.Time, line.Level, e.Message, line.PC)
	for attr := range line.Attrs {
		text := s.text(attr.Value.String())
		scrubbed.AddAttrs(slog.String(attr.Key, text))
		if err, is := attr.Value.Any().(error); is {
			e.Problem = &s.findings("", err)[0]
		} else {
			e.Details[attr.Key] = text
		}
	}
	if line.Message == retry.Message || line.Message == failedMessage {
		h.events.onError(e.Problem)
	}
	h.events.mu.Lock()
	h.events.latest = appendKeeping(h.events.latest, e, eventsKept)
	h.events.mu.Unlock()
	return h.Handler.Handle(ctx, scrubbed)
}
