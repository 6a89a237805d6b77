package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
)

// history names one line of changes. It has the timeline, since after a promotion or a restore one LSN can mean others.
type history struct {
	system, database string
	timeline         uint64
}

func (h history) String() string {
	return fmt.Sprintf("PostgreSQL system %s, timeline %d, database %s", h.system, h.timeline, h.database)
}

var historyForm = regexp.MustCompile(`(?s)^PostgreSQL system (\d+), timeline (\d+), database (.*)$`)

func historyOf(system, timeline, database string) history {
	number, _ := strconv.ParseUint(timeline, 10, 32)
	return history{system, database, number}
}

func (l *log) identify(ctx context.Context, conn *pgconn.PgConn) (history, error) {
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	row, err := l.command(ctx, conn, "identify the server", "IDENTIFY_SYSTEM", 4)
	if err != nil {
		return history{}, err
	}
	return historyOf(string(row[0]), string(row[1]), string(row[3])), nil
}

// Translate accepts a later timeline of the same database, if it has all that was delivered, and the slot.
func (l *log) Translate(ctx context.Context, identity string, at change.Position) (change.Position, error) {
	parts := historyForm.FindStringSubmatch(identity)
	if parts == nil {
		return "", change.ErrOtherLog
	}
	old, now := historyOf(parts[1], parts[2], parts[3]), l.history
	switch {
	case old.system != now.system || old.database != now.database:
		return "", change.ErrOtherLog
	case l.temporary():
		return "", errTemporarySlotLost
	case now.timeline < old.timeline:
		// It may be the old primary, or a standby, that is about to follow the new one.
		return "", change.Transientf("the server is still on timeline %d, and the feed has followed a failover to timeline %d: point --from at the new primary", now.timeline, old.timeline)
	}
	fork, err := l.forkFrom(ctx, l.replication, old.timeline)
	if err != nil {
		return "", err
	}
	p := parsePosition(at)
	if p.last >= fork {
		return "", fmt.Errorf("the server left timeline %d at %s, in a failover or a restore, and the feed had read on to %s: changes already delivered no longer exist on it: "+
			"put the sink right, then run `tailrace drop` and start again; synchronized_standby_slots keeps a feed from getting ahead of a standby", old.timeline, fork, p.at)
	}
	slot, err := l.awaitSlot(ctx, 0)
	if err == nil {
		err = l.checkStandby(slot)
	}
	if err == nil && slot == nil {
		err = fmt.Errorf("the server took over from timeline %d at %s, but replication slot %s did not come along, so there is a gap after position %s: %s; "+
			"from PostgreSQL 17, sync_replication_slots on a standby keeps the slot through a failover", old.timeline, fork, l.slot, p.at, change.StartAgain)
	}
	p.at = min(p.at, fork)
	return p.encode(), err
}

// onTimeline joins the LSN and the timeline in a position that End gives.
const onTimeline = " timeline="

// targetOf returns the LSN at which a position is reached. An end that was noted before a failover may be lost with
// the old primary, and then all that is left of it lies before the fork. It can run while the log streams.
func (l *log) targetOf(ctx context.Context, p change.Position) (lsn, error) {
	_, text, _ := strings.Cut(string(p), onTimeline)
	timeline, _ := strconv.ParseUint(text, 10, 32)
	if text == "" || timeline == l.history.timeline {
		return parseLSN(p), nil
	}
	conn, err := l.connectReplication(ctx, l.conn.DialFunc)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close(ctx) }()
	fork, err := l.forkFrom(ctx, conn, timeline)
	return min(parseLSN(p), fork), err
}

// forkFrom returns where the server's log parts from an earlier timeline.
func (l *log) forkFrom(ctx context.Context, conn *pgconn.PgConn, timeline uint64) (lsn, error) {
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	row, err := l.command(ctx, conn, "read the timeline's history", fmt.Sprint("TIMELINE_HISTORY ", l.history.timeline), 2)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(row[1])) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == fmt.Sprint(timeline) {
			return parseLSN(fields[1]), nil
		}
	}
	return 0, change.ErrOtherLog
}

func (l *log) canFailOver() bool { return l.Version >= 170000 && !l.Standby && !l.temporary() }

// enableFailover lets standbys keep a copy of a slot that was made without that. Where the server would then hold the
// feed back until they have each change, which it has not done so far, that is left to the user.
func (l *log) enableFailover(ctx context.Context, slot *slotState) error {
	if slot.Failover || !l.canFailOver() || l.readOnly {
		return nil
	}
	command := fmt.Sprintf("ALTER_REPLICATION_SLOT %s (FAILOVER)", identifier(l.slot))
	if l.AwaitedStandbys != "" {
		l.warnOnce("the slot would not survive a failover: to change that, and have the feed wait for the standbys in synchronized_standby_slots, "+
			"stop it and run this command on a connection with replication=database", "command", command)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	return l.explain("make the slot survive a failover", l.replication.Exec(ctx, command).Close())
}
