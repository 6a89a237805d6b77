// Package nats publishes messages to NATS JetStream, at least once, with ids by which the server drops repeats.
package nats

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/internal/percent"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// Config describes a feed's use of NATS. A zero value picks the default.
type Config struct {
	URL, Feed string
	// StateDir is the feed's own state folder.
	StateDir string

	// Stream names the one that is made for subjects that no stream has, with these Replicas and duplicate Window.
	Stream   string
	Replicas int
	Window   time.Duration
	// UnderName says that topics begin with the feed's name, so that their stream can be made before the first message.
	UnderName bool
	// Tombstones publishes those that follow a delete. No stream has a use for them, since none is compacted by key.
	Tombstones bool

	// Password goes with the URL's user. CredentialsFile has a user's JWT and seed.
	Password, Token, CredentialsFile string
	// Renew, if it is set, returns the URL and the token as they are now.
	Renew func() (url, token string, _ error)
	// TLS is implied by any of the files.
	TLS                       bool
	CAFile, CertFile, KeyFile string

	Timeout time.Duration
	Logger  *slog.Logger
}

// Sink is a change.Sink and a change.Store.
type Sink struct {
	statedir.Store
	config Config
	// servers lists hosts and ports, without credentials.
	servers string
}

// New checks the settings, and connects to nothing.
func New(c Config) (_ *Sink, err error) {
	c.Stream, c.Window = cmp.Or(c.Stream, strings.ReplaceAll(c.Feed, ".", "_")), cmp.Or(c.Window, 2*time.Minute)
	c.Timeout, c.Logger = cmp.Or(c.Timeout, change.DefaultTimeout), cmp.Or(c.Logger, slog.Default())
	if percent.Printable(`.*>/\"`).Escape(c.Stream) != c.Stream {
		return nil, change.Configf("--with nats.stream=%q cannot name a stream: use letters, digits, hyphens and underscores", c.Stream)
	}
	s := &Sink{Store: statedir.Store(c.StateDir), config: c}
	if s.servers, _, err = connectionOptions(&c); err != nil {
		return nil, err
	}
	return s, nil
}

// Traits implements change.Sink.
func (*Sink) Traits() change.Traits { return change.Traits{CommitPause: statedir.CommitPause} }

// Check implements change.Store.
func (s *Sink) Check(ctx context.Context) change.Problems {
	found, alive := s.Store.Check(ctx), life.New()
	defer context.AfterFunc(ctx, alive.End)()
	c, err := s.connect(alive)
	if err == nil {
		defer c.conn.Close()
		if s.config.UnderName {
			_, err = c.findStream(c.underName()[1])
		}
	}
	found.Add(err)
	return found
}

// Open implements change.Sink.
func (s *Sink) Open(ctx context.Context) (change.Writer, change.State, error) {
	keeper, state, err := s.Keep()
	if err != nil {
		return nil, nil, err
	}
	defer context.AfterFunc(ctx, func() { keeper.Alive.Die(ctx.Err()) })()
	w, err := s.newWriter(keeper)
	if err != nil {
		_ = keeper.Close()
		return nil, nil, err
	}
	return w, state, nil
}
