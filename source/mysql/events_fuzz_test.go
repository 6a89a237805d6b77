package mysql

import (
	"slices"
	"testing"
)

// FuzzEvents puts one event in the place of one of a sound transaction's, which may then be compressed.
func FuzzEvents(f *testing.F) {
	row := sampleRow()
	sound := [][]string{
		transactionOf(2), partialTransaction(2), compressedOf(transactionOf(2)), mariaDBTransaction(zlibOf(row, uint32(len(row)))),
		{gtidOf(1), queryOf("XA START a"), tableMapOf(1), insertOf(1, 1), queryOf("XA END a"), eventOf(xaPrepareEvent, "\x01", zeros(12))},
		{mariaDBGTIDOf(1), tableMapOf(1), eventOf(writeRowsV1Event, tableID(1), allColumns, row), xid},
	}
	for which, events := range sound {
		for place, e := range events {
			f.Add(uint8(which), uint8(place), place%2 == 1, e)
		}
	}
	for _, e := range []string{
		queryOf("SAVEPOINT a"), queryOf("rename table t to `u`"), eventOf(rotateEvent, tableID(4), "log.000002"),
		eventOf(previousGTIDsEvent, tableID(1), zeros(16), tableID(1), tableID(1), tableID(9)), eventOf(descriptionEvent, zeros(80), "\x01"),
		eventOf(taggedGTIDEvent, "\x02\x50\x00\x02", zeros(16), "\x04\x04\x06\x02a\x0c\x02"),
		eventOf(executeLoadEvent, zeros(13+13+1), "LOAD DATA INFILE '' INTO TABLE t"),
	} {
		f.Add(uint8(0), uint8(0), false, e)
		f.Add(uint8(0), uint8(2), true, e)
	}
	f.Fuzz(func(t *testing.T, which, place uint8, compress bool, e string) {
		if e == "" {
			e = xid
		}
		l, events := newTestLog(t), slices.Clone(sound[int(which)%len(sound)])
		if events[0][0] == mariaDBGTIDEvent {
			l = newMariaDBLog(t)
		}
		defer l.release()
		if events[int(place)%len(events)] = e; compress {
			events = compressedOf(events)
		}
		_ = l.send(events...)
		// What a compressed event really holds is its input.
		input := len(e) + len(l.plain)
		if size := l.got.batch.Size(); l.got.rows > input+2 || size > 16*input+4096 || cap(l.plain) > 4*len(l.plain)+256<<10 {
			t.Errorf("%d bytes gave %d rows, the last of %d bytes, and a buffer of %d", input, l.got.rows, size, cap(l.plain))
		}
		l.Position()
		_ = newTestLog(t).event([]byte(e), nil)
	})
}
