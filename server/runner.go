package server

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/retry"
)

const (
	firstRetry, slowestRetry = time.Second, time.Minute
	// restingPause is the time between two measures of the log of a feed that does not run.
	restingPause = time.Minute
)

// runner keeps one feed as its entry wants it, for as long as it is assigned to this node.
type runner struct {
	server *Server
	meter  *meter
	events *events
	logger *slog.Logger
	// life ends when the feed leaves the node, and done is closed once it has stopped.
	life  context.Context
	leave context.CancelFunc
	done  chan struct{}

	mu    sync.Mutex
	entry Entry
	// supersede ends the work for the entry's last revision.
	supersede context.CancelFunc
	job       *job
}

func newRunner(s *Server, e Entry) *runner {
	r := &runner{server: s, entry: e, done: make(chan struct{}), supersede: func() {}}
	r.life, r.leave = context.WithCancel(context.Background())
	r.meter = newMeter(e.Name, s.config.Worker, s.config.StuckAfter, openSchemas(s.schemasPath(e.Name)))
	r.events = &events{onError: r.meter.disturbed}
	r.logger = slog.New(eventHandler{s.config.Logger.With("feed", e.Name).Handler(), r.events})
	return r
}

func (r *runner) update(e Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.Revision != r.entry.Revision {
		r.supersede()
	}
	r.entry = e
}

func (r *runner) await(patience context.Context) {
	select {
	case <-r.done:
	case <-patience.Done():
		r.logger.Error("the feed has not stopped, and is given up: its next run goes on from its last checkpoint")
	}
}

func (r *runner) run() {
	defer close(r.done)
	// A file may have gained a mask while the server was down.
	select {
	case <-r.server.ready:
	case <-r.life.Done():
	}
	for r.life.Err() == nil {
		ctx, cancel := context.WithCancel(r.life)
		r.mu.Lock()
		e := r.entry
		r.supersede = cancel
		r.mu.Unlock()
		r.serve(ctx, e)
	}
}

// serve does what one revision wants, until ctx ends. A failure that may pass is retried. Any other stays for a person to see.
func (r *runner) serve(ctx context.Context, e Entry) {
	var watching sync.WaitGroup
	defer watching.Wait()
	if e.Wanted != Running {
		r.meter.enter(e.Wanted, e.Revision)
	} else {
		r.meter.enter(Starting, e.Revision)
	}
	watching.Go(func() {
		panics.Report(func(err error) { r.logger.Error("the log is no longer measured", "cause", err) }, func() { r.watch(ctx, e) })
	})
	for backoff := firstRetry; e.Wanted == Running; backoff = min(2*backoff, slowestRetry) {
		began := time.Now()
		err := panics.Catch(func() error { return r.attempt(ctx, e) })
		if ctx.Err() != nil {
			if err != nil {
				r.logger.Warn("the feed did not stop cleanly", "cause", err)
			}
			return
		} else if err == nil {
			r.meter.enter(Finished, e.Revision)
			break
		}
		r.logger.Error(failedMessage, "cause", err)
		if !errors.Is(err, change.ErrTransient) {
			r.meter.fail(time.Time{})
			break
		}
		if time.Since(began) > 2*slowestRetry {
			backoff = firstRetry
		}
		wait := backoff/2 + rand.N(backoff/2)
		r.meter.fail(time.Now().Add(wait))
		if !retry.Pause(ctx, wait) {
			return
		}
	}
	<-ctx.Done()
}

// attempt builds the feed anew, so that its references are read again.
func (r *runner) attempt(ctx context.Context, e Entry) error {
	b, err := r.server.build(e, r.logger)
	r.events.scrubber.Store(&b.scrubber)
	if err != nil {
		return err
	}
	for _, note := range b.definition.Notes {
		r.logger.Info(note)
	}
	b.Observer, b.Budget = r.meter, r.server.budget
	if b.Copy.ChunkBytes == 0 {
		b.Copy.ChunkBytes = r.server.chunkBytes(b.Copy.Readers)
	}
	r.meter.prepare(b.Sink.Traits().CommitPause)
	r.meter.tail.prepare(b.Format)
	defer r.meter.schemas.save(r.logger)
	return r.server.runFeed(ctx, e.Name, b.Config)
}

// chunkBytes is small enough that all the node's feeds could copy at once, each reader with two chunks, in a budget's worth of memory.
func (s *Server) chunkBytes(readers int) int {
	if readers == 0 {
		readers = min(runtime.GOMAXPROCS(0), 4)
	}
	return min(max(int(s.budget.Limit())/(2*readers*max(1, len(s.supervisor.all()))), 128<<10), 4<<20)
}

// watch measures the log whenever the feed does not do so itself. One that is paused or has failed needs that most, since
// its slot still holds the log back.
func (r *runner) watch(ctx context.Context, e Entry) {
	var f *feed.Feed
	for wait := time.Second; retry.Pause(ctx, wait); {
		r.meter.schemas.save(r.logger)
		state, at, due := r.meter.gaugeIsDue(time.Now())
		if wait = feed.GaugePause; !due || state == Starting {
			continue
		}
		if f == nil {
			b, err := r.server.build(e, slog.New(slog.DiscardHandler))
			if err != nil {
				continue
			}
			f = feed.New(b.Config)
		}
		if state != Running && state != Reconnecting {
			wait = restingPause
			if stored, err := f.Stored(ctx); err == nil {
				at = stored.Position
				r.meter.found(stored)
			}
		}
		if at == "" || state == Finished {
			continue
		}
		if backlog, err := f.Gauge(ctx, at); err == nil {
			r.meter.Gauged(backlog)
		}
	}
}
