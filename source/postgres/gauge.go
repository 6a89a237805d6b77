package postgres

import (
	"context"

	"github.com/tailrace-cdc/tailrace/change"
)

// Gauge implements change.Gauger.
func (s *Source) Gauge(ctx context.Context, at change.Position) (change.Backlog, error) {
	l, err := s.openCatalog(ctx)
	if err != nil {
		return change.Backlog{}, err
	}
	defer l.Close()
	return l.Gauge(ctx, at)
}

// Gauge implements change.Gauger.
func (l *log) Gauge(ctx context.Context, at change.Position) (change.Backlog, error) {
	rows, err := query[struct{ End, Restart string }](ctx, l, "measure the log", `
		select `+flushPosition+`, coalesce((select restart_lsn::text from pg_replication_slots where slot_name = $1), '')`, l.slot)
	if err != nil {
		return change.Backlog{}, err
	}
	end := parseLSN(rows[0].End)
	backlog := change.Backlog{Behind: bytesBetween(parseLSN(at), end)}
	if rows[0].Restart != "" {
		backlog.Retained = bytesBetween(parseLSN(rows[0].Restart), end)
	}
	return backlog, nil
}
