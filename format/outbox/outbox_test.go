package outbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/debezium"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
)

var table = &change.Table{
	TableName: change.TableName{Schema: "zoo", Name: "outbox"}, Key: []int{0},
	Columns: []change.Column{
		{Name: "id", Type: change.Text}, {Name: "aggregatetype", Type: change.Text, Nullable: true}, {Name: "aggregateid", Type: change.Text},
		{Name: "type", Type: change.Text}, {Name: "payload", Type: change.JSON, Nullable: true, Unchecked: true, Declared: change.Declaration{Type: "JSON"}},
		{Name: "tracingspancontext", Type: change.Text, Nullable: true}, {Name: "at", Type: change.Timestamp, Scale: 6, Nullable: true},
		{Name: "shard", Type: change.Int, Bits: 32, Nullable: true},
	},
}

const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

// row returns an event's columns, but for those given as names and values in turn.
func row(others ...string) []string {
	values := []string{
		"5c1e0b52-7d0a-4c56-9a0e-3f6f2b8d1c44", "animal", "kea-7", "Weighed", `{"kg": 1.050, "note": null}`, "traceparent=" + traceparent, "2030-01-02 03:04:05.678", "2",
	}
	for pair := range slices.Chunk(others, 2) {
		values[table.Indexes(pair[:1])[0]] = pair[1]
	}
	return values
}

func inserts(t testing.TB, rows ...[]string) *change.Batch {
	b := new(change.Batch)
	for _, values := range rows {
		formattest.AddRow(t, b, table, change.Insert, nil, values)
	}
	return b
}

func messages(t testing.TB, contents ...string) *change.Batch {
	b := new(change.Batch)
	for _, content := range contents {
		formattest.AddRow(t, b, change.MessageTable, change.Emit, nil, []string{"outbox", formattest.Null})
		b.Image(b.Rows[len(b.Rows)-1].After)[1] = b.Add([]byte(content))
	}
	b.Txns[0].XID = 1
	return b
}

const message = `{"id": "5c1e0b52-7d0a-4c56-9a0e-3f6f2b8d1c44", "aggregatetype": "animal", "aggregateid": "kea-7", "type": "Weighed", "payload": {"kg": 1.050}}`

type edit = func(*Config)

func configured(edits ...edit) Config {
	c := Defaults(formattest.Feed)
	c.Tables = func(name change.TableName) bool { return name == table.TableName }
	c.Prefixes, _ = change.ParsePatterns("outbox")
	c.Logger = slog.New(slog.DiscardHandler)
	for _, edit := range edits {
		edit(&c)
	}
	return c
}

func newFormat(t testing.TB, edits ...edit) *Format {
	t.Helper()
	c, others := configured(edits...), debezium.JSON(formattest.Feed)
	if c.CloudEvents {
		others = debezium.AsCloudEvents(formattest.Feed)
	}
	f, err := New(c, others)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func expand(c *Config)        { c.Expand = true }
func schemas(c *Config)       { c.Key, c.Value = WithSchema, WithSchema }
func raw(c *Config)           { c.Key, c.Value = Raw, Raw }
func asCloudEvents(c *Config) { c.Expand, c.CloudEvents = true, true }
func deadLetters(c *Config)   { c.DeadLetters = "unrouted" }

func placed(list string) edit {
	return func(c *Config) { c.Additional, _ = ParsePlacements(list) }
}

func routed(regex, replacement string) edit {
	return func(c *Config) { c.TopicRegex, c.TopicReplacement = regex, replacement }
}

func encode(t *testing.T, b *change.Batch, edits ...edit) *change.Messages {
	t.Helper()
	out := new(change.Messages)
	if err := newFormat(t, edits...).NewEncoder(formattest.Server, false).Encode(b, out); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestThePageIsTrue(t *testing.T) {
	formattest.Page{
		Name: "outbox.md",
		Variants: map[string]change.Format{
			"json": newFormat(t, expand), "debezium": newFormat(t, schemas), "string": newFormat(t, raw), "cloudevents": newFormat(t, asCloudEvents),
			"placed": newFormat(t, expand, placed("type:envelope:kind,type:header,shard:partition")), "set-aside": newFormat(t, deadLetters),
		},
		Changes: map[string]*change.Batch{"event": inserts(t, row()), "message": messages(t, message), "bad": inserts(t, row("aggregatetype", "big cat"))},
	}.Check(t)
}

func TestAnExpandedPayloadLosesNothing(t *testing.T) {
	for payload, want := range map[string]string{
		`{"a": 0.1000000000000000000001, "b": 123456789012345678901234567890}`: `{"a":0.1000000000000000000001,"b":123456789012345678901234567890}`,
		" {\n\"a b\": [], \"c\": null, \"d\": [1, 2.5, \"x, \\\" y\"]}\r\n":    `{"a b":[],"c":null,"d":[1,2.5,"x, \" y"]}`,
		`[{"a": 1}, {"b": 2}]`: `[{"a":1},{"b":2}]`,
		`{"a":`:                `"{\"a\":"`,
		`{} {}`:                `"{} {}"`,
		`12`:                   `"12"`,
		``:                     `""`,
		formattest.Null:        `null`,
	} {
		out := encode(t, inserts(t, row("payload", payload)), expand)
		if got := string(out.Value(out.List[0].Value)); got != want {
			t.Errorf("%s gives %s, want %s", payload, got, want)
		}
	}
}

// describe writes a schema briefly.
func describe(s map[string]any) string {
	if items, has := s["items"].(map[string]any); has {
		return "[" + describe(items) + "]"
	}
	fields, has := s["fields"].([]any)
	if !has {
		return s["type"].(string)
	}
	var members []string
	for _, f := range fields {
		members = append(members, fmt.Sprint(f.(map[string]any)["field"], ":", describe(f.(map[string]any))))
	}
	return fmt.Sprint(s["name"], "{", strings.Join(members, " "), "}")
}

func TestASchemaCoversEveryValue(t *testing.T) {
	var wide []string
	for i := range maxFields + 1 {
		wide = append(wide, fmt.Sprintf(`"%d":1`, i))
	}
	for payload, want := range map[string]string{
		`{"a":[1,3000000000],"b":[1,2.5],"c":9223372036854775808,"d":-2147483648}`: "payload{a:[int64] b:[double] c:double d:int32}",
		`{"a":[{"x":null,"y":{"p":1}},null,{"z":[],"y":{"q":true},"x":"s"}]}`:      "payload{a:[payload.a{x:string y:payload.a.y{p:int32 q:boolean} z:[string]}]}",
		`{"a":null,"b":{},"c":[[],[{"d":{}}]]}`:                                    "payload{a:bytes b:payload.b{} c:[[<nil>{d:d{}}]]}",
		`{"a":1,"a":2}`:                                                            "payload{a:int32}",
		`[1]`:                                                                      "[int32]",
		`{"a":[1,"x"]}`:                                                            "string",
		`{"a":[{"b":1},{"b":[]}]}`:                                                 "string",
		"{" + strings.Join(wide, ",") + "}":                                        "string",
	} {
		out := encode(t, inserts(t, row("payload", payload)), expand, schemas)
		var value struct {
			Schema  map[string]any
			Payload json.RawMessage
		}
		if err := json.Unmarshal(out.Value(out.List[0].Value), &value); err != nil {
			t.Fatal(payload, err)
		}
		whole := string(value.Payload)
		if want == "string" {
			_ = json.Unmarshal(value.Payload, &whole)
		}
		if got := describe(value.Schema); got != want || whole != payload {
			t.Errorf("%.80s gives %.80s and %.80s, want %s", payload, got, whole, want)
		}
	}
}

func TestOnlyAskingGivesATombstone(t *testing.T) {
	b := inserts(t, row("payload", "", "aggregateid", ""), row("payload", " \n"), row("payload", "{}"))
	out := encode(t, b, raw)
	if m := out.List[0]; out.Value(m.Value) == nil || len(out.Value(m.Value)) > 0 || out.Key(m.Key) == nil {
		t.Errorf("empty strings give %+v", m)
	}
	out = encode(t, b, placed("type:envelope"), func(c *Config) { c.Tombstones = true })
	for i, m := range out.List {
		if (out.Value(m.Value) == nil) != (i < 2) || out.Key(m.Key) == nil {
			t.Errorf("message %d is %+v", i, m)
		}
	}
}

func TestTopics(t *testing.T) {
	for _, c := range []struct{ regex, replacement, value, want string }{
		{`(\w+)/(?<kind>\w+)`, `${kind}_$1_x.\y$12`, "a/b", "b_a_x.ya2"},
		{`(?i)order|item`, "shop.$0", "ITEM", "shop.ITEM"},
		{`(.*)`, "farm.event.$1", "a.b", "farm.event.a.b"},
		{`(.*)`, "$1", "farm.orders", "farm.orders"},
	} {
		if got := encode(t, inserts(t, row("aggregatetype", c.value)), routed(c.regex, c.replacement)).List[0].Topic; got != c.want {
			t.Errorf("%v gives %s", c, got)
		}
	}
}

func TestABadRowStopsOrIsSetAside(t *testing.T) {
	anywhere, timed := routed("(.*)", "$1"), func(c *Config) { c.Columns.Timestamp = "at" }
	loose := messages(t, message)
	loose.Txns[0].XID = 0
	one := func(others ...string) *change.Batch { return inserts(t, row(others...)) }
	for _, c := range []struct {
		batch *change.Batch
		edit  edit
		want  string
	}{
		{one("aggregatetype", "_tailrace.farm"), anywhere, "state of feeds"},
		{one("aggregatetype", "__consumer_offsets"), anywhere, "state of feeds"},
		{one("aggregatetype", ".."), anywhere, "Kafka takes only"},
		{one("aggregatetype", ""), anywhere, "Kafka takes only"},
		{one("aggregatetype", "farm"), anywhere, "feed's other topics"},
		{one("aggregatetype", "zoo.animal"), routed("(.*)", "farm.$1"), "feed's other topics"},
		{one("aggregatetype", strings.Repeat("a", 240)), expand, "Kafka takes only"},
		{one("aggregatetype", "a\nb"), expand, "does not match route.topic.regex"},
		{one("aggregatetype", formattest.Null), expand, "aggregatetype: it is null"},
		{inserts(t, row(), row(), row("aggregatetype", "b")), func(c *Config) { c.MaxTopics = 1 }, "outbox.max.topics"},
		{one("payload", formattest.Unlogged), expand, "payload: the log leaves it out"},
		{one("payload", "{\"a\":\"\xff\"}"), expand, "payload: the text is not valid UTF-8"},
		{one("shard", "-1"), placed("shard:partition"), "shard: the value is not a whole number"},
		{one("at", "infinity"), timed, "at: the value is no time"},
		{one(), func(c *Config) { c.Columns.Timestamp = "shard" }, "no timestamp"},
		{one(), func(c *Config) { c.Columns.Key = "AggregateId" }, "no column AggregateId (its columns are id, "},
		{one(), placed("tenant:header"), "table.field.additional.missing=ignore"},
		{one("id", ""), asCloudEvents, "needs an id"},
		{loose, expand, "not transactional"},
		{messages(t, "[]"), expand, "not a JSON object"},
		{messages(t, "{ }"), expand, "no member id"},
		{messages(t, message[:len(message)-1]+`,"at":5}`), timed, "member at is not a time"},
	} {
		out, last := new(change.Messages), len(c.batch.Rows)-1
		err := newFormat(t, c.edit).NewEncoder(formattest.Server, false).Encode(c.batch, out)
		if bad, ok := errors.AsType[*change.RowError](err); !ok || bad.Row != last || len(out.List) != last || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d messages and %v, want %s", len(out.List), err, c.want)
		}
		out = encode(t, c.batch, c.edit, deadLetters)
		var letter struct {
			Error string
			Row   map[string]any
		}
		m := out.List[last]
		err = json.Unmarshal(out.Value(m.Value), &letter)
		if err != nil || m.Topic != "unrouted" || !strings.Contains(letter.Error, c.want) || len(letter.Row) < 2 || bytes.Count(out.Values, []byte("\n")) != last+1 {
			t.Errorf("%s: %s has %s: %v", c.want, m.Topic, out.Values, err)
		}
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	for want, edits := range map[string][]edit{
		"route.topic.regex is not":  {routed("a)(b", "x")},
		"has no such group":         {routed("(.*)", "${routedByValue}")},
		`has "$"`:                   {routed("(.*)", "a$")},
		"state of feeds":            {routed("(.*)", "_tailrace.$1")},
		"outbox.dead.letter.topic":  {func(c *Config) { c.DeadLetters = "a b" }},
		"two members named payload": {placed("type:envelope:payload")},
		"two columns":               {placed("a:partition,b:partition")},
		"value.converter":           {placed("type:envelope"), raw},
	} {
		if _, err := New(configured(edits...), debezium.JSON("")); !errors.Is(err, change.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheTraceContextIsPassedOn(t *testing.T) {
	for context, want := range map[string]string{
		"#Mon Jan 04 08:00:00 UTC 2027\r\ntracestate=a\\=1,b\\=c\\:2\r\ntraceparent=" + traceparent + "\r\nid=forged\n": "traceparent=" + traceparent + " tracestate=a=1,b=c:2",
		"traceparent=00-zz\ntracestate=a\\=1\nbaggage=k\\=v":                                                            "baggage=k=v",
		"baggage=a\\nb": "",
		formattest.Null: "",
	} {
		out := encode(t, inserts(t, row("tracingspancontext", context)))
		var got []string
		for _, h := range out.Headers[:len(out.Headers)-1] {
			got = append(got, h.Name+"="+string(out.Key(h.Value)))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q gives %q", context, got)
		}
	}
}

func TestOtherRowsKeepTheirPlacesAndTheirErrors(t *testing.T) {
	b := formattest.Change(t, "insert")
	formattest.AddRow(t, b, table, change.Insert, nil, row())
	formattest.AddRow(t, b, table, change.Update, row(), row("id", "another key"))
	formattest.AddRow(t, b, table, change.Delete, row(), nil)
	formattest.AddRow(t, b, table, change.Truncate, nil, nil)
	formattest.AddRow(t, b, formattest.Animal, change.Truncate, nil, nil)
	formattest.AddRow(t, b, table, change.Read, nil, row())
	formattest.AddRow(t, b, formattest.Animal, change.Insert, nil, []string{"8", "\xff", formattest.Null, formattest.Null})
	out := new(change.Messages)
	err := newFormat(t).NewEncoder(formattest.Server, false).Encode(b, out)
	var topics []string
	for _, m := range out.List {
		topics = append(topics, m.Topic)
	}
	bad, ok := errors.AsType[*change.RowError](err)
	if !ok || bad.Row != 7 || !slices.Equal(topics, slices.Repeat([]string{"farm.zoo.animal", "outbox.event.animal"}, 2)) {
		t.Errorf("got %q and %#v", topics, err)
	}
}

const manyRows = 500

var variants = map[string][]edit{
	"plain": {schemas}, "expanded": {expand}, "raw": {raw}, "cloudevents": {asCloudEvents},
	"everything": {expand, schemas, placed("type:envelope,aggregateid:header")},
}

func encodeMany(t testing.TB, b *change.Batch, edits []edit) func() {
	encoder, out := newFormat(t, edits...).NewEncoder(formattest.Server, false), new(change.Messages)
	return func() {
		out.Reset()
		if err := encoder.Encode(b, out); err != nil || len(out.List) != len(b.Rows) {
			t.Fatalf("%d messages: %v", len(out.List), err)
		}
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	mixed := new(change.Batch)
	for range manyRows / 2 {
		formattest.AddRow(t, mixed, formattest.Animal, change.Insert, nil, []string{"8", "Kea", formattest.Null, formattest.Null})
		formattest.AddRow(t, mixed, table, change.Insert, nil, row())
	}
	for name, edits := range variants {
		for _, b := range []*change.Batch{mixed, messages(t, slices.Repeat([]string{message}, manyRows)...)} {
			if allocations := testing.AllocsPerRun(5, encodeMany(t, b, edits)); allocations > 0 {
				t.Errorf("%s: %v allocations for %d rows", name, allocations, manyRows)
			}
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	const order = `{"id": 81234, "customer": {"id": 77, "name": "Ada"}, "total": 104.90, "note": null, "lines": [` +
		`{"sku": "kettle", "quantity": 1, "price": 49.90}, {"sku": "teapot", "quantity": 2, "price": 27.50}]}`
	batch := inserts(b, slices.Repeat([][]string{row("payload", order)}, manyRows)...)
	for name, edits := range variants {
		b.Run(name, func(b *testing.B) {
			encode := encodeMany(b, batch, edits)
			b.ReportAllocs()
			for b.Loop() {
				encode()
			}
			b.ReportMetric(float64(b.N*manyRows)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
