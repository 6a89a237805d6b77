// Package postgres reads PostgreSQL's log through logical decoding with pgoutput.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/pgconnect"
)

// Config describes a PostgreSQL source.
type Config struct {
	// URL is read as libpq reads it, with the PG* variables and the password file.
	URL string
	// Renew, if it is set, returns the URL with its account as it is now.
	Renew func() (string, error)
	// Feed names the slot and the publication. Without it both are temporary.
	Feed   string
	Tables change.Selection
	// Publication names one that an administrator keeps. It is used as it is.
	Publication string
	// Inherited names another program's publication. It is the Publication for a slot that has none of the feed's.
	Inherited string
	// StartSlot names the slot whose history a feed that begins in the past copies.
	StartSlot string
	// KeylessInserts captures the inserts and truncates of a table without a replica identity, instead of refusing it.
	KeylessInserts bool
	// LooksUpGenerated makes a copy read the generated columns that the log lacks.
	LooksUpGenerated bool
	// IdentifiesColumns makes each column's Number and Filler those of the log's time, for a sink that follows schema changes.
	IdentifiesColumns bool
	// Timeout is the silence after which a connection counts as lost. The default is 30 s.
	Timeout time.Duration
	Logger  *slog.Logger
}

// Source is a PostgreSQL database.
type Source struct {
	config Config
	conn   *pgconnect.Server
	warned *sync.Map
	// readOnly leaves the slot and the publications as they are, or absent.
	readOnly bool
}

var sessionSettings = map[string]string{
	"search_path": "pg_catalog",
	// A plan made while the catalogue was small would scan all of it for each table once it is large.
	"enable_seqscan": "off",
}

// New checks the configuration. It does not connect.
func New(config Config) (*Source, error) {
	config.Timeout, config.Logger = cmp.Or(config.Timeout, change.DefaultTimeout), cmp.Or(config.Logger, slog.Default())
	conn, err := pgconnect.Parse(config.URL, config.Feed, config.Timeout)
	if err != nil {
		return nil, change.Configf("--from: %w", err)
	}
	conn.Renew = config.Renew
	pgconnect.Override(&conn.Config, sessionSettings)
	return &Source{config: config, conn: conn, warned: new(sync.Map)}, nil
}

var notInSlotName = regexp.MustCompile(`[^a-z0-9_]`)

// SlotName returns that of a feed.
func SlotName(feed string) string { return notInSlotName.ReplaceAllString(strings.ToLower(feed), "_") }

func (s *Source) slotName() string { return SlotName(s.config.Feed) }

// Drop implements change.Source.
func (s *Source) Drop(ctx context.Context, hasCheckpoint bool) error {
	l, err := s.openCatalog(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	slot, err := l.awaitSlot(ctx, 2*time.Second)
	if err == nil && slot != nil {
		err = l.dropSlot(ctx, slot, hasCheckpoint)
	}
	if err != nil {
		return err
	}
	return l.patiently(func() error { return l.dropPublications(ctx) })
}

// warnOnce logs what a feed would otherwise say at every look.
func (s *Source) warnOnce(message string, args ...any) {
	if _, said := s.warned.LoadOrStore(message+fmt.Sprint(args...), true); !said {
		s.config.Logger.Warn(message, args...)
	}
}

// Throwaway implements change.Named.
func (s *Source) Throwaway() change.Source {
	other := *s
	other.config.Feed, other.config.StartSlot, other.readOnly = "", "", false
	return &other
}

// ReadOnly implements change.Alterer.
func (s *Source) ReadOnly() change.Source {
	other := *s
	other.readOnly = true
	return &other
}
