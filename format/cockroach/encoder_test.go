package cockroach

import (
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
)

func with(set func(*Config)) Config {
	c := New(formattest.Feed)
	c.Resolved = time.Second
	set(&c)
	return c
}

var variants = map[string]Config{
	"wrapped": with(func(*Config) {}),
	"diff":    with(func(c *Config) { c.Diff, c.Updated = true, true }),
	"everything": with(func(c *Config) {
		c.Updated, c.MVCCTimestamp, c.KeyInValue, c.TopicInValue, c.FullTableName = true, true, true, true, true
		c.NameTopics("cdc_", "", false)
	}),
	"updated":  with(func(c *Config) { c.Updated = true }),
	"bare":     with(func(c *Config) { c.Envelope, c.Updated = Bare, true }),
	"row":      with(func(c *Config) { c.Envelope = Row }),
	"key_only": with(func(c *Config) { c.Envelope = KeyOnly }),
	"enriched": with(func(c *Config) { c.Envelope = Enriched }),
	"source": with(func(c *Config) {
		c.Envelope, c.Source, c.Diff, c.Updated, c.MVCCTimestamp = Enriched, true, true, true, true
	}),
	"schema": with(func(c *Config) { c.Envelope, c.Schema = Enriched, true }),
	"headers": with(func(c *Config) {
		c.HeadersColumn, c.ExtraHeaders, c.JSONNullAsObject = "trace", []Header{{"region", "eu"}}, true
	}),
}

func TestRowsAllocateNothing(t *testing.T) {
	for name, format := range variants {
		if name != "headers" {
			t.Run(name, func(t *testing.T) { formattest.AllocatesNothing(t, format) })
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	for _, name := range []string{"wrapped", "diff", "bare", "source"} {
		b.Run(name, func(b *testing.B) { formattest.Benchmark(b, variants[name]) })
	}
}

// counted gives the encoder rows as the engine would.
type counted struct{ Config }

func (c counted) NewEncoder(server change.Server, valuesOnly bool) change.Encoder {
	return countedEncoder{c.Config.NewEncoder(server, valuesOnly)}
}

type countedEncoder struct{ change.Encoder }

func (e countedEncoder) Encode(b *change.Batch, out *change.Messages) error {
	r := newRounds()
	for i := range b.Rows {
		r.Count(b, &b.Txns[0], &b.Rows[i])
	}
	return e.Encoder.Encode(b, out)
}

func tableOf(key []int, columns ...change.Column) *change.Table {
	return &change.Table{TableName: change.TableName{Schema: "zoo", Name: "visit"}, Key: key, Columns: columns}
}

func intColumn(name string) change.Column { return change.Column{Name: name, Type: change.Int} }

func batchOf(t *testing.T, table *change.Table, op change.Op, before, after []string) *change.Batch {
	b := new(change.Batch)
	formattest.AddRow(t, b, table, op, before, after)
	return b
}

var traced = tableOf([]int{0}, intColumn("id"), change.Column{Name: "notes", Type: change.JSON}, change.Column{Name: "trace", Type: change.JSON})

func TestTheManualsExamples(t *testing.T) {
	counter := tableOf([]int{0}, intColumn("id"), intColumn("n"))
	twice := batchOf(t, counter, change.Insert, nil, []string{"1", "0"})
	formattest.AddRow(t, twice, counter, change.Insert, nil, []string{"2", "0"})
	formattest.AddRow(t, twice, counter, change.Update, []string{"1", "0"}, []string{"1", "5"})
	rekey := batchOf(t, counter, change.Update, []string{"1", "5"}, []string{"3", "5"})
	formattest.SplitLast(rekey)
	page := formattest.Page{Name: "cockroach.md", Variants: map[string]change.Format{}, Changes: map[string]*change.Batch{
		"twice":   twice,
		"rekey":   rekey,
		"keyless": batchOf(t, tableOf(nil, intColumn("n")), change.Insert, nil, []string{"5"}),
		"traced":  batchOf(t, traced, change.Insert, nil, []string{"1", "null", `{"span":"a\"1","depth":2,"tags":{"b":1,"a":[]},"none":null}`}),
	}}
	for name, config := range variants {
		page.Variants[name] = counted{config}
	}
	page.Check(t)
}

func valueOf(t *testing.T, c Config, valuesOnly bool, b *change.Batch) string {
	t.Helper()
	var out change.Messages
	if err := (counted{c}).NewEncoder(formattest.Server, valuesOnly).Encode(b, &out); err != nil || len(out.List) != 1 {
		t.Fatalf("%d messages: %v", len(out.List), err)
	}
	return string(out.Value(out.List[0].Value))
}

func TestMetadataTakesItsPlaceAmongABareRowsNames(t *testing.T) {
	const meta = `"__crdb__": {"key": [1]}`
	bare := with(func(c *Config) { c.Envelope, c.KeyInValue = Bare, true })
	for names, want := range map[[2]string]string{
		{"a", "b"}: `{` + meta + `, "a": 1, "b": 2}`, {"a", "B"}: `{"B": 2, ` + meta + `, "a": 1}`, {"A", "B"}: `{"A": 1, "B": 2, ` + meta + `}`,
	} {
		b := batchOf(t, tableOf([]int{0}, intColumn(names[0]), intColumn(names[1])), change.Insert, nil, []string{"1", "2"})
		if got := valueOf(t, bare, false, b); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	hidden := batchOf(t, tableOf([]int{0}, intColumn("a")), change.Insert, nil, []string{"1"})
	hidden.Rows[0].View = new(change.View)
	if got := valueOf(t, bare, false, hidden); got != "{"+meta+"}" {
		t.Errorf("a row without columns is %s", got)
	}
}

func TestAValueAloneSaysAllThatKeysAndHeadersWould(t *testing.T) {
	if got := valueOf(t, New(""), true, formattest.Change(t, "delete")); got != `{"after": null, "key": [7], "topic": "animal"}` {
		t.Errorf("a delete is %s", got)
	}
	const want = `{"after": {"id": 1, "notes": null}, "key": [1], "topic": "visit", "__tailrace.json_nulls": {"before":[],"after":["notes"]}}`
	if got := valueOf(t, New(""), true, batchOf(t, traced, change.Insert, nil, []string{"1", " null", formattest.Unlogged})); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAKeyThatIsOnlySpelledAnewOutlivesItsDelete(t *testing.T) {
	b := batchOf(t, tableOf([]int{0}, change.Column{Name: "k", Type: change.JSON}), change.Update, []string{"[1,2]"}, []string{"[1, 2]"})
	formattest.SplitLast(b)
	if err := (counted{New("")}).NewEncoder(formattest.Server, false).Encode(b, new(change.Messages)); err != nil {
		t.Fatal(err)
	}
	if deleted, inserted := timestampOf(&b.Txns[0], &b.Rows[0]), timestampOf(&b.Txns[0], &b.Rows[1]); !inserted.after(deleted) {
		t.Errorf("the delete has %v, and the insert %v", deleted, inserted)
	}
}

func TestRowsThatWouldMisleadAreRefused(t *testing.T) {
	twins := formattest.Change(t, "insert")
	twin := *formattest.Animal
	twin.Schema = "park"
	formattest.AddRow(t, twins, &twin, change.Delete, []string{"7", "", formattest.Null, formattest.Null}, nil)
	replacing := formattest.Change(t, "truncate")
	replacing.Txns[0].Copied = true
	for _, c := range []struct {
		variant string
		batch   *change.Batch
		want    string
	}{
		{"wrapped", twins, "full_table_name"},
		{"wrapped", replacing, "the copy replaces"},
		{"diff", batchOf(t, traced, change.Delete, []string{"1", formattest.Unlogged, "1"}, nil), "whole old row"},
		{"row", batchOf(t, tableOf([]int{0}, intColumn(metaName)), change.Insert, nil, []string{"1"}), "would pass for metadata"},
		{"headers", formattest.Change(t, "insert"), "no JSON column trace"},
		{"headers", batchOf(t, traced, change.Insert, nil, []string{"1", "1", "[]"}), "no JSON object"},
	} {
		err := variants[c.variant].NewEncoder(formattest.Server, false).Encode(c.batch, new(change.Messages))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestTopicsAreEscaped(t *testing.T) {
	for name, want := range map[string]string{
		"a.b-c_D": "a.b-c_D", "a b": "a_u0020_b", "é😀": "_u00e9__u0001f600_", "..": "_u002e__u002e_", "{table}": "_u007b_table_u007d_",
		"_u21_": "_u005f__u0075__u0032__u0031__u005f_",
	} {
		if got := escape(name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}
