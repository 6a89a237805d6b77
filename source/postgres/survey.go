package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// CheckPosition implements change.Surveyor.
func (l *log) CheckPosition(ctx context.Context, at change.Position) error {
	_, err := l.checkSlot(ctx, parseLSN(at), 0)
	return err
}

// Survey implements change.Surveyor.
func (l *log) Survey(ctx context.Context) (survey change.Survey, err error) {
	slot, err := l.awaitSlot(ctx, 0)
	if survey.Running = new(slot != nil && slot.Ours && slot.ActivePID != 0); slot == nil && err == nil {
		l, slot, err = l.origin(ctx)
	}
	if survey.Limit = noSlotLimit; slot == nil || !slot.Ours || slot.Invalid != "" {
		return survey, err
	}
	survey.Limit = fmt.Sprintf(slotLimit, l.slot)
	_, end, err := l.logEnd(ctx)
	survey.Earliest, survey.Bytes = change.Position(slot.Confirmed), bytesBetween(parseLSN(slot.Restart), end)
	return survey, err
}

// Lag implements change.Surveyor. The log's length cannot tell whether the feed is behind, since an idle server writes
// too, and so do its other databases.
func (l *log) Lag(ctx context.Context, from change.Position) (change.Lag, error) {
	at := parsePosition(from)
	_, end, err := l.logEnd(ctx)
	if err != nil || end <= at.at {
		return change.Lag{}, err
	}
	lag := change.Lag{Bytes: bytesBetween(at.at, end)}
	switch age, waiting, known := l.oldestWaiting(ctx, at.at, end); {
	case !known:
		lag.Time, lag.AtMost = max(0, time.Since(time.UnixMicro(at.lastTime))), true
	case !waiting:
		lag.Bytes = 0
	default:
		lag.Time = max(0, age)
	}
	return lag, nil
}

// peekPatience bounds the decoding that one question may cost the server.
const peekPatience = 2 * time.Second

// oldestWaiting finds the first transaction in a stretch of the log. It decodes a temporary copy of the slot, since
// the slot itself has room for one reader; and it leaves the server's last free slot alone.
func (l *log) oldestWaiting(ctx context.Context, from, to lsn) (age time.Duration, waiting, known bool) {
	const doing = "find the oldest change that is not delivered"
	free, _ := l.freeSlots(ctx)
	publication, err := l.readPublication(ctx, l.config.Publication)
	if free < 2 || err != nil || !publication.Exists {
		return 0, false, false
	}
	spare := fmt.Sprint(temporaryPrefix, l.catalog.PgConn().PID())
	if l.exec(ctx, doing, "select pg_copy_logical_replication_slot($1, $2, true)", l.slot, spare) != nil {
		return 0, false, false
	}
	// The end of the session drops it too, but only a moment after the client has gone.
	defer func() {
		_ = l.exec(ctx, doing, "reset statement_timeout; select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = "+literal(spare))
	}()
	if l.exec(ctx, doing, fmt.Sprintf(`set statement_timeout = %d; select pg_replication_slot_advance(slot_name, '%s')
		from pg_replication_slots where slot_name = %s and confirmed_flush_lsn < '%[2]s'`, peekPatience.Milliseconds(), from, literal(spare))) != nil {
		return 0, false, false
	}
	first, err := query[struct {
		Message []byte
		Now     time.Time
	}](ctx, l, doing, `select data, clock_timestamp()
		from pg_logical_slot_peek_binary_changes($1, $2::text::pg_lsn, 1, 'proto_version', '1', 'publication_names', $3) limit 1`, spare, to.String(), publication.list())
	if len(first) == 0 {
		return 0, false, err == nil
	}
	r := wire.Reader{Rest: first[0].Message}
	kind, _, committed := r.Byte(), r.Big(8), readCommitTime(&r)
	return first[0].Now.Sub(time.UnixMicro(committed)), true, kind == 'B' && committed != 0
}

// list is the value of pgoutput's publication_names.
func (p publication) list() string {
	var quoted []string
	for _, name := range p.Names {
		quoted = append(quoted, identifier(name))
	}
	return strings.Join(quoted, ",")
}
