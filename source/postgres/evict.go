package postgres

import (
	"context"

	"github.com/tailrace-cdc/tailrace/change"
)

var _ change.Evictor = (*log)(nil)

// Evict implements change.Evictor. A frozen process keeps the slot until wal_sender_timeout, and the locks of its open
// transactions for good. A reader with another user or application name is some other program, and is left alone.
func (l *log) Evict(ctx context.Context) error {
	ended, err := query[struct{ Signalled bool }](ctx, l, "end the slot's last reader", `
		select pg_terminate_backend(s.pid)
		from pg_replication_slots join pg_stat_activity reader on reader.pid = active_pid
		join pg_stat_activity s on (s.usename, s.datid, s.application_name) = (reader.usename, reader.datid, reader.application_name)
		where slot_name = $1 and database = current_database()
		  and reader.usename = session_user and reader.application_name = current_setting('application_name')
		  and (s.pid = reader.pid or s.state = 'idle in transaction' and s.client_addr is not distinct from reader.client_addr)`, l.slot)
	if len(ended) > 0 {
		l.config.Logger.Info("ended the connections of the slot's last reader", "slot", l.slot)
	}
	return err
}
