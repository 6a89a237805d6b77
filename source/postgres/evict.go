package postgres

import (
	"context"

	"github.com/tailrace-cdc/tailrace/change"
)

var _ change.Evictor = (*log)(nil)

// Evict implements change.Evictor. A frozen process keeps the slot until wal_sender_timeout, and its transactions' locks for good.
//
// A reader with another user or application name is some other program. A transaction is known for the feed's only by the default
// application name, and for abandoned only if it has been idle a while, and has written or comes from the reader's machine.
func (l *log) Evict(ctx context.Context) error {
	ended, err := query[struct{ Signalled bool }](ctx, l, "end the slot's last reader", `
		with own as (
			select * from pg_stat_activity
			where usename = session_user and datname = current_database() and application_name = current_setting('application_name')
		), reader as (select own.* from own join pg_replication_slots on active_pid = pid where slot_name = $1)
		select pg_terminate_backend(pid) from own
		where pid in (select pid from reader)
		   or application_name = $2 and state = 'idle in transaction' and state_change < now() - interval '5 seconds'
		      and (backend_xid is not null or exists (select from reader where reader.client_addr is not distinct from own.client_addr))`,
		l.slot, "tailrace "+l.config.Feed)
	if len(ended) > 0 {
		l.config.Logger.Info("ended the connections of the feed's last process", "slot", l.slot)
	}
	return err
}
