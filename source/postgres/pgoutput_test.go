package postgres

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/change"
)

// lastRow is a change.Receiver that keeps only the newest row.
type lastRow struct {
	change.Receiver
	batch change.Batch
	row   change.Row
	rows  int
}

func (r *lastRow) Begin(change.Txn, []byte) error { return nil }
func (r *lastRow) Commit() error                  { return nil }

func (r *lastRow) Batch() *change.Batch {
	r.batch.Reset()
	return &r.batch
}

func (r *lastRow) Append(row change.Row) error {
	if row.Op != change.DDL {
		r.row = row
		r.rows++
	}
	return nil
}

var sample = []struct {
	oid      uint32
	modifier int32
	text     string
}{
	{pgtype.Int8OID, -1, "1234567"}, {pgtype.TextOID, -1, "a customer's note"}, {pgtype.BoolOID, -1, "t"}, {pgtype.Float8OID, -1, "0.25"},
	{pgtype.NumericOID, 10<<16 + 2 + 4, "19.99"}, {pgtype.ByteaOID, -1, `\x00ff`}, {pgtype.JSONBOID, -1, `{"a": 1}`}, {pgtype.OIDOID, -1, "7"},
	{pgtype.DateOID, -1, "2024-02-29"}, {pgtype.TimetzOID, -1, "01:02:03+05:45"}, {pgtype.TimestamptzOID, -1, "2024-03-31 00:30:00.25+00"},
}

const sampleOID = "\x00\x00\x40\x00"

func word(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

func sampleRelation() string {
	m := "R" + sampleOID + "public\x00t\x00f" + word(uint64(len(sample)))[6:]
	for i, c := range sample {
		m += "\x01" + string(rune('a'+i)) + "\x00" + word(uint64(c.oid))[4:] + word(uint64(c.modifier))[4:]
	}
	return m
}

func sampleTuple() string {
	m := word(uint64(len(sample)))[6:]
	for _, c := range sample {
		m += "t" + word(uint64(len(c.text)))[4:] + c.text
	}
	return m
}

var (
	beginMessage  = "B" + word(100) + word(0) + word(7)[4:]
	insertMessage = "I" + sampleOID + "N" + sampleTuple()
	updateMessage = "U" + sampleOID + "O" + sampleTuple() + "N" + sampleTuple()
	commitMessage = "C\x00" + word(100) + word(148) + word(0)
	messages      = []string{
		insertMessage, updateMessage, "D" + sampleOID + "K" + sampleTuple(), "T\x00\x00\x00\x01\x00" + sampleOID,
		sampleRelation(), "O" + word(1) + "origin\x00", emitted(1, 90), commitMessage,
	}
)

func emitted(transactional byte, end uint64) string {
	return "M" + string(rune(transactional)) + word(end) + "app\x00" + word(5)[4:] + "hello"
}

// noCatalog plans every table from its message alone, and takes each for a new one.
type noCatalog struct{}

func (noCatalog) begin(uint32)         {}
func (noCatalog) truncate(_, _ uint32) {}
func (noCatalog) advance(lsn) error    { return nil }
func (noCatalog) bar(lsn) (lsn, error) { return 0, nil }

func (noCatalog) plan(p *tablePlan, _ *change.Txn) (*change.SchemaChange, error) {
	return p.message.shapeAfter(nil).since(nil), p.build(new(description), nil, func(c loggedColumn) (catalogColumn, error) {
		return catalogColumn{Name: c.name, TypeOID: c.oid, Modifier: c.modifier}, nil
	})
}

func (noCatalog) relabel(*tablePlan, *field, []byte, *change.Txn) error { return nil }

// openDecoder returns a decoder that is in a transaction and knows the sample table.
func openDecoder(tb testing.TB) (*decoder, *lastRow) {
	out := new(lastRow)
	d := &decoder{out: out, planner: noCatalog{}, plans: map[uint32]*tablePlan{}}
	if err := errors.Join(d.message(1, []byte(beginMessage)), d.message(1, []byte(sampleRelation()))); err != nil {
		tb.Fatal(err)
	}
	return d, out
}

func FuzzDecoderGivesWholeRowsOrAnError(f *testing.F) {
	for _, m := range messages {
		f.Add([]byte(m), []byte(updateMessage))
	}
	f.Add([]byte(commitMessage), []byte(emitted(0, 200)))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		d, out := openDecoder(t)
		if d.message(2, first) != nil || d.message(3, second) != nil || out.row.Op == change.Truncate || out.rows == 0 {
			return
		}
		if got, want := max(len(out.batch.Image(out.row.Before)), len(out.batch.Image(out.row.After))), len(out.row.Table.Columns); got != want {
			t.Fatalf("a row has %d of its %d columns", got, want)
		}
	})
}

func TestAMessageThatIsCutShortIsAnError(t *testing.T) {
	for _, m := range messages {
		for length := range len(m) + 1 {
			d, out := openDecoder(t)
			if err := d.message(2, []byte(m[:length])); (err == nil) != (length == len(m)) || err != nil && out.rows > 0 {
				t.Fatalf("%d of the %d bytes of a %q message gave %d rows and error %v", length, len(m), m[0], out.rows, err)
			}
		}
	}
}

func TestARowThatDoesNotFitNamesItsTableColumnAndPosition(t *testing.T) {
	for message, want := range map[string]string{
		strings.Replace(insertMessage, "19.99", "19x99", 1):         `holds "19x99" in column e`,
		strings.Replace(insertMessage, "\x0bt", "\x0bb", 1):         "has a value of the unknown kind 'b' in column a",
		strings.Replace(insertMessage, "\x0bt\x00", "\x0bt\xff", 1): "ends inside column a",
		strings.Replace(insertMessage, "N\x00\x0b", "N\x00\x0a", 1): "has 10 columns, and the table 11",
		insertMessage + "n": "goes on after its last column",
	} {
		d, out := openDecoder(t)
		err := d.message(0xAB, []byte(message))
		if err == nil || !strings.Contains(err.Error(), "at 0/AB: it is malformed: a row of public.t "+want) || out.rows > 0 {
			t.Errorf("got %d rows and %v, want %s", out.rows, err, want)
		}
	}
}

func TestAMessageOutsideATransactionComesBeforeACommitThatStartsAtItsEnd(t *testing.T) {
	d, out := openDecoder(t)
	for _, m := range []string{commitMessage, emitted(0, 200)} {
		if err := d.message(2, []byte(m)); err != nil {
			t.Fatal(err)
		}
	}
	if d.txn.Order >= 200 || d.txn.XID != 0 || out.row.Offset != 200 || d.at != 200 {
		t.Errorf("the message is %+v in %+v, and the position %s", out.row, d.txn, d.at)
	}
}

func TestAnUnknownMessageStopsTheFeed(t *testing.T) {
	for _, kind := range []string{"S", "P", "Z"} {
		d, _ := openDecoder(t)
		err := d.message(0x1_0000_00AB, []byte(kind+word(0)))
		if err == nil || !strings.Contains(err.Error(), "unknown kind '"+kind+"' at 1/AB") || errors.Is(err, change.ErrTransient) {
			t.Errorf("message %s gave %v", kind, err)
		}
	}
	if err := new(log).copyData([]byte("z"+word(0)), nil); err == nil {
		t.Error("an unknown replication message was skipped")
	}
}

func TestAKeepaliveNeverMovesPastAnOpenTransaction(t *testing.T) {
	d, _ := openDecoder(t)
	var got []string
	for _, m := range []string{insertMessage, commitMessage} {
		if err := errors.Join(d.message(2, []byte(m)), d.keepalive(0x200)); err != nil {
			t.Fatal(err)
		}
		got = append(got, d.Position().Brief())
	}
	if want := []string{"0/64", "0/200"}; !slices.Equal(got, want) {
		t.Errorf("positions %v, want %v", got, want)
	}
}

func TestDecodingARowAllocatesNothing(t *testing.T) {
	d, out := openDecoder(t)
	m := []byte(updateMessage)
	if allocations := testing.AllocsPerRun(100, func() { _ = d.message(2, m) }); allocations > 0 || out.rows != 101 {
		t.Errorf("%v allocations a row, in %d rows", allocations, out.rows)
	}
}

func BenchmarkDecodeInsert(b *testing.B) {
	d, _ := openDecoder(b)
	m := []byte(insertMessage)
	b.SetBytes(int64(len(m)))
	b.ReportAllocs()
	for b.Loop() {
		if err := d.message(2, m); err != nil {
			b.Fatal(err)
		}
	}
}
