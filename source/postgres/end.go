package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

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
// header. So End then has it flushed.
func (l *log) End(ctx context.Context) (change.Position, error) {
	end, flushed, err := l.logEnd(ctx)
	if err == nil && flushed < end {
		err = l.flush(ctx)
	}
	for pause := time.Duration(0); err == nil && flushed < end; pause = 5 * time.Millisecond {
		time.Sleep(pause)
		_, flushed, err = l.logEnd(ctx)
	}
	l.ended = end
	return change.Position(fmt.Sprint(end, onTimeline, l.history.timeline)), err
}

// flush commits a transaction, which the server flushes along with all before it: at once if it has written log, and
// otherwise in up to three rounds of its WAL writer. So it logs a message and takes that back, and no reader gets it.
func (l *log) flush(ctx context.Context) error {
	ctx, release := l.holdCatalog(ctx)
	defer release()
	_, err := l.catalog.Exec(ctx, "begin; set local synchronous_commit = local; select pg_current_xact_id(); savepoint unsaid")
	if err == nil {
		_, _ = l.catalog.Exec(ctx, "select pg_logical_emit_message(true, 'tailrace', '')") // a user who may not only waits longer
		_, err = l.catalog.Exec(ctx, "rollback to unsaid; commit")
	}
	return l.explain("find the end of the log", err)
}
