package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// log is a pair of connections: one that streams, and one for the catalogue.
type log struct {
	*Source
	slot string
	settings
	history history
	// ended is the last place that End gave.
	ended lsn
	// checked is the listing that Check passed, if it has.
	checked *selection
	// decoder and planner are set once the log streams.
	decoder *decoder
	planner *planner
	// looking is held for a look at the tables, which leaves its listing in unfollowed.
	looking    sync.Mutex
	unfollowed listings
	// behindOnEdits says that the last look could not bring the publications up to date.
	behindOnEdits atomic.Bool
	pulse         atomic.Pointer[pulse]
	copies        copyPlans
	visibility    visibility
	// lookedAt is the last moment that a lookup asked for, and awaited the order of its transaction.
	lookedAt *moment
	awaited  uint64

	replication *pgconn.PgConn
	socket      *wire.Conn
	// sender is set once the connection is streaming.
	sender    *statusSender
	confirmed atomic.Uint64

	catalogMu sync.Mutex
	catalog   *pgx.Conn
}

func (l *log) temporary() bool { return l.config.Feed == "" }

func (l *log) Server() change.Server {
	return change.Server{Kind: change.Postgres, Database: l.history.database, Identity: l.history.String()}
}

func (l *log) Confirm(position change.Position) { l.confirmed.Store(uint64(parseLSN(position))) }

// query returns a catalogue query's rows as structs. Its statement and arguments are data for pgx to bind.
func query[Row any](ctx context.Context, l *log, doing, sql string, args ...any) ([]Row, error) {
	l.catalogMu.Lock()
	defer l.catalogMu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	rows, _ := l.catalog.Query(ctx, sql, args...) // CollectRows reports the error
	collected, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
	return collected, l.explain(doing, err)
}

// queryText runs a statement whose arguments and results are in the text that the log has.
func (l *log) queryText(ctx context.Context, sql string, args [][]byte) *pgconn.Result {
	l.catalogMu.Lock()
	defer l.catalogMu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	return l.catalog.PgConn().ExecParams(ctx, sql, args, nil, nil, nil).Read()
}

func (l *log) exec(ctx context.Context, doing, sql string, args ...any) error {
	l.catalogMu.Lock()
	defer l.catalogMu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	_, err := l.catalog.Exec(ctx, sql, args...)
	return l.explain(doing, err)
}

// patiently repeats work that a lock or a schema change gets in the way of, until the timeout.
func (l *log) patiently(work func() error) error {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := work(); !errors.Is(err, errTableBusy) || time.Since(began) > l.config.Timeout {
			return err
		}
	}
}

// command runs a replication command that returns one row.
func (l *log) command(ctx context.Context, conn *pgconn.PgConn, doing, text string, columns int) ([][]byte, error) {
	results, err := conn.Exec(ctx, text).ReadAll()
	if err != nil {
		return nil, l.explain(doing, err)
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) < columns {
		return nil, change.Configf("%s: the answer is not PostgreSQL's: connect to the server itself, not through a pooler", doing)
	}
	return results[0].Rows[0], nil
}

const (
	insertPosition = "(case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_insert_lsn() end)::text"
	flushPosition  = "(case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_flush_lsn() end)::text"
)

// logEnd returns where the server inserts its next record, and how far it has flushed. On a standby both are how far
// it has replayed.
func (l *log) logEnd(ctx context.Context) (inserted, flushed lsn, err error) {
	rows, err := query[struct{ Inserted, Flushed string }](ctx, l, "find the end of the log", "select "+insertPosition+", "+flushPosition)
	if err != nil {
		return 0, 0, err
	}
	return parseLSN(rows[0].Inserted), parseLSN(rows[0].Flushed), nil
}

// End is the insert position, to cover commits that are visible and not yet flushed, as synchronous_commit=off allows.
// The sender reads only flushed log, and nothing hurries to flush an open transaction's records or a new page's
// header. So End then takes a transaction id, whose commit the server flushes along with all before it.
func (l *log) End(ctx context.Context) (change.Position, error) {
	end, flushed, err := l.logEnd(ctx)
	if err == nil && flushed < end {
		err = l.exec(ctx, "find the end of the log", "select pg_current_xact_id()")
	}
	for err == nil && flushed < end {
		time.Sleep(5 * time.Millisecond)
		_, flushed, err = l.logEnd(ctx)
	}
	l.ended = end
	return change.Position(fmt.Sprint(end, onTimeline, l.history.timeline)), err
}

const closeTimeout = 3 * time.Second

func (l *log) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if l.sender != nil {
		l.sender.finish()
	}
	if l.replication != nil {
		_ = l.replication.Close(ctx)
		// A query that a stop interrupted has taken its connection with it.
		if l.temporary() && (!l.catalog.IsClosed() || l.connectCatalog(ctx) == nil) {
			ctx, cancel := context.WithTimeout(context.Background(), max(closeTimeout, l.config.Timeout/2)) // it may have many tables
			defer cancel()
			_ = l.dropPublications(ctx) // the next throwaway run removes what is left
		}
	}
	if l.catalog != nil {
		_ = l.catalog.Close(ctx)
	}
}
