package mysql

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
)

// listFiles returns the end of each file that the server still has, oldest first.
func (l *log) listFiles(ctx context.Context) ([]position, error) {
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
	if l.isMariaDB() {
		return l.readGTIDs(ctx, fmt.Sprintf("binlog_gtid_pos(x'%x', %d)", file, firstEventOffset))
	}
	set, _ := parseIntervals("")
	return set, l.walk(ctx, position{file: file, offset: firstEventOffset}, func(_ *eventReader, e *event) error {
		switch {
		case e.kind == descriptionEvent:
			return nil
		case e.kind != previousGTIDsEvent || set.addEncoded(e.whole[headerSize:]) != nil:
			return errMalformed
		}
		return errEndOfLog
	})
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
	late := sort.Search(len(files), func(i int) bool {
		var before gtidSet
		if err == nil {
			before, err = l.gtidsBefore(ctx, files[i].file)
		}
		return err != nil || !read.covers(before)
	})
	if err != nil || late == 0 {
		return "", err
	}
	return files[late-1].file, nil
}

// checkPosition makes sure that the server still has everything after the cursor. It carries the cursor over purged
// files if GTIDs prove that they held nothing new.
func (l *log) checkPosition(ctx context.Context, d *decoder) error {
	at := &d.at
	files, err := l.listFiles(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(files, func(end position) bool { return end.file == at.file }); i >= 0 {
		if files[i].offset < at.offset {
			return replacedError(*at)
		}
		return nil
	}
	oldest := files[0].file
	purged, err := l.gtidsBefore(ctx, oldest)
	if err == nil && !l.isMariaDB() {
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
	return fmt.Errorf("the server has purged binary log %s, so there is a gap between position %s and its oldest log, %s: "+
		"raise binlog_expire_logs_seconds, then %s", at.file, at, oldest, startAgain)
}

func replacedError(at position) error {
	return fmt.Errorf("the server's binary log is not the one that the feed read up to %s: it was reset, or the server was restored or replaced, "+
		"so there is a gap: %s", at, startAgain)
}
