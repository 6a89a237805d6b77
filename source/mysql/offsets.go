package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/offsets"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// Resume implements offsets.Log.
func (l *log) Resume(ctx context.Context, from offsets.Offset, history []offsets.Statement, whole func(*change.Batch, *change.Row) bool) (h change.Handover, err error) {
	if from.File == "" {
		return h, change.Configf("the offset has no binary log, so it is not a MySQL or MariaDB connector's: check the connector's name and topic prefix")
	}
	var here bool
	if h.Position, here, err = l.locateOffset(ctx, from.Binlog); err != nil {
		return h, err
	}
	known, err := l.knownFromHistory(ctx, h.Position, history)
	if err != nil {
		return h, err
	}
	h.Dictionary = known.entries()
	if here && from.Event > 0 && !from.Copying() {
		h.Delivered, err = l.deliveredAt(ctx, from.Binlog, whole)
	}
	return h, cmp.Or(err, l.checkTables(known).Err())
}

// locateOffset returns the start of the transaction that an offset is in or before. Unless here, the offset's file is
// gone or is another server's, and only its GTIDs have led there.
func (l *log) locateOffset(ctx context.Context, from offsets.Binlog) (at change.Position, here bool, err error) {
	files, err := l.listFiles(ctx)
	if err != nil {
		return "", false, err
	}
	read, err := l.gtidsOf(from)
	if err != nil {
		return "", false, change.Configf("the offset: %w", err)
	}
	place := position{file: from.File, offset: max(from.Pos, firstEventOffset)}
	if i := indexOfFile(files, place.file); i >= 0 && place.offset <= files[i].offset {
		var last gtid
		if at, last, err = l.boundaryBefore(ctx, place); err != nil || read == nil || l.agrees(at, last, read) {
			return at, true, err
		}
	}
	if read == nil {
		return "", false, change.LogLostf("the server's binary logs go from %s to %s, and do not have the offset's %s", files[0].file, files[len(files)-1], place)
	}
	place.byGTID = true
	if at, err = l.Translate(ctx, l.Server().Identity, place.encode(read.String())); errors.Is(err, change.ErrOtherLog) {
		_, cause, _ := strings.Cut(err.Error(), "since ")
		err = change.LogLostf("the server's log does not go on from the offset's GTIDs (%s), since %s", from.GTIDs, cause)
	}
	return at, false, err
}

// gtidsOf returns nil if there are none to go by.
func (l *log) gtidsOf(o offsets.Binlog) (gtidSet, error) {
	if o.GTIDs == "" || !l.hasGTIDs() {
		return nil, nil
	}
	set, err := l.parseGTIDs(o.GTIDs)
	if all, isMariaDB := set.(*domainSet); isMariaDB && err == nil { // it may list each server of a domain
		latest := new(domainSet)
		for _, d := range all.domains {
			if !latest.reaches(d.last) {
				latest.add(d.last, 0)
			}
		}
		set = latest
	}
	return set, err
}

// agrees reports whether an offset's GTIDs are those of a position. After DDL, Debezium's lack the last transaction.
func (l *log) agrees(at change.Position, last gtid, read gtidSet) bool {
	_, text, _ := decodePosition(at)
	logged, err := l.parseGTIDs(text)
	if err != nil || !logged.covers(read) {
		return false
	}
	withLast, _ := l.parseGTIDs(read.String())
	if last != (gtid{}) {
		withLast.add(last, 0)
	}
	return withLast.covers(logged)
}

// boundaryBefore returns the last position that is not after a place, and the transaction before it if that is DDL.
func (l *log) boundaryBefore(ctx context.Context, place position) (at change.Position, ddl gtid, err error) {
	if at, err = l.startOf(ctx, place.file); err != nil {
		return "", ddl, err
	}
	_, err = l.scan(ctx, at, place.encode(""), l.newDictionary(), func(d *decoder) {
		var statement gtid
		d.watch.ddl = func(schema.Outcome) { statement = d.txn.gtid }
		// The cursor rests before a transaction until that ends, so it is read at the event that has the place.
		d.watch.event = func(e *event, _ []byte, _ *io.SectionReader) error {
			if !d.attached || e.offset == 0 || d.fileOrder|d.offset <= place.order() {
				return nil
			}
			at = d.Position()
			return errScanned
		}
		d.watch.moved = func() error {
			if d.atOrder == place.order() {
				if at = d.Position(); d.txn.HasGTID && statement == d.txn.gtid {
					ddl = statement
				}
			}
			return nil
		}
	})
	return at, ddl, err
}

// deliveredAt picks out the rows that an offset inside a transaction has passed. It returns nil where its counts are not
// of that file's events, as in a compressed transaction.
func (l *log) deliveredAt(ctx context.Context, from offsets.Binlog, whole func(*change.Batch, *change.Row) bool) (func(*change.Batch, *change.Txn, *change.Row) bool, error) {
	var next uint64
	counted, opening := 0, byte(queryEvent)
	if l.isMariaDB() {
		opening = mariaDBGTIDEvent
	}
	err := l.walk(ctx, position{file: from.File, offset: from.Pos}, func(_ *eventReader, e *event) error {
		switch {
		case counted > 0 && e.kind == annotateRowsEvent:
			return nil
		case counted == 0 && e.kind != opening, counted > 0 && (e.offset == from.Pos || e.isGTID()):
			return errEndOfLog
		case counted < from.Event:
			counted++
			return nil
		case from.Row == 0 || e.isRowData() && e.kind != tableMapEvent:
			next = e.offset
		}
		return errEndOfLog
	})
	if next == 0 {
		return nil, err
	}
	return func(b *change.Batch, txn *change.Txn, row *change.Row) bool {
		return txn.File == from.File && (row.Offset < next || row.Offset == next && (row.Index+1 < from.Row || row.Index+1 == from.Row && whole(b, row)))
	}, err
}

// Rival implements offsets.Log. The server does not say which replica id a reader has given.
func (l *log) Rival(ctx context.Context) (what string, sure bool, err error) {
	rows, err := l.query(ctx, "list the readers of the binary log",
		"select id, host from information_schema.processlist where command like 'Binlog Dump%' and user = substring_index(user(), '@', 1) and id < connection_id()")
	if len(rows) > 0 {
		what = fmt.Sprintf("connection %s from %s is reading the binary log as user %s", rows[0][0], rows[0][1], l.user)
	}
	return what, false, err
}

// Trace implements offsets.Log. A connector leaves nothing on the server.
func (*log) Trace(context.Context) (string, error) { return "", nil }

// offsetAt takes one of our own positions.
func (l *log) offsetAt(p change.Position) offsets.Offset {
	at, text, _ := decodePosition(p)
	o := offsets.Binlog{File: at.file, Pos: at.offset, Seconds: time.Now().Unix()}
	if set, _ := parseDomains(text); l.isMariaDB() && set != nil {
		words := make([]string, len(set.domains))
		for i, d := range set.domains {
			words[i] = d.last.String()
		}
		text = strings.Join(words, ",")
	}
	if at.byGTID {
		o.GTIDs = text
	}
	return offsets.Offset{Binlog: o}
}
