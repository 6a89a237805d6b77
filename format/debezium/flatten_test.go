package debezium

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
)

func flattened(t testing.TB, c Config, deletes DeleteHandling, fields, headers string) Config {
	addFields, err := ParseAdditions(fields)
	addHeaders, headersErr := ParseAdditions(headers)
	if err != nil || headersErr != nil {
		t.Fatal(err, headersErr)
	}
	c.Flat, c.Tombstones = &Flat{Deletes: deletes, Fields: addFields, Headers: addHeaders}, false
	return c
}

func TestFlatMessages(t *testing.T) {
	var b change.Batch
	addRow(t, &b, orders, change.Update, nil, []string{unlogged, unlogged, unlogged, unlogged, unlogged})
	addRow(t, &b, orders, change.Delete, []string{"1", null, "0.50", "null", unlogged}, nil)
	keyless := *orders
	keyless.Key = nil
	b.Rows[0].Table = &keyless
	const first = ` {"table":"or ders","event_id":"0/10:shop.or ders:1u"} sequence=["16","380"] xmin=`
	for deletes, want := range map[DeleteHandling]string{
		DropDeletes:       first,
		DeleteToTombstone: first + "\n" + `{"id":1}  sequence=["16","380"] xmin=`,
	} {
		if got := encode(t, flattened(t, JSON("p"), deletes, "table,file,event.id", "sequence,xmin"), &b); got != want {
			t.Errorf("%s:\n got: %s\nwant: %s", deletes, got, want)
		}
	}
}

func TestFlatRowsAllocateNothing(t *testing.T) {
	formattest.AllocatesNothing(t, flattened(t, Debezium("p"), RewriteWithTombstone, "op,table,source.ts_ms", "op,sequence"))
}

func TestFlatRowsInAvro(t *testing.T) {
	table := &change.Table{TableName: change.TableName{Schema: "zoo", Name: "pens"}, Key: []int{0}, Columns: []change.Column{
		{Name: "id", Type: change.Int, Bits: 32}, {Name: "long note", Type: change.Text}, {Name: "size", Type: change.Int, Bits: 32, Nullable: true, Default: new("5")},
	}}
	b := new(change.Batch)
	formattest.AddRow(t, b, table, change.Insert, nil, []string{"1", "wide", formattest.Null})
	c, registry := inAvro(t, flattened(t, Debezium(formattest.Feed), Rewrite, "op,table:from table", ""))
	out := formattest.Encode(t, c, b)
	m := out.List[0]
	const want = `{"__deleted":"false","from_table":"pens","id":1,"long_note":"wide","op":"c","size":null} {"id":1}`
	if got := registry.JSON(m.Topic+"-value", out.Value(m.Value)) + " " + registry.JSON(m.Topic+"-key", out.Key(m.Key)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	formattest.AllocatesNothing(t, c)
}
