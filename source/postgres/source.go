// Package postgres reads PostgreSQL's log through logical decoding with pgoutput.
package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
)

// Config describes a PostgreSQL source.
type Config struct {
	// URL is read as libpq reads it, with the PG* variables and the password file.
	URL string
	// Feed names the slot and the publication. Without it both are temporary.
	Feed   string
	Tables change.Selection
	// Publication names one that an administrator keeps. It is used as it is.
	Publication string
	// StartSlot names the slot whose history a feed that begins in the past copies.
	StartSlot string
	// KeylessInserts captures the inserts and truncates of a table without a replica identity, instead of refusing it.
	KeylessInserts bool
	// LooksUpGenerated makes a copy read the generated columns that the log lacks.
	LooksUpGenerated bool
	// Timeout is the silence after which a connection counts as lost.
	Timeout time.Duration
	Logger  *slog.Logger
}

// Source is a PostgreSQL database.
type Source struct {
	config Config
	conn   *pgx.ConnConfig
	warned sync.Map
}

// sessionSettings fix the text in which values and defaults arrive, whatever the database's own settings are,
// and undo those that would end a wait, hide a row or a warning of a gap, or compile a catalogue query.
var sessionSettings = map[string]string{
	"client_encoding": "UTF8", "datestyle": "ISO", "timezone": "UTC", "extra_float_digits": "3", "bytea_output": "hex",
	"intervalstyle": "iso_8601", "lc_monetary": "C",
	"standard_conforming_strings": "on", "search_path": "pg_catalog", "quote_all_identifiers": "off",
	"statement_timeout": "0", "lock_timeout": "0", "idle_session_timeout": "0", "idle_in_transaction_session_timeout": "0",
	"client_min_messages": "warning", "jit": "off", "row_security": "off",
	// A plan made while the catalogue was small would scan all of it for each table once it is large.
	"enable_seqscan": "off",
}

// New checks the configuration. It does not connect.
func New(config Config) (*Source, error) {
	if _, err := secret.ParseURL(config.URL); err != nil {
		return nil, change.Configf("--from: %w", err)
	}
	conn, err := pgx.ParseConfig(config.URL)
	if err != nil {
		// The library's message repeats the URL, ahead of the cause.
		message := err.Error()
		return nil, change.Configf("--from: %s: correct the URL or the PG* variables", message[strings.LastIndex(message, "`: ")+3:])
	}
	overrideSettings(&conn.Config, sessionSettings)
	delete(conn.RuntimeParams, "replication") // a URL made for another reader may have it
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = strings.TrimSpace("tailrace " + config.Feed)
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = config.Timeout
	}
	return &Source{config: config, conn: conn}, nil
}

func overrideSettings(config *pgconn.Config, settings map[string]string) {
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return settings[strings.ToLower(name)] != "" })
	maps.Copy(config.RuntimeParams, settings)
}

var notInSlotName = regexp.MustCompile(`[^a-z0-9_]`)

func (s *Source) slotName() string {
	return notInSlotName.ReplaceAllString(strings.ToLower(s.config.Feed), "_")
}

// Drop implements change.Source.
func (s *Source) Drop(ctx context.Context, hasCheckpoint bool) error {
	l := &log{Source: s, slot: s.slotName()}
	defer l.Close()
	if err := l.connectCatalog(ctx); err != nil {
		return err
	}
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
