package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// listFiles returns the end of each file that can be read, oldest first: the server's, after those of the archive that
// lead up to them. For a compressed one that is only the size.
func (l *log) listFiles(ctx context.Context) ([]position, error) {
	files, err := l.listServed(ctx)
	if err != nil || l.archive == nil {
		return files, err
	}
	archived, err := l.listArchived(files)
	return slices.Concat(ends(archived), files), err
}

// listServed returns the end of each file that the server still has.
func (l *log) listServed(ctx context.Context) ([]position, error) {
	if l.offline {
		return nil, nil
	}
	const doing = "list the binary logs"
	rows, err := l.query(ctx, doing, "show binary logs")
	if err == nil && len(rows) == 0 {
		return nil, change.Transientf("%s: the server gave none", doing)
	}
	files := make([]position, len(rows))
	for i, row := range rows {
		files[i].file = row[0]
		files[i].offset, _ = strconv.ParseUint(row[1], 10, 64) // 0 is too short for any position
	}
	return files, err
}

// gtidsBefore returns the transactions that the server had logged when it began a file.
func (l *log) gtidsBefore(ctx context.Context, file string) (gtidSet, error) {
	var set gtidSet
	err := l.walk(ctx, position{file: file, offset: firstEventOffset}, func(_ *eventReader, e *event) (err error) {
		switch {
		case e.kind == descriptionEvent:
			return nil
		case e.kind == previousGTIDsEvent || e.kind == gtidListEvent:
			set, err = readGTIDsBefore(e)
		case !l.isOceanBase():
			err = errMalformed
		}
		return cmp.Or(err, errEndOfLog)
	})
	switch {
	case set != nil || err != nil:
	case l.isOceanBase() || l.offline:
		return l.parseGTIDs("")
	default: // a dump that is killed ends just as one that has sent everything
		err = errStreamCut
	}
	return set, err
}

// readGTIDsBefore reads the event after a file's description.
func readGTIDsBefore(e *event) (gtidSet, error) {
	if e.kind == previousGTIDsEvent {
		set, _ := parseIntervals("")
		if set.addEncoded(e.whole[headerSize:]) != nil {
			return nil, errMalformed
		}
		return set, nil
	}
	// MariaDB lists the last of each server in each domain, and a domain's very last after the others.
	r, set := e.body(), new(domainSet)
	for count := r.Little(4) & (1<<28 - 1); count > 0 && !r.Failed; count-- {
		set.add(gtid{origin{domain: uint32(r.Little(4)), server: uint32(r.Little(4)), mariaDB: true}, r.Little(8)}, 0)
	}
	if r.Failed {
		return nil, errMalformed
	}
	return set, nil
}

func (l *log) readGTIDs(ctx context.Context, expression string) (gtidSet, error) {
	text, err := l.readValue(ctx, expression)
	if err != nil {
		return nil, err
	}
	return l.parseGTIDs(text)
}

// firstNeeded returns the newest file before which the server logged nothing but what has been read, or "" if that is purged.
func (l *log) firstNeeded(ctx context.Context, read gtidSet) (string, error) {
	files, err := l.listFiles(ctx)
	if err != nil {
		return "", err
	}
	for {
		i, err := lastFileWhere(files, func(file string) (bool, error) {
			before, err := l.gtidsBefore(ctx, file)
			return err == nil && read.covers(before), err
		})
		if err != nil || i < 0 {
			return "", err
		}
		// After a crash MariaDB may list less than it has logged.
		doubtful := false
		if l.isMariaDB() && i > 0 {
			doubtful, err = l.beganAtStartUp(ctx, files[i].file)
		}
		if !doubtful {
			return files[i].file, err
		}
		files = files[:i]
	}
}

// checkPosition makes sure that the server still has everything after the cursor. It carries the cursor over purged
// files if GTIDs prove that they held nothing new.
func (l *log) checkPosition(ctx context.Context, d *decoder) error {
	at := &d.at
	served, err := l.listServed(ctx)
	if err != nil {
		return err
	}
	if len(served) > 0 {
		d.reset.newest, d.reset.began = fileNumber(served[len(served)-1].file), time.Now()
	}
	if i := indexOfFile(served, at.file); i >= 0 {
		if served[i].offset < at.offset {
			return replacedError(*at)
		}
		return nil
	}
	files, err := l.listFiles(ctx)
	if err != nil {
		return err
	}
	if i := indexOfFile(files, at.file); i >= 0 {
		if short, err := l.archiveStopsBefore(*at); err != nil || !short {
			return err
		}
		files = files[i+1:]
	}
	oldest := files[0].file
	if l.offline && fileNumber(oldest) <= fileNumber(at.file) {
		return l.missingError(at.file)
	}
	purged, err := l.gtidsBefore(ctx, oldest)
	if err == nil && !l.isMariaDB() && indexOfFile(served, oldest) >= 0 {
		purged, err = l.readGTIDs(ctx, "@@global.gtid_purged") // with those that were never logged
	}
	switch {
	case err != nil:
		return err
	// All that the feed has read was in the files that are gone, so in the same log it is all purged.
	case fileNumber(oldest) <= fileNumber(at.file) || !purged.covers(d.gtids):
		return replacedError(*at)
	case at.byGTID && l.hasGTIDs() && d.gtids.covers(purged):
		if domains, isMariaDB := d.gtids.(*domainSet); isMariaDB {
			domains.passAll()
		}
		at.enter(oldest, 0)
		d.atOrder = at.order()
		return nil
	}
	gap := &gapError{fmt.Sprintf("the server has purged binary log %s, so there is a gap between position %s and its oldest log, %s", at.file, at, oldest)}
	switch {
	case l.offline:
		return l.missingError(at.file)
	case l.archive != nil:
		return fmt.Errorf("%w, and the archive %s does not have every file between: restore them there, or %s", gap, l.archive, change.StartAgain)
	}
	return fmt.Errorf("%w: if an archive has the files, give --with archive=DIR; otherwise raise binlog_expire_logs_seconds, then %s", gap, change.StartAgain)
}

// gapError says which log is gone.
type gapError struct{ cause string }

func (e *gapError) Error() string { return e.cause }

func (*gapError) Unwrap() error { return change.ErrLogLost }

func indexOfFile(files []position, name string) int {
	return slices.IndexFunc(files, func(end position) bool { return end.file == name })
}

var errReplaced = errors.New("the server's binary log is not the one that the feed read")

func replacedError(at position) error {
	return fmt.Errorf("%w up to %s: it was reset, or the server was restored or replaced, so there is a gap: %s", errReplaced, at, change.StartAgain)
}
