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
