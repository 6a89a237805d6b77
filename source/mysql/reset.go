package mysql

import (
	"errors"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// resetWatch is for a log that is reset under a dump. The server's sender knows files only by their names, so it stays in
// the deleted one and sends heartbeats. Once the new log has a second file, it goes on there as if nothing were missing.
// A new dump tells the two logs apart.
type resetWatch struct {
	// rewound is the order up to which one has been asked for.
	rewound uint64
	// quietAt is where the heartbeats began, and quietSince when they did or the log's end was last looked at.
	quietAt    uint64
	quietSince time.Time
	// newest is the number of the server's last file when the dump began, and began when that was.
	newest uint64
	began  time.Time
}

// mayRewind leaves out a file that comes from the archive, whose checksums have been checked there.
func (d *decoder) mayRewind() bool {
	return !d.txn.announced && !d.detour && !d.checked && !d.oceanBase
}

// leavesUnended reports, once for each, whether the server leaves a file that has not named the next.
func (d *decoder) leavesUnended(rotate *event) bool {
	here := d.fileOrder | d.offset
	if rotate.offset != 0 || d.seam.end.file != "" || here <= d.reset.rewound || !d.mayRewind() {
		return false
	}
	d.reset.rewound = here
	return true
}

// heartbeat looks now and then whether the log has shrunk. Any file but the first loses its name in a reset, which ends the dump.
func (d *decoder) heartbeat() error {
	w, here := &d.reset, d.fileOrder|d.offset
	if w.quietAt != here {
		w.quietAt, w.quietSince = here, time.Now()
	}
	if fileNumber(d.file) != 1 || time.Since(w.quietSince) < d.log.config.Timeout || !d.mayRewind() {
		return nil
	}
	w.quietSince = time.Now()
	defer d.log.Close()
	// The stream does not depend on a second connection, so a failure to make one is none of its own.
	if end, _ := d.log.readStatus(d.ctx); end.file != "" && positionAt(end.file, end.offset).order() < here {
		return errRewind
	}
	return nil
}

// checkSuccession takes the description of a file, before anything else has seen it. A sender that was behind at a reset
// finishes its deleted file, and goes on with whichever has the next place in the new log.
//
// The proof against that is the file that was left, if the server still has it now that the next is open. Failing that
// there is the time: a server gives the end of one file and the start of the next that of the statement that rotates them.
func (d *decoder) checkSuccession(description *event) error {
	s, l := &d.seam, d.log
	if s.next == "" || d.oceanBase {
		return nil
	}
	fits := d.file == s.next && description.seconds == s.rotated
	// A log that was begun during the dump has no such time, and a backlog of many files needs no connection for each.
	isOld := fileNumber(d.file) <= d.reset.newest && d.reset.began.Sub(time.Unix(int64(s.rotated), 0)) > time.Minute
	if fits && (isOld || s.archived) || s.archived && d.file != s.next { // an archive's index may lead over files that held nothing
		return nil
	}
	defer l.Close()
	if !s.archived {
		switch _, err := l.attach(d.ctx, d.Position()); {
		case errors.Is(err, errReplaced), err != nil && d.ctx.Err() != nil:
			return err
		case fits, err == nil && d.file == s.next && (l.archive == nil || !l.hasPurged(d.ctx, d.at.file)):
			return nil
		}
	}
	// The times differ after a crash inside a rotation, and may after one that a signal has asked MariaDB for.
	if d.mariaDB || d.at.byGTID {
		if before, err := l.gtidsBefore(d.ctx, d.file); err != nil || d.gtids.covers(before) && continues(before, d.gtids) {
			return err
		}
	} else if d.file == s.next && isFirstSinceStartUp(description) {
		return nil
	}
	at := func(seconds uint32) string { return time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339) }
	if l.offline {
		return d.mixedError(description, s.end.file, "at "+at(s.rotated)+" and not at "+at(description.seconds))
	}
	return fmt.Errorf("binary log %s ended at %s and names %s as the next, but %s was begun at %s: the log was reset between the two, or has lost a file, so there is a gap: %s",
		s.end.file, at(s.rotated), s.next, d.file, at(description.seconds), change.StartAgain)
}
