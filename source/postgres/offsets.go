package postgres

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/offsets"
)

// Resume implements offsets.Log. A slot may be a little past the offset, over log that held nothing for the connector,
// since its driver confirms keepalives. Like Debezium, Resume takes it for a gap only once the offset's log is gone.
func (l *log) Resume(ctx context.Context, from offsets.Offset, _ []offsets.Statement, whole func(*change.Batch, *change.Row) bool) (h change.Handover, err error) {
	if from.LSN == 0 {
		return h, change.Configf("the offset has no LSN, so it is not a PostgreSQL connector's: check the connector's name and topic prefix")
	}
	slot, err := l.awaitSlot(ctx, 0)
	last, streamed := lsn(max(from.LSN, from.Commit)), from.Processed != 0
	switch {
	case err != nil:
		return h, err
	case slot == nil || !slot.Ours:
		return h, change.LogLostf("database %s has no pgoutput slot %s: check slot.name", l.Database, l.slot)
	case slot.Invalid != "":
		return h, change.LogLostf("the server has invalidated replication slot %s", l.slot)
	case parseLSN(slot.Restart) > last:
		return h, change.LogLostf("replication slot %s begins at %s, after the offset at %s", l.slot, slot.Restart, last)
	case l.config.Publication == "":
		return h, change.Configf("replication slot %s can be read only with the connector's publication, which is not in database %s: give it in --with publication.name", l.slot, l.Database)
	}
	if h.Start, err = l.startOn(ctx, slot); err != nil {
		return h, err
	}
	at := parsePosition(h.Position)
	switch {
	case from.Copying():
	case streamed:
		at.at = max(at.at, lsn(from.Commit))
	default:
		at.at = max(at.at, lsn(from.LSN))
	}
	h.Position = at.encode()
	if between := from.Message == "BEGIN" || from.Message == "COMMIT" || from.Message == "" && from.LSN == from.Commit; streamed && !between && from.XID != 0 {
		lastIndex := cmp.Or(from.AtLSN, 1) - 1
		if from.Message == "MESSAGE" { // the count is still that of the row before
			lastIndex = 0
		}
		h.Delivered = func(b *change.Batch, txn *change.Txn, row *change.Row) bool {
			order := cmp.Or(cmp.Compare(row.Offset, from.LSN), cmp.Compare(row.Index, lastIndex))
			return txn.XID == uint32(from.XID) && (order < 0 || order == 0 && whole(b, row))
		}
	}
	return h, nil
}

// startOn is Create for a slot that is there.
func (l *log) startOn(ctx context.Context, slot *slotState) (change.Start, error) {
	s, err := l.selectTables(ctx)
	if err == nil {
		err = l.checkStarting(ctx, s).Err()
	}
	if err != nil {
		return change.Start{}, err
	}
	return l.firstStart(ctx, slot, s)
}

// Rival implements offsets.Log.
func (l *log) Rival(ctx context.Context) (what string, sure bool, err error) {
	readers, err := query[struct{ PID int }](ctx, l, "read the replication slots", `
		select active_pid from pg_replication_slots left join pg_stat_activity on pid = active_pid
		where slot_name = $1 and active_pid is not null and application_name is distinct from $2`, l.slot, l.conn.RuntimeParams["application_name"])
	if len(readers) > 0 {
		what = fmt.Sprintf("server process %d is reading replication slot %s", readers[0].PID, l.slot)
	}
	return what, true, err
}

// Trace implements offsets.Log.
func (l *log) Trace(ctx context.Context) (string, error) {
	slot, err := l.awaitSlot(ctx, 0)
	if slot == nil {
		return "", err
	}
	return "replication slot " + l.slot, nil
}

// Follow implements offsets.Log.
func (*log) Follow(offsets.Offset, []offsets.Statement) offsets.Follower { return follower{} }

type follower struct{}

// Advance leaves out lsn_proc, as Debezium does after a snapshot. It then takes all that the server sends from the LSN
// on, where it would otherwise search for a message that it has seen, and pass over those before it.
func (follower) Advance(_ context.Context, to change.Position, _ bool) ([]offsets.Statement, *offsets.Offset, error) {
	at := uint64(parseLSN(to))
	return nil, &offsets.Offset{WAL: offsets.WAL{LSN: at, Commit: at, Micros: time.Now().UnixMicro()}}, nil
}

// inheritPublication takes the connector's publication for an administrator's, if the slot has been made with that.
func (l *log) inheritPublication(ctx context.Context) error {
	if l.config.Inherited == "" || l.config.Publication != "" {
		return nil
	}
	own, err := l.readPublication(ctx, "")
	if err != nil || own.Exists {
		return err
	}
	found, err := query[struct{ Both bool }](ctx, l, "read the publication",
		"select true from pg_replication_slots, pg_publication where slot_name = $1 and pubname = $2", cmp.Or(l.config.StartSlot, l.slot), l.config.Inherited)
	if len(found) > 0 {
		l.Source = new(*l.Source)
		l.config.Publication = l.config.Inherited
	}
	return err
}
