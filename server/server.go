// Package server runs many feeds in one process, each apart from the others' failures. It serves Kafka Connect's REST
// API, an API of its own for the console, health checks and metrics.
package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/feed"
)

// Config describes a server.
type Config struct {
	Store Store
	// Build makes a feed of a definition, and connects to nothing. All that the feed takes from the environment comes
	// through the resolver.
	Build func(definition.Feed, definition.Resolver, *slog.Logger) (feed.Config, error)
	// PathOptions lists the options whose values are local files or folders.
	PathOptions []string
	// Defaults has the To, with its options, of each feed that names none; and the State of each that names none.
	Defaults definition.Feed
	// Folder, unless it is empty, holds a file for each of the operator's own feeds.
	Folder string
	// Dir is where the node keeps what only it needs.
	Dir   string
	Allow Permissions

	// Worker is how statuses name this node.
	Worker string
	// Token is asked of every client. Without one the listener must be on loopback.
	Token string
	TLS   *tls.Config
	// Console, if set, serves the paths under /console/.
	Console http.Handler

	// Memory is the bytes that all feeds' batches may take.
	Memory int64
	// StuckAfter is how long a feed may have work and make no progress.
	StuckAfter time.Duration
	Logger     *slog.Logger
}

// Server is one node.
type Server struct {
	config     Config
	budget     *feed.Budget
	supervisor *supervisor
	// ready is closed once the entries are loaded, and are in step with the folder.
	ready chan struct{}
	// probes bounds the requests that are connected to a source or sink.
	probes chan struct{}
}

// New returns a server that is ready to Run.
func New(config Config) *Server {
	s := &Server{config: config, budget: feed.NewBudget(config.Memory), probes: make(chan struct{}, mostProbes), ready: make(chan struct{})}
	s.supervisor = &supervisor{server: s, loaded: make(chan struct{}), leaving: map[string]*runner{}}
	return s
}

// Listen refuses an address that other machines could reach, unless there is a token.
func Listen(address string, hasToken bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, change.Configf("--listen: %w: write it as 127.0.0.1:8083", err)
	}
	if !resolved.IP.IsLoopback() && !hasToken {
		return nil, change.Configf("--listen %s can be reached from other machines, so it needs a token: set TAILRACE_TOKEN, or give --token-file", address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w: give another address with --listen", err)
	}
	return listener, nil
}

// Run serves until ctx ends, and returns once every feed has saved its checkpoint.
func (s *Server) Run(ctx context.Context, listener net.Listener) error {
	if err := os.MkdirAll(s.config.Dir, 0o700); err != nil {
		return change.Configf("make the state folder: %w: give a writable one with --state", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	web := &http.Server{
		Handler: s.handler(), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: clientPatience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	if s.config.TLS != nil {
		listener = tls.NewListener(listener, s.config.TLS)
	}
	group.Go(func() error { return s.config.Store.Run(ctx, s.supervisor) })
	group.Go(func() error { return s.supervisor.sample(ctx) })
	group.Go(func() error { return s.followFolder(ctx) })
	group.Go(func() error {
		if err := web.Serve(listener); ctx.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		patience, cancel := context.WithTimeout(context.Background(), stopPatience)
		defer cancel()
		_ = web.Shutdown(patience) // a client that has not finished by then is cut off
		return nil
	})
	err := group.Wait()
	patience, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	s.supervisor.drain(patience)
	return err
}

func (s *Server) isReady() bool {
	select {
	case <-s.ready:
		return true
	default:
		return false
	}
}
