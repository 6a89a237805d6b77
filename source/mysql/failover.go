package mysql

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Translate finds the file in which this server's unread transactions begin. The position keeps its GTIDs, by which the
// decoder passes over those that it has read, in whatever order this server has them.
func (l *log) Translate(ctx context.Context, identity string, from change.Position) (change.Position, error) {
	product, database, _ := strings.Cut(l.identityOf("\x00"), "\x00")
	if !strings.HasPrefix(identity, product) || !strings.HasSuffix(identity, database) {
		return "", change.ErrOtherLog
	}
	at, text, err := decodePosition(from)
	switch {
	case err != nil:
		return "", err
	case !at.byGTID || text == "":
		return "", otherLog("the feed has no GTIDs to go by")
	case !l.hasGTIDs():
		return "", otherLog("this server's gtid_mode is not ON")
	}
	read, err := l.parseGTIDs(text)
	if err != nil {
		return "", err
	}
	var file string
	switch read := read.(type) {
	case *intervalSet:
		file, err = l.continueIntervals(ctx, read, at.open)
	case *domainSet:
		file, err = l.continueDomains(ctx, read, at.open)
	}
	if err != nil {
		return "", err
	}
	at.enter(file, 0)
	at.server, at.moved = l.serverName(), at.open != gtid{}
	return at.encode(read.String()), nil
}

func otherLog(format string, args ...any) error {
	return fmt.Errorf("%w, since %s", change.ErrOtherLog, fmt.Sprintf(format, args...))
}

// continueIntervals checks that a MySQL server has all that was read, with a transaction that was open, and has purged
// nothing else. It returns the file to read from.
func (l *log) continueIntervals(ctx context.Context, read *intervalSet, open gtid) (string, error) {
	needed := read.String()
	if open != (gtid{}) {
		needed += "," + open.String()
	}
	rows, err := l.query(ctx, "compare the server's GTIDs with the feed's", fmt.Sprintf("select gtid_subtract(x'%x', @@global.gtid_executed), "+
		"gtid_subtract(@@global.gtid_executed, x'%[1]x'), gtid_subtract(@@global.gtid_purged, x'%x')", needed, read.String()))
	if err != nil {
		return "", err
	}
	oneLine := strings.NewReplacer("\n", "").Replace
	switch missing, unread, lost := rows[0][0], rows[0][1], rows[0][2]; {
	case missing != "":
		return "", l.lacks(ctx, oneLine(missing), unread != "")
	case lost != "":
		return "", purgedError(oneLine(lost))
	}
	file, err := l.firstNeeded(ctx, read)
	if err == nil && file == "" {
		return "", change.Transientf("the server is purging the logs that the feed needs")
	}
	return file, err
}

func purgedError(what string) error {
	return otherLog("this server has purged or never logged transactions that the feed needs (%s), which leaves a gap", what)
}

// lacks tells a replica that is behind from a server that has gone its own way. One that is stopped may be either,
// until it has transactions of its own.
func (l *log) lacks(ctx context.Context, missing string, hasOwn bool) error {
	state, err := l.readReplication(ctx)
	switch {
	case err != nil:
		return err
	case state.running || state.configured && !hasOwn:
		return change.Transientf("the server at %s is a replica that is behind the feed: it has yet to apply %s", l.address, missing)
	}
	return otherLog("this server lacks transactions that the feed has read (%s) and is not replicating", missing)
}

// target is a position that the cursor is to reach.
type target struct {
	position change.Position
	order    uint64
	// gtids is set for a position in another server's log.
	gtids gtidSet
}

func (l *log) targetOf(ctx context.Context, p change.Position) target {
	at, text, _ := decodePosition(p) // it is one of our own
	if at.server == "" || at.server == l.serverName() {
		return target{position: p, order: at.order()}
	}
	t := target{position: p, order: math.MaxUint64}
	if gtids, err := l.parseGTIDs(text); err == nil {
		t.gtids = gtids
	}
	// What this server has not got, and is not fetching, was lost with the other. If it cannot be asked, the stream fails too.
	defer l.Close()
	if state, err := l.readReplication(ctx); err == nil && !state.running {
		if end, err := l.End(ctx); err == nil {
			t.order = l.targetOf(ctx, end).order
		}
	}
	return t
}
