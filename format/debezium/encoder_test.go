package debezium

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
	"github.com/tailrace-cdc/tailrace/format/route"
)

var orders = &change.Table{TableName: change.TableName{Schema: "shop", Name: "or ders"}, Key: []int{0}, Columns: []change.Column{
	{Name: "id", Type: change.Int, Bits: 64},
	{Name: "note", Type: change.Text, Nullable: true, Default: new("none")},
	{Name: "total", Type: change.Decimal, Precision: 12, Scale: 2},
	{Name: "doc", Type: change.JSON, Nullable: true},
	{Name: "at", Type: change.TimestampTZ, Scale: 3},
}}

const null, unlogged = formattest.Null, formattest.Unlogged

func addRow(t testing.TB, b *change.Batch, table *change.Table, op change.Op, before, after []string) {
	if len(b.Txns) == 0 {
		b.Txns = []change.Txn{{ID: b.Add([]byte("0/10")), Order: 16, CommitTime: 1_000_002, XID: 7}}
	}
	formattest.AddRow(t, b, table, op, before, after)
}

var (
	postgres  = change.Server{Kind: change.Postgres, Database: "db"}
	varyingly = regexp.MustCompile(`,"source":{.*?},"transaction":null|,"ts_[mun]s":\d+`)
)

// encode returns each message as its key, its value without the source block and times, and its headers.
func encode(t *testing.T, c Config, b *change.Batch) string {
	var out change.Messages
	if err := c.NewEncoder(postgres, false).Encode(b, &out); err != nil {
		return err.Error()
	}
	var lines []string
	for _, m := range out.List {
		if value := out.Value(m.Value); value != nil && !json.Valid(value) || m.Topic != "p.shop.or_ders" {
			t.Fatalf("topic %s, value %s", m.Topic, value)
		}
		line := string(out.Key(m.Key)) + " " + varyingly.ReplaceAllString(string(out.Value(m.Value)), "")
		for _, h := range out.Headers[m.Headers.Start:m.Headers.End] {
			line += " " + h.Name + "=" + string(out.Key(h.Value))
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestMessages(t *testing.T) {
	plain := Debezium("p")
	plain.Schemas = false
	with := func(edit func(*Config)) Config {
		c := plain
		edit(&c)
		return c
	}
	row := func(id, note, total, doc string) []string {
		return []string{id, note, total, doc, "2020-01-02 03:04:05.6+00"}
	}
	const at = `"at":"2020-01-02T03:04:05.600Z"`
	keyOnly := []string{"1", unlogged, unlogged, unlogged, unlogged}
	for name, c := range map[string]struct {
		config        Config
		op            change.Op
		before, after []string
		want          string
	}{
		"NULL stays NULL where there is a default": {plain, change.Insert, nil, row("1", null, "-12.34", "null"),
			`{"id":1} {"before":null,"after":{"id":1,"note":null,"total":"+y4=","doc":"null",` + at + `},"op":"c"}`},
		"json embeds documents on one line": {JSON("p"), change.Insert, nil, row("1", "", "-12.34", "{\n\"a\":1}"),
			`{"id":1} {"before":null,"after":{"id":1,"note":"","total":"-12.34","doc":{ "a":1},` + at + `},"op":"c","id":"0/10:shop.or ders:1c"}`},
		"json tells JSON's null from SQL's": {JSON("p"), change.Update, row("1", "", "0.00", null), row("1", "", "0.00", "null"),
			`{"id":1} {"before":{"id":1,"note":"","total":"0.00","doc":null,` + at + `},"after":{"id":1,"note":"","total":"0.00","doc":null,` + at +
				`},"op":"u","id":"0/10:shop.or ders:1u","json_nulls":{"before":[],"after":["doc"]}}`},
		"json leaves out what is not logged": {JSON("p"), change.Delete, keyOnly, nil,
			`{"id":1} {"before":{"id":1},"after":null,"op":"d","id":"0/10:shop.or ders:1d"}` + "\n" + `{"id":1} `},
		"a key change names its padding": {plain, change.Update, keyOnly, row("2", unlogged, "0.01", null),
			`{"id":1} {"before":{"id":1,"note":null,"total":"AA==","doc":null,"at":"1970-01-01T00:00:00Z"},"after":null,"op":"d"}` +
				` __debezium.newkey={"id":2} __tailrace.padding.before=["note","total","doc","at"]` + "\n" +
				`{"id":1}  __debezium.newkey={"id":2}` + "\n" +
				`{"id":2} {"before":null,"after":{"id":2,"note":"__debezium_unavailable_value","total":"AQ==","doc":null,` + at + `},"op":"c"}` +
				` __debezium.oldkey={"id":1} __tailrace.padding.after=["note"]`},
		"no tombstone, and doubles": {with(func(c *Config) { c.Tombstones, c.Decimals = false, connect.DecimalDouble }), change.Delete, row("1", "", "1.50", null), nil,
			`{"id":1} {"before":{"id":1,"note":"","total":1.5,"doc":null,` + at + `},"after":null,"op":"d"}`},
		"a truncate has no key": {plain, change.Truncate, nil, nil, ` {"before":null,"after":null,"op":"t"}`},
		"NaN names the option": {plain, change.Insert, nil, row("1", "", "NaN", null),
			"column total: a precise decimal cannot carry NaN or infinity: use --with decimal.handling.mode=string"},
		"a key is never invented": {plain, change.Insert, nil, row(unlogged, "", "0.00", null),
			"column id: it is part of the key, and the log leaves it out: set binlog_row_image=FULL or REPLICA IDENTITY FULL, " +
				"and until the feed is past this change, leave the table out of message.key.columns or of --tables"},
	} {
		var b change.Batch
		addRow(t, &b, orders, c.op, c.before, c.after)
		if b.KeyChanged(&b.Rows[0]) {
			formattest.SplitLast(&b)
		}
		if got := encode(t, c.config, &b); got != c.want {
			t.Errorf("%s:\n got: %s\nwant: %s", name, got, c.want)
		}
	}
}

func TestEachTransactionHasItsOwnSourceBlock(t *testing.T) {
	var b change.Batch
	for i, op := range []change.Op{change.Truncate, change.DDL, change.Truncate} {
		addRow(t, &b, orders, op, nil, nil)
		b.Rows[i].Schema = new(change.SchemaChange)
		b.Rows[i].Txn = uint32(min(i, 1))
	}
	b.Txns = append(b.Txns, change.Txn{XID: 8})
	c := JSON("p")
	c.SchemaChanges = false
	var out change.Messages
	if err := c.NewEncoder(postgres, true).Encode(&b, &out); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(regexp.MustCompile(`"txId":\d+`).FindAllString(string(out.Values), -1), " "); got != `"txId":7 "txId":8` {
		t.Errorf("got %s", got)
	}
}

func TestPaddingIsNamedWhereThereAreNoHeaders(t *testing.T) {
	var b change.Batch
	var out change.Messages
	addRow(t, &b, orders, change.Update, nil, []string{"1", "", unlogged, null, "infinity"})
	if err := Debezium("p").NewEncoder(postgres, true).Encode(&b, &out); err != nil {
		t.Fatal(err)
	}
	if want := `,"__tailrace.padding":{"before":[],"after":["total"]}}}` + "\n"; !strings.HasSuffix(string(out.Values), want) {
		t.Errorf("got %s", out.Values)
	}
}

func TestTwoTablesNeverShareATopic(t *testing.T) {
	var b change.Batch
	addRow(t, &b, orders, change.Truncate, nil, nil)
	addRow(t, &b, &change.Table{TableName: change.TableName{Schema: "shop", Name: "or€ders"}}, change.Truncate, nil, nil)
	if got := encode(t, JSON("p"), &b); !strings.HasPrefix(got, "tables shop.or ders and shop.or€ders would share the topic p.shop.or_ders") {
		t.Errorf("got %s", got)
	}
}

const batchRows = 500

func fullBatch(t testing.TB) *change.Batch {
	b := new(change.Batch)
	for range batchRows {
		addRow(t, b, orders, change.Update, []string{"1", unlogged, "1.00", null, "infinity"},
			[]string{"123456", `Leave at the "side" door, café 😀`, "12.5", `{"a": [1, 2]}`, "2020-01-02 03:04:05.6+00"})
	}
	return b
}

func TestRowsAllocateNothing(t *testing.T) {
	for _, c := range []Config{Debezium("p"), JSON("p")} {
		b, encoder, out := fullBatch(t), c.NewEncoder(postgres, false), new(change.Messages)
		if allocations := testing.AllocsPerRun(5, func() {
			out.Reset()
			if err := encoder.Encode(b, out); err != nil {
				t.Fatal(err)
			}
		}); allocations > 0 {
			t.Errorf("%v allocations for %d rows with %+v", allocations, batchRows, c)
		}
	}
}

func TestTheManualsExamples(t *testing.T) {
	plain := Debezium(formattest.Feed)
	plain.Schemas = false
	flat := flattened(t, JSON(formattest.Feed), Rewrite, "op,source.ts_ms:committed", "")
	flat.Flat.FieldPrefix = "__"
	formattest.Page{Name: "debezium.md", Variants: map[string]change.Format{"json": JSON(formattest.Feed), "debezium": plain, "flat": flat}}.Check(t)
}

func TestARoutedTableKeepsItsSchemaNamesAndAllocatesNothing(t *testing.T) {
	c, out := Debezium("p"), new(change.Messages)
	c.Routes.Rule = route.Rule{Topic: "all", Partition: route.ByIndexValue}
	if err := c.NewEncoder(formattest.Server, false).Encode(formattest.Change(t, "delete"), out); err != nil || len(out.List) != 2 {
		t.Fatalf("%d messages: %v", len(out.List), err)
	}
	for _, m := range out.List {
		if m.Topic != "all" || m.Partition != (change.Partition{By: change.ByHash, N: 766735187}) || !strings.Contains(string(out.Key(m.Key)), `"p.zoo.animal.Key"`) {
			t.Errorf("got %+v with the key %s", m, out.Key(m.Key))
		}
	}
	formattest.AllocatesNothing(t, c)
}

func BenchmarkAnimals(b *testing.B) { formattest.Benchmark(b, Debezium(formattest.Feed)) }

func BenchmarkEncode(b *testing.B) {
	batch, encoder, out := fullBatch(b), JSON("p").NewEncoder(postgres, false), new(change.Messages)
	for b.Loop() {
		out.Reset()
		if err := encoder.Encode(batch, out); err != nil {
			b.Fatal(err)
		}
	}
	b.SetBytes(int64(out.Size()))
}
