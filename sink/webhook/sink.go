// Package webhook posts messages to an HTTP endpoint, at least once.
package webhook

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// Body says what a request holds.
type Body uint8

// The bodies.
const (
	// Values is {"payload":[…],"length":N}, with the messages' values.
	Values Body = iota
	// Records is the same with each message's topic, key, value and headers.
	Records
	// Structured, Binary and Batched are CloudEvents' content modes.
	Structured
	Binary
	Batched
)

// ValuesOnly reports whether the body has no use for keys, headers and tombstones.
func (b Body) ValuesOnly() bool { return b != Records && b != Binary }

// Config describes a webhook. A zero number picks the default.
type Config struct {
	URL, Feed string
	// StateDir is the feed's own state folder.
	StateDir string

	Body Body
	// IDs adds the list of its messages' ids to a payload.
	IDs bool
	// BareWatermarks posts a watermark's value alone, as CockroachDB does a resolved timestamp.
	BareWatermarks bool
	// Compression is gzip or zstd. Anything else is none.
	Compression string

	// Authorization is that header's value.
	Authorization string
	Headers       http.Header
	// Secrets are those of Standard Webhooks. Each gives a signature.
	Secrets                   []string
	CAFile, CertFile, KeyFile string
	// Renew, if it is set, returns the configuration with its secrets as they are now.
	Renew func() (Config, error)

	Tuning
	// Parallelism is the most requests at once, and Timeout the longest that one may take.
	Parallelism int
	Timeout     time.Duration
	// MaxRefusals is the most events in a row that are rejected. More are taken for a fault of the endpoint's.
	MaxRefusals int
	Logger      *slog.Logger
}

// Sink is a change.Sink and a change.Store.
type Sink struct {
	statedir.Store
	config   Config
	endpoint atomic.Pointer[endpoint]
}

// New checks the settings, and connects to nothing.
func New(c Config) (*Sink, error) {
	if c.Body == Structured || c.Body == Binary {
		c.Flush.Messages, c.Parallelism = 1, cmp.Or(c.Parallelism, 32)
	}
	c.Parallelism, c.Timeout, c.Logger = cmp.Or(c.Parallelism, 8), cmp.Or(c.Timeout, change.DefaultTimeout), cmp.Or(c.Logger, slog.Default())
	c.Flush.Bytes, c.Retry.Backoff = cmp.Or(c.Flush.Bytes, 256<<10), cmp.Or(c.Retry.Backoff, span(500*time.Millisecond))
	c.MaxRefusals = cmp.Or(c.MaxRefusals, 100)
	e, err := newEndpoint(&c)
	if err != nil {
		return nil, err
	}
	s := &Sink{Store: statedir.Store(c.StateDir), config: c}
	s.endpoint.Store(e)
	return s, nil
}

// Traits implements change.Sink.
func (s *Sink) Traits() change.Traits {
	return change.Traits{ValuesOnly: s.config.Body.ValuesOnly(), CommitPause: statedir.CommitPause}
}

// Check implements change.Store. It posts nothing, so it cannot tell whether the path and the credentials are right.
func (s *Sink) Check(ctx context.Context) change.Problems {
	found := s.Store.Check(ctx)
	found.Add(s.endpoint.Load().probe(ctx))
	return found
}

// Open implements change.Sink.
func (s *Sink) Open(ctx context.Context) (change.Writer, change.State, error) {
	if err := s.renew(); err != nil {
		return nil, nil, err
	}
	if err := s.endpoint.Load().probe(ctx); err != nil {
		return nil, nil, err
	}
	keeper, state, err := s.Keep()
	if err != nil {
		return nil, nil, err
	}
	return newWriter(s, keeper), state, nil
}
