package mysql

import "time"

// resetWatch is for a log that is reset under a dump. The server's sender knows files only by their names, so it stays in
// the deleted one and sends heartbeats. Once the new log has a second file, it goes on there as if nothing were missing.
// A new dump tells the two logs apart.
type resetWatch struct {
	// rewound is the order up to which one has been asked for.
	rewound uint64
	// quietAt is where the heartbeats began, and quietSince when they did or the log's end was last looked at.
	quietAt    uint64
	quietSince time.Time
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
