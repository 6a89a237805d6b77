package postgres

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
)

// holdCatalog takes the catalogue's connection, for as long as the timeout.
func (l *log) holdCatalog(ctx context.Context) (_ context.Context, release func()) {
	l.catalogMu.Lock()
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	return ctx, func() {
		cancel()
		l.catalogMu.Unlock()
	}
}

// query returns a catalogue query's rows as structs. Its statement and arguments are data for pgx to bind.
func query[Row any](ctx context.Context, l *log, doing, sql string, args ...any) ([]Row, error) {
	ctx, release := l.holdCatalog(ctx)
	defer release()
	rows, _ := l.catalog.Query(ctx, sql, args...) // CollectRows reports the error
	collected, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
	return collected, l.explain(doing, err)
}

// queryText runs a statement whose arguments and results are in the text that the log has.
func (l *log) queryText(ctx context.Context, sql string, args [][]byte) *pgconn.Result {
	ctx, release := l.holdCatalog(ctx)
	defer release()
	return l.catalog.PgConn().ExecParams(ctx, sql, args, nil, nil, nil).Read()
}

func (l *log) exec(ctx context.Context, doing, sql string, args ...any) error {
	ctx, release := l.holdCatalog(ctx)
	defer release()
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

func identifier(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
