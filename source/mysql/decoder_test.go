package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// counter is a receiver that keeps only the last row.
type counter struct {
	batch change.Batch
	rows  int
}

func (*counter) Attach(change.Cursor) error       { return nil }
func (*counter) Begin(change.Txn, []byte) error   { return nil }
func (*counter) Commit() error                    { return nil }
func (*counter) Flush() error                     { return nil }
func (*counter) Remember(string, []byte)          {}
func (*counter) Diverged(change.Divergence) error { return nil }

func (c *counter) Batch() *change.Batch {
	c.batch.Reset()
	return &c.batch
}

func (c *counter) Append(change.Row) error {
	c.rows++
	return nil
}

// sample is the columns of the table d.t: each type, its code and metadata in a table map, and a value in a row.
var sample = []struct{ sqlType, code, metadata, value string }{
	{"bigint", "\x08", "", "\x01\x00\x00\x00\x00\x00\x00\x00"},
	{"varchar(20)", "\x0f", "\x50\x00", "\x05hello"},
	{"decimal(10,2)", "\xf6", "\x0a\x02", "\x80\x00\x00\x0c\x22"},
	{"decimal(20,2)", "\xf6", "\x14\x02", "\x80\x00\x00\x00\x00\x00\x00\x0c\x22"},
	{"datetime(6)", "\x12", "\x06", "\x99\xa5\x44\x31\x05\x00\x00\x06"},
	{"time(2)", "\x13", "\x02", "\x7f\xff\xff\xff"},
	{"enum('a','b')", "\xfe", "\xf7\x01", "\x02"},
	{"binary(4)", "\xfe", "\xfe\x04", "\x01a"},
	{"json", "\xf5", "\x04", "\x0d\x00\x00\x00" + smallObject},
}

// testLog feeds a decoder events as a server would.
type testLog struct {
	*decoder
	got counter
	raw []byte
}

func newTestLog(t testing.TB) *testLog { return newTestLogOf(t, "8.4.0") }

func newMariaDBLog(t testing.TB) *testLog { return newTestLogOf(t, "10.11.0-MariaDB") }

func newTestLogOf(t testing.TB, version string) *testLog {
	table := &schema.Table{Database: "d", Name: "t"}
	for i, c := range sample {
		table.Columns = append(table.Columns, schema.Column{Name: fmt.Sprint("c", i), Type: c.sqlType, Charset: "utf8mb4"})
	}
	l, start := new(testLog), position{file: "log.000001", offset: firstEventOffset}
	server := &log{Source: &Source{config: Config{Logger: slog.Default()}}, variables: map[string]string{"version": version}}
	known := server.newDictionary()
	known.Put(table)
	// An ended context makes any query fail before it connects.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	d, err := server.newDecoder(ctx, start.encode(""), known, &l.got)
	if err != nil {
		t.Fatal(err)
	}
	d.attached, d.summed, d.file, d.offset, l.decoder = true, true, start.file, start.offset, d
	return l
}

// frame makes an event of a type's byte and a body.
func (l *testLog) frame(e string) []byte {
	size := uint32(headerSize + len(e) - 1 + sumSize)
	l.raw = append(l.raw[:0], 0, 0, 0, 0, e[0], 1, 0, 0, 0)
	l.raw = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(l.raw, size), uint32(l.offset)+size)
	l.raw = append(append(l.raw, 0, 0), e[1:]...)
	l.raw = binary.LittleEndian.AppendUint32(l.raw, crc32.ChecksumIEEE(l.raw))
	return l.raw
}

func (l *testLog) send(events ...string) error {
	for _, e := range events {
		if err := l.event(l.frame(e), nil); err != nil {
			return err
		}
	}
	return nil
}

func (l *testLog) mustSend(t testing.TB, events ...string) {
	if err := l.send(events...); err != nil {
		t.Fatal(err)
	}
}

func eventOf(kind byte, body ...string) string { return string([]byte{kind}) + strings.Join(body, "") }

func zeros(n int) string { return strings.Repeat("\x00", n) }

func gtidOf(number byte) string {
	return eventOf(gtidEvent, "\x00", strings.Repeat("\x11", 16), string([]byte{number}), zeros(7+17+7))
}

func queryOf(sql string) string { return eventOf(queryEvent, zeros(8), "\x01", zeros(4), "d\x00", sql) }

func tableID(id int) string { return string(binary.LittleEndian.AppendUint64(nil, uint64(id))) }

func tableMapOf(id int) string {
	var codes, metadata string
	for _, c := range sample {
		codes, metadata = codes+c.code, metadata+c.metadata
	}
	return eventOf(tableMapEvent, tableID(id), "\x01d\x00\x01t\x00", string(rune(len(codes))), codes, string(rune(len(metadata))), metadata, zeros(2))
}

func sampleRow() string {
	row := zeros(2)
	for _, c := range sample {
		row += c.value
	}
	return row
}

var allColumns = string(rune(len(sample))) + "\xff\xff"

func insertOf(id, rows int) string {
	return eventOf(writeRowsEvent, tableID(id), "\x02\x00", allColumns, strings.Repeat(sampleRow(), rows))
}

func mariaDBGTIDOf(number byte) string {
	return eventOf(mariaDBGTIDEvent, string([]byte{number}), zeros(7+4+1+6))
}

// partialTransaction has updates in which the JSON column has no steps.
func partialTransaction(rows int) []string {
	row := sampleRow()
	steps := strings.TrimSuffix(row, sample[len(sample)-1].value) + zeros(jsonLengthSize)
	update := eventOf(partialUpdateEvent, tableID(1), "\x02\x00", allColumns, "\xff\xff", strings.Repeat(row+"\x01\x01"+steps, rows))
	return []string{gtidOf(1), queryOf("BEGIN"), tableMapOf(1), update, xid}
}

var xid = eventOf(xidEvent, zeros(8))

func transactionOf(rows int) []string {
	return []string{gtidOf(1), queryOf("BEGIN"), tableMapOf(1), insertOf(1, rows), xid}
}

func TestGTIDJoinsThePositionOnlyAtItsCommit(t *testing.T) {
	l := newTestLog(t)
	l.mustSend(t, transactionOf(1)[:4]...)
	if at, gtids, _ := decodePosition(l.Position()); at.offset != firstEventOffset || gtids != "" || at.open.number != 1 {
		t.Errorf("inside the transaction the position is %s", l.Position())
	}
	l.mustSend(t, xid, gtidOf(3), queryOf("flush privileges"))
	if got := string(l.Position()); !strings.HasSuffix(got, "gtids=11111111-1111-1111-1111-111111111111:1:3") {
		t.Errorf("the position is %s", got)
	}
}

func TestOffsetGoesOnPastFourGiB(t *testing.T) {
	l := newTestLog(t)
	l.offset = 1<<32 - 500
	var last position
	for range 5 {
		l.mustSend(t, transactionOf(1)...)
		at, _, err := decodePosition(l.Position())
		if err != nil || at.offset <= last.offset || at.anchor < last.anchor {
			t.Fatalf("%+v follows %+v: %v", at, last, err)
		}
		last = at
	}
	if last.offset < 1<<32 || last.anchor == 0 {
		t.Errorf("the last position is %+v", last)
	}
}

func TestTableMapsAreForgottenWhole(t *testing.T) {
	l := newTestLog(t)
	for id := range maxTableMaps {
		l.tables.byID[uint64(id+10)] = &tableMap{}
	}
	l.mustSend(t, transactionOf(1)...)
	l.mustSend(t, gtidOf(2), queryOf("BEGIN"), tableMapOf(1), tableMapOf(2), insertOf(1, 1), insertOf(2, 1), xid)
	if l.got.rows != 3 || len(l.tables.byID) != 2 {
		t.Errorf("%d rows, %d table maps", l.got.rows, len(l.tables.byID))
	}
}

func TestLogThatCannotBeTrustedStopsTheDecoder(t *testing.T) {
	for want, events := range map[string][]string{
		"incident":               {eventOf(incidentEvent)},
		"unknown type 200":       {eventOf(200)},
		"has no end":             {gtidOf(1), gtidOf(2)},
		"ends no transaction":    {xid},
		"has not been described": {gtidOf(1), insertOf(1, 1)},
		"unknown savepoint":      {gtidOf(1), queryOf("BEGIN"), queryOf("ROLLBACK TO a")},
		"rolled back":            append(transactionOf(1)[:4], queryOf("ROLLBACK")),
	} {
		if err := newTestLog(t).send(events...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	l := newTestLog(t)
	damaged := l.frame(gtidOf(1))
	damaged[headerSize]++
	if err := l.event(damaged, nil); !errors.Is(err, errMalformed) {
		t.Errorf("a wrong checksum gives %v", err)
	}
}

func TestUnsupportedServersAreRefused(t *testing.T) {
	for _, version := range []string{"5.7.44-log"} {
		l := &log{variables: map[string]string{"version": version, "log_bin": "ON", "binlog_format": "ROW"}}
		if err := l.checkSettings().Err(); !errors.Is(err, change.ErrConfig) || !strings.Contains(err.Error(), version) {
			t.Errorf("%s gives %v", version, err)
		}
	}
}

func TestPositionOfTheEarlierFormIsRead(t *testing.T) {
	const gtids = "11111111-1111-1111-1111-111111111111:1-5:7"
	l := newTestLog(t)
	d, err := l.log.newDecoder(t.Context(), "log.000001:4 born=7 anchor=0/0 by-gtid=true xa=X'61',X'',1;X'62',X'',1; gtids="+gtids, l.known, &l.got)
	if err != nil {
		t.Fatal(err)
	}
	d.attached, d.eventReader, l.decoder = true, l.eventReader, d
	// The list spares the search, for which this test has no server.
	l.mustSend(t, gtidOf(6), queryOf("XA COMMIT X'61',X'',1"))
	if at, set, _ := decodePosition(l.Position()); at.born != 7 || at.prepared != l.log.selectionMark()+"X'62',X'',1;" || !strings.HasSuffix(set, ":1-7") {
		t.Errorf("the position is %s", l.Position())
	}
}

func TestTransactionsInTheSetAreSkippedAndThoseInItsHolesAreNot(t *testing.T) {
	l := newTestLog(t)
	l.gtids, _ = parseIntervals("11111111-1111-1111-1111-111111111111:3-4:7")
	var delivered []byte
	for _, number := range []byte{1, 2, 3, 4, 5, 9, 6, 7, 8} {
		before := l.got.rows
		if l.mustSend(t, slices.Concat([]string{gtidOf(number)}, transactionOf(1)[1:])...); l.got.rows > before {
			delivered = append(delivered, number)
		}
	}
	if !slices.Equal(delivered, []byte{1, 2, 5, 9, 6, 8}) || !strings.HasSuffix(l.gtids.String(), ":1-9") {
		t.Errorf("delivered %v, and the set is %s", delivered, l.gtids)
	}
}

func TestRollbackAmongStatementsUndoesTheRowsBeforeIt(t *testing.T) {
	l, events := newTestLog(t), transactionOf(1)
	events[0] = events[0][:1] + string(rune(hasStatementsFlag)) + events[0][2:]
	if l.mustSend(t, append(events[:4], queryOf("ROLLBACK"))...); l.got.rows != 0 {
		t.Errorf("%d rows", l.got.rows)
	}
}

func TestPreparedTransactionsTakeBoundedMemory(t *testing.T) {
	l, rows := newTestLog(t), insertOf(1, 15000)
	for i := range 50 {
		l.mustSend(t, gtidOf(byte(i+1)), queryOf("XA START "), tableMapOf(1), rows, queryOf(fmt.Sprint("XA END ", i)), eventOf(xaPrepareEvent, zeros(13)))
	}
	if len(l.pending.byID) != 50 || 50*len(rows) < 2*pendingInMemory || l.pending.inMemory > pendingInMemory || l.got.rows != 0 {
		t.Errorf("%d transactions in %d bytes, %d rows", len(l.pending.byID), l.pending.inMemory, l.got.rows)
	}
}

func TestRowsCostNoAllocations(t *testing.T) {
	// Each transaction has the next GTID, as on a server.
	for l, transaction := range map[*testLog]func(number byte) []string{
		newTestLog(t):    func(n byte) []string { return slices.Concat([]string{gtidOf(n)}, transactionOf(10)[1:]) },
		newTestLog(t):    func(n byte) []string { return slices.Concat([]string{gtidOf(n)}, partialTransaction(10)[1:]) },
		newMariaDBLog(t): func(n byte) []string { return []string{mariaDBGTIDOf(n), tableMapOf(1), insertOf(1, 10), xid} },
	} {
		var all [][]string
		for i := range 101 {
			all = append(all, transaction(byte(i+1)))
		}
		allocations := testing.AllocsPerRun(100, func() {
			l.mustSend(t, all[0]...)
			all = all[1:]
		})
		if allocations != 0 || l.got.rows != 1010 {
			t.Errorf("%v allocations a transaction, %d rows", allocations, l.got.rows)
		}
	}
}

func BenchmarkRows(b *testing.B) {
	l, rows := newTestLog(b), insertOf(1, 100)
	l.mustSend(b, transactionOf(1)[:3]...)
	b.ReportAllocs()
	for b.Loop() {
		l.mustSend(b, rows)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(l.got.rows), "ns/row")
}
