// Package formattest gives the formats' tests a few changes to encode, and keeps the manual's examples true.
package formattest

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

// Feed is the name to give a format under test.
const Feed = "farm"

// Server is where the changes come from.
var Server = change.Server{Kind: change.MySQL, Database: "zoo"}

// Animal is the table that they change.
var Animal = &change.Table{
	TableName: change.TableName{Schema: "zoo", Name: "animal"}, Key: []int{0}, UniqueKeys: [][]int{{0}}, Charset: "utf8mb4",
	Columns: []change.Column{
		{Name: "id", Type: change.Int, Bits: 32, SQLType: "int", Declared: change.Declaration{Type: "INT"}},
		{Name: "name", Type: change.Text, SQLType: "varchar(40)", Declared: change.Declaration{Type: "VARCHAR", Length: new(40), Charset: "utf8mb4"}},
		{Name: "born", Type: change.Date, SQLType: "date", Nullable: true, Declared: change.Declaration{Type: "DATE"}},
		{
			Name: "kg", Type: change.Decimal, Precision: 6, Scale: 2, SQLType: "decimal(6,2)", Nullable: true,
			Declared: change.Declaration{Type: "DECIMAL", Length: new(6), Scale: new(2)},
		},
	},
}

// committed is 2026-01-01T00:00:00.000005Z.
const committed = 1767225600_000005

// In an image's text these stand for the two values that have none.
const (
	Null     = "NULL"
	Unlogged = "UNLOGGED"
)

// SplitLast makes the batch's last row, an update of the key, the delete and the insert that an encoder gets.
func SplitLast(b *change.Batch) {
	from := &b.Rows[len(b.Rows)-1]
	to := *from
	from.Op, from.After, from.OtherKey = change.Delete, change.Image{}, to.After
	to.Op, to.Before, to.OtherKey, to.Paired = change.Insert, change.Image{}, from.Before, true
	b.Rows = append(b.Rows, to)
}

// AddRow adds a row to a batch's one transaction. Its images are the texts that Batch.Parse reads, or nil.
func AddRow(t testing.TB, b *change.Batch, table *change.Table, op change.Op, before, after []string) {
	t.Helper()
	image := func(texts []string) (image change.Image) {
		if texts == nil {
			return image
		}
		image, values := b.NewImage(len(texts))
		for i, text := range texts {
			var err error
			if text == Null {
				values[i].Kind = change.Null
			} else if text != Unlogged {
				values[i], err = b.Parse(&table.Columns[i], []byte(text))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		return image
	}
	if len(b.Txns) == 0 {
		b.Txns = []change.Txn{{
			ID: b.Add([]byte("binlog.000003:157")), Order: 1, CommitTime: committed, Clock: committed, Begins: true, Ends: true,
			File: "binlog.000003", BeginOffset: 236, ServerID: 1, Thread: 12,
		}}
	}
	b.Rows = append(b.Rows, change.Row{Table: table, Op: op, Before: image(before), After: image(after), Offset: 380, Ordinal: uint64(len(b.Rows) + 1)})
}

var young, grown = []string{"7", "Kea", "2024-03-01", "0.90"}, []string{"7", "Kea", "2024-03-01", "1.05"}

// Change returns the batch of an insert, update, delete, copy, truncate, ddl or watermark.
func Change(t testing.TB, kind string) *change.Batch {
	t.Helper()
	b := new(change.Batch)
	switch kind {
	case "insert":
		AddRow(t, b, Animal, change.Insert, nil, young)
	case "update":
		AddRow(t, b, Animal, change.Update, young, grown)
	case "delete":
		AddRow(t, b, Animal, change.Delete, grown, nil)
	case "copy":
		AddRow(t, b, Animal, change.Read, nil, young)
	case "truncate":
		AddRow(t, b, Animal, change.Truncate, nil, nil)
	case "ddl":
		pen := &change.Table{TableName: change.TableName{Schema: "zoo", Name: "pen"}, Key: []int{0}, Charset: "utf8mb4", Columns: Animal.Columns[:1]}
		AddRow(t, b, pen, change.DDL, nil, nil)
		b.Rows[0].Schema = &change.SchemaChange{Kind: change.CreateTable, Statement: "CREATE TABLE pen (id INT PRIMARY KEY)"}
	case "watermark":
		b.Watermark, b.PublishWatermark, b.Tables = committed, true, []change.TableName{Animal.TableName}
	default:
		t.Fatalf("%q is no kind of change", kind)
	}
	return b
}

const manyRows = 500

// manyUpdates returns a function that encodes a full batch, and gives the size of its messages.
func manyUpdates(t testing.TB, format change.Format) func() int {
	b, encoder, out := new(change.Batch), format.NewEncoder(Server, false), new(change.Messages)
	for range manyRows {
		AddRow(t, b, Animal, change.Update, young, grown)
	}
	return func() int {
		out.Reset()
		if err := encoder.Encode(b, out); err != nil || len(out.List) == 0 {
			t.Fatalf("%d messages: %v", len(out.List), err)
		}
		return out.Size()
	}
}

// AllocatesNothing checks that a format's rows take no allocation.
func AllocatesNothing(t *testing.T, format change.Format) {
	t.Helper()
	encode := manyUpdates(t, format)
	if allocations := testing.AllocsPerRun(5, func() { encode() }); allocations > 0 {
		t.Errorf("%v allocations for %d rows", allocations, manyRows)
	}
}

// Benchmark measures a format on the same rows as any other.
func Benchmark(b *testing.B, format change.Format) {
	encode := manyUpdates(b, format)
	b.SetBytes(int64(encode()))
	b.ReportAllocs()
	for b.Loop() {
		encode()
	}
}
