package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
)

// Shared is a Store whose feeds move between nodes.
type Shared interface {
	Store
	// Confirm waits until it is certain that the feed has been this node's at some moment since the call, or until ctx ends.
	Confirm(ctx context.Context, name string) error
}

// Refusal is a Store's error, and the answer that a client gets for it.
type Refusal interface {
	error
	http.Handler
}

// Unavailable returns the refusal of a request that may succeed later.
func Unavailable(format string, args ...any) Refusal {
	why, _ := errors.AsType[*refusal](refuse(http.StatusServiceUnavailable, format, args...))
	return why
}

func (r *refusal) ServeHTTP(w http.ResponseWriter, _ *http.Request) { _ = reply(w, r.Code, r) }

// runFeed runs a feed. In a cluster, being fenced may pass: a node that was frozen just as it opened the sink does that to its
// successor, and the next attempt opens the sink only if the feed is still this node's.
func (s *Server) runFeed(ctx context.Context, name string, config feed.Config) error {
	store, isShared := s.config.Store.(Shared)
	if !isShared {
		return feed.New(config).Run(ctx)
	}
	config.Tenure = func(ctx context.Context) error { return store.Confirm(ctx, name) }
	f := feed.New(config)
	err := f.Run(ctx)
	if !errors.Is(err, change.ErrFenced) {
		return err
	}
	// Some sinks say the same of a state that has been removed, after which another attempt would silently start anew.
	if stored, unread := f.Stored(ctx); unread == nil && stored.New && f.HasCheckpoint() {
		return err
	}
	return change.Transientf("%w", err)
}
