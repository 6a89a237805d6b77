// Package database applies changes to the tables of PostgreSQL, MySQL or MariaDB, and keeps the feed's state there.
//
// Rows and checkpoint share one transaction of the target. With the target's foreign keys and triggers off, tables do not
// depend on each other, so each one's changes are reduced to a net change for each key and sent in a few large statements.
// That is done under a savepoint: if the server refuses, the rows are halved until they pass in log order, or one is left.
package database

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// Config describes a target.
type Config struct {
	// URL is read as a source's is.
	URL string
	// Renew, if it is set, returns the URL with its account as it is now.
	Renew func() (string, error)
	Feed  string
	// Schemas gives the schema or database in the target for one in the source. The key * stands for all others.
	Schemas map[string]string
	// Frozen keeps Tailrace from creating, altering or dropping the users' tables.
	Frozen bool
	Source Source
	// Timeout is the silence after which the server counts as lost, and the longest wait for a lock.
	Timeout time.Duration
	Logger  *slog.Logger
}

// Source is what the sink must know of where its rows come from.
type Source struct {
	// Kind is change.Postgres, or change.MySQL for MariaDB too. It is empty for a source that is no log, whose types are
	// guesses and whose rows may come twice.
	Kind string
	// URL is empty unless the source is a server.
	URL    string
	Renew  func() (string, error)
	Tables change.Selection
}

// InFlightBytes is the budget for rows under which the server always has a full window waiting.
const InFlightBytes = 4 * windowBytes

// Sink is a database.
type Sink struct {
	config Config
	server server
	// source is nil unless it is a server.
	source server
	// state is the table that holds the state of every feed.
	state change.TableName

	// owner tells this process from others of the feed. Once it has had the feed, sessions holds those it last had.
	owner    string
	sessions []string
	// reshaping is the ID of a transaction that has to alter a table midway, and so is to have no other beside it.
	reshaping string
	// shared says that the source reads the very server, or in PostgreSQL the very database, that the sink writes.
	shared bool
}

var (
	_ change.Sink  = (*Sink)(nil)
	_ change.Store = (*Sink)(nil)
)

// stateTable has this name wherever it is, so that no feed takes another's for a user's.
const stateTable = "tailrace_state"

// New checks the configuration. It does not connect.
func New(config Config) (_ *Sink, err error) {
	config.Logger, config.Timeout = cmp.Or(config.Logger, slog.Default()), cmp.Or(config.Timeout, change.DefaultTimeout)
	s := &Sink{config: config, owner: rand.Text(), state: change.TableName{Schema: "tailrace", Name: stateTable}}
	if s.server, err = newServer(config.URL, config.Renew, config); err != nil {
		return nil, change.Configf("--to: %w", err)
	}
	if config.Source.URL != "" {
		if s.source, err = newServer(config.Source.URL, config.Source.Renew, config); err != nil {
			return nil, change.Configf("--from: %w", err)
		}
	}
	if s.server.kind() == change.MySQL {
		s.state.Schema = cmp.Or(s.server.database(), s.state.Schema)
	}
	return s, nil
}

func newServer(url string, renew func() (string, error), config Config) (server, error) {
	config.Renew = renew
	if strings.HasPrefix(url, "mysql:") {
		return newMySQLServer(url, config)
	}
	return newPostgresServer(url, config)
}

// Traits implements change.Sink.
func (s *Sink) Traits() change.Traits {
	return change.Traits{Transactional: true, WholeTransactions: true, AltersTables: true, CutBefore: s.reshaping, CommitPause: 50 * time.Millisecond}
}

// targetName returns the table that takes the rows of one of the source's.
func (s *Sink) targetName(name change.TableName) change.TableName {
	var sourceDatabase string
	if s.source != nil {
		sourceDatabase = s.source.database()
	}
	schema, from, to := name.Schema, s.config.Source.Kind, s.server.kind()
	switch {
	case to == change.MySQL && s.server.database() != "":
		schema = s.server.database()
	case to == change.MySQL && from == change.Postgres && schema == "public":
		schema = cmp.Or(sourceDatabase, schema)
	case to == change.Postgres && from == change.MySQL && schema == sourceDatabase:
		schema = "public"
	}
	name.Schema = cmp.Or(s.config.Schemas[name.Schema], s.config.Schemas["*"], schema, "public")
	return name
}

// visit does one short job on a connection of its own.
func (s *Sink) visit(ctx context.Context, job func(context.Context, conn) error) error {
	c, err := s.server.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	return job(ctx, c)
}

func (s *Sink) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, s.config.Timeout, change.Transientf("the target has not answered for %s: check that it is up and reachable", s.config.Timeout))
}
