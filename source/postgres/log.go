package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// lsn is a place in the write-ahead log.
type lsn uint64

func (n lsn) append(dst []byte) []byte {
	start := len(dst)
	dst = strconv.AppendUint(append(strconv.AppendUint(dst, uint64(n>>32), 16), '/'), uint64(uint32(n)), 16)
	for i := start; i < len(dst); i++ {
		if dst[i] >= 'a' {
			dst[i] -= 'a' - 'A'
		}
	}
	return dst
}

func (n lsn) String() string { return string(n.append(nil)) }

// parseLSN reads text that the server or String wrote.
func parseLSN[T ~string](text T) lsn {
	high, low, _ := strings.Cut(string(text), "/")
	h, _ := strconv.ParseUint(high, 16, 32)
	l, _ := strconv.ParseUint(low, 16, 32)
	return lsn(h<<32 | l)
}

// log is a pair of connections: one that streams, and one for the catalogue.
type log struct {
	*Source
	slot    string
	server  change.Server
	version int
	// own lists the feed's publications as last found, and selected takes the tables from their keeper to the stream.
	own      []string
	selected atomic.Pointer[[]uint32]
	// flushed is the end of the log when the connection was made.
	flushed lsn

	replication *pgconn.PgConn
	socket      *wire.Conn
	// sender is set once the connection is streaming.
	sender    *statusSender
	confirmed atomic.Uint64

	catalogMu sync.Mutex
	catalog   *pgx.Conn
}

func (l *log) temporary() bool { return l.config.Feed == "" }

func (l *log) Server() change.Server { return l.server }

func (l *log) Confirm(position change.Position) { l.confirmed.Store(uint64(parseLSN(position))) }

func (l *log) connectCatalog(ctx context.Context) (err error) {
	config := l.conn.Copy()
	// Longer than the second after which autovacuum gives way, and short enough not to pass for a lost connection.
	config.RuntimeParams["lock_timeout"] = fmt.Sprint(min(2*time.Second, l.config.Timeout/2).Milliseconds())
	l.catalog, err = pgx.ConnectConfig(ctx, config)
	return l.explain("connect to PostgreSQL", err)
}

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
func (l *log) command(ctx context.Context, doing, text string, columns int) ([][]byte, error) {
	results, err := l.replication.Exec(ctx, text).ReadAll()
	if err != nil {
		return nil, l.explain(doing, err)
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) < columns {
		return nil, change.Configf("%s: the answer is not PostgreSQL's: connect to the server itself, not through a pooler", doing)
	}
	return results[0].Rows[0], nil
}

func (l *log) checkSettings(ctx context.Context) error {
	rows, err := query[struct {
		Level, Version string
		Number         int
	}](ctx, l, "read the server's settings", "select current_setting('wal_level'), current_setting('server_version'), current_setting('server_version_num')::int")
	switch {
	case err != nil:
		return err
	case rows[0].Number < 140000:
		return change.Configf("the server is PostgreSQL %s: upgrade it to 14 or later", rows[0].Version)
	case rows[0].Level != "logical":
		return change.Configf("the server's wal_level is %s, which logs too little: run ALTER SYSTEM SET wal_level = logical and restart it "+
			"(on RDS: rds.logical_replication=1; on Cloud SQL: cloudsql.logical_decoding=on)", rows[0].Level)
	}
	l.version = rows[0].Number
	return nil
}

// identify takes the timeline into the identity: after a promotion or a restore, one LSN can mean other changes.
func (l *log) identify(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	row, err := l.command(bounded, "identify the server", "IDENTIFY_SYSTEM", 4)
	if err != nil {
		return err
	}
	l.flushed = parseLSN(string(row[2]))
	l.server = change.Server{
		Kind: change.Postgres, Database: string(row[3]),
		Identity: fmt.Sprintf("PostgreSQL system %s, timeline %s, database %s", row[0], row[1], row[3]),
	}
	return nil
}

// End is the insert position, to cover commits that are visible and not yet flushed, as synchronous_commit=off allows.
// The sender reads only flushed log, and nothing hurries to flush an open transaction's records or a new page's
// header. So End then takes a transaction id, whose commit the server flushes along with all before it.
func (l *log) End(ctx context.Context) (change.Position, error) {
	var end lsn
	for ; ; time.Sleep(5 * time.Millisecond) {
		rows, err := query[struct{ Inserted, Flushed string }](ctx, l, "find the end of the log", `
			select (case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_insert_lsn() end)::text,
			       (case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_flush_lsn() end)::text`)
		if err != nil {
			return "", err
		}
		first := end == 0
		if first {
			end = parseLSN(rows[0].Inserted)
		}
		if parseLSN(rows[0].Flushed) >= end {
			return change.Position(end.String()), nil
		}
		if first {
			if err := l.exec(ctx, "find the end of the log", "select pg_current_xact_id()"); err != nil {
				return "", err
			}
		}
	}
}

func (l *log) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if l.sender != nil {
		l.sender.finish()
	}
	if l.replication != nil {
		_ = l.replication.Close(ctx)
		// A query that a stop interrupted has taken its connection with it.
		if l.temporary() && (!l.catalog.IsClosed() || l.connectCatalog(ctx) == nil) {
			_ = l.dropPublications(ctx) // the next throwaway run removes what is left
		}
	}
	if l.catalog != nil {
		_ = l.catalog.Close(ctx)
	}
}
