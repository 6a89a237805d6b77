package cockroach

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
	"github.com/tailrace-cdc/tailrace/internal/avrotest"
)

func inAvro(t testing.TB, alter func(*Config)) (Config, *avrotest.Registry) {
	server, client := formattest.NewRegistry(t)
	c := New(formattest.Feed)
	c.Avro.Registry = client
	alter(&c)
	return c, server
}

func withEverything(c *Config) {
	c.Envelope, c.Diff, c.Source, c.Updated, c.MVCCTimestamp = Enriched, true, true, true, true
}

func TestAvroAllocatesNothing(t *testing.T) {
	c, _ := inAvro(t, withEverything)
	formattest.AllocatesNothing(t, c)
}

func BenchmarkAvro(b *testing.B) {
	c, _ := inAvro(b, func(c *Config) { c.Diff, c.Updated = true, true })
	formattest.Benchmark(b, c)
}

func TestAvroEnvelopes(t *testing.T) {
	const young, grown = `{"born":19783,"id":7,"kg":"0.90","name":"Kea"}`, `{"born":19783,"id":7,"kg":"1.05","name":"Kea"}`
	const at = `"1767225600000005000.0000000000"`
	for _, c := range []struct {
		kind  string
		alter func(*Config)
		want  []string
	}{
		{"insert", func(*Config) {}, []string{`{"after":` + young + "}"}},
		{"delete", func(c *Config) { c.Diff, c.Updated = true, true }, []string{`{"after":null,"before":` + grown + `,"updated":` + at + "}"}},
		{"delete", func(c *Config) { c.Envelope, c.MVCCTimestamp = Bare, true }, []string{`{"mvcc_timestamp":` + at + `,"record":{"born":null,"id":7,"kg":null,"name":null}}`}},
		{"delete", withEverything, []string{
			`{"after":null,"before":` + grown + `,"op":"d","source":{"changefeed_sink":"kafka"`, `"mvcc_timestamp":` + at,
			`"primary_keys":["id"]`, `"table_name":"animal","ts_hlc":` + at + `,"ts_ns":1767225600000005000}`,
		}},
		{"insert", func(c *Config) { c.Envelope, c.Source = Enriched, true }, []string{`"op":"c"`, `"ts_hlc":null,"ts_ns":null}`}},
	} {
		format, registry := inAvro(t, c.alter)
		out := formattest.Encode(t, format, formattest.Change(t, c.kind))
		key, value := registry.JSON("animal-key", out.Key(out.List[0].Key)), registry.JSON("animal-value", out.Value(out.List[0].Value))
		for _, want := range c.want {
			if key != `{"id":7}` || !strings.Contains(value, want) {
				t.Errorf("%s gives %s and %s, which lacks %s", c.kind, key, value, want)
			}
		}
	}
	format, registry := inAvro(t, func(*Config) {})
	out := formattest.Encode(t, format, formattest.Change(t, "watermark"))
	if got := registry.JSON("farm.resolved-value", out.Value(out.List[0].Value)); !strings.HasPrefix(got, `{"resolved":"17672256000000`) {
		t.Error(got)
	}
}

func TestAvroTypes(t *testing.T) {
	const decimal = `{"type":"bytes","logicalType":"decimal","precision":20,"scale":0},"string"`
	const micros, point = `{"type":"long","logicalType":"timestamp-micros"}`, "000000000000F03F0000000000000040"
	type column = change.Column
	for _, c := range []struct {
		column             column
		text, schema, want string
	}{
		{column{Type: change.Bool}, "t", `"boolean"`, "true"},
		{column{Type: change.Int, Bits: 16}, "-5", `"long"`, "-5"},
		{column{Type: change.Uint, Bits: 32}, "4294967295", `"long"`, "4294967295"},
		{column{Type: change.Uint, Bits: 64}, "18446744073709551615", decimal, `"18446744073709551615"`},
		{column{Type: change.Float, Bits: 32}, "1.1", `"double"`, "1.1"},
		{column{Type: change.Float, Bits: 64}, "-Infinity", `"double"`, `"-Infinity"`},
		{column{Type: change.Decimal, Precision: 20}, "NaN", decimal, `"NaN"`},
		{column{Type: change.Decimal, Precision: 20}, "37898298862450", decimal, `"37898298862450"`}, // Infinity, in base 64
		{column{Type: change.Decimal}, "-1.500", `"string"`, `"-1.500"`},
		{column{Type: change.Money, Scale: 2}, "-$1,234.56", `{"type":"bytes","logicalType":"decimal","precision":19,"scale":2},"string"`, `"-1234.56"`},
		{column{Type: change.Text}, "é\"\n", `"string"`, `"é\"\n"`},
		{column{Type: change.Text}, formattest.Unlogged, `"string"`, `"__debezium_unavailable_value"`},
		{column{Type: change.Int, Bits: 32}, formattest.Unlogged, `"long"`, "null"},
		{column{Type: change.Bytes}, `\x00ff`, `"bytes"`, `"AP8="`},
		{column{Type: change.JSON}, `{"b":1,"a":null}`, `"string"`, `"{\"a\": null, \"b\": 1}"`},
		{column{Type: change.JSON}, "null", `"string"`, `"null"`},
		{column{Type: change.Hstore}, `"a"=>NULL`, `"string"`, `"{\"a\":null}"`},
		{column{Type: change.Enum}, "red", `"string"`, `"red"`},
		{column{Type: change.Year}, "1999", `"long"`, "1999"},
		{column{Type: change.Date}, "1969-12-31", `{"type":"int","logicalType":"date"}`, "-1"},
		{column{Type: change.Time}, "00:00:01.5", `{"type":"long","logicalType":"time-micros"}`, "1500000"},
		{column{Type: change.TimeTZ}, "01:02:03+02", `"string"`, `"01:02:03+02"`},
		{column{Type: change.Timestamp}, "1970-01-01 00:00:01", micros, "1000000"},
		{column{Type: change.Timestamp}, "0000-00-00 00:00:00", micros, "null"},
		{column{Type: change.TimestampTZ, Scale: 6}, "1970-01-01 01:00:00.000001+01", micros, "1"},
		{column{Type: change.Interval}, "P1Y-3D", `"string"`, `"P1Y-3D"`},
		{column{Type: change.BitString}, "01" + strings.Repeat("0", 62) + "1", `{"type":"array","items":"long"}`, "[1,4611686018427387904,-9223372036854775808]"},
		{column{Type: change.BitString}, "", `{"type":"array","items":"long"}`, "[0]"},
		{column{Type: change.Geometry}, "0101000020E6100000" + point, `"bytes"`, `"AQEAACDmEAAAAAAAAAAA8D8AAAAAAAAAQA=="`},
		{column{Type: change.Vector}, "[1,2.5]", `"string"`, `"[1,2.5]"`},
		{column{Type: change.Point}, "(1,2)", `"string"`, `"(1,2)"`},
		{column{Type: change.Array, Element: &column{Type: change.Enum}}, "{a,NULL}", `{"type":"array","items":["null","string"]}`, `["a",null]`},
		{column{Type: change.Array, Element: &column{Type: change.Decimal, Precision: 20}}, "{1,NaN}", `{"type":"array","items":["null",` + decimal + "]}", `["1","NaN"]`},
	} {
		c.column.Name = "1 c"
		format, registry := inAvro(t, func(*Config) {})
		b := new(change.Batch)
		formattest.AddRow(t, b, &change.Table{TableName: change.TableName{Name: "t"}, Columns: []column{c.column}}, change.Insert, nil, []string{c.text})
		out := formattest.Encode(t, format, b)
		m := out.List[0]
		got, schema := registry.JSON("t-value", out.Value(m.Value)), registry.Versions("t-value")[0]
		if got != `{"after":{"_u0031__u0020_c":`+c.want+"}}" || !strings.Contains(schema, `_c","type":["null",`+c.schema+`],"default":null`) {
			t.Errorf("%s gives %s under %s", c.text, got, schema)
		}
		if padded := c.want == "null" || c.text == formattest.Unlogged; padded != strings.Contains(formattest.Render(out), `padding.after: ["1 c"]`) {
			t.Errorf("%s gives\n%s", c.text, formattest.Render(out))
		}
		if key := registry.JSON("t-key", out.Key(m.Key)); key != `{"rowid":"binlog.000003:157:1"}` {
			t.Error(key)
		}
	}
}

func TestAvroRefusesWhatItsTypesCannotCarry(t *testing.T) {
	for text, column := range map[string]change.Column{
		"infinity": {Type: change.Date}, "-infinity": {Type: change.TimestampTZ}, "{{a}}": {Type: change.Array, Element: &change.Column{Type: change.Text}},
	} {
		format, _ := inAvro(t, func(*Config) {})
		b := new(change.Batch)
		column.Name = "c"
		formattest.AddRow(t, b, &change.Table{TableName: change.TableName{Name: "t"}, Columns: []change.Column{column}}, change.Insert, nil, []string{text})
		if err := format.NewEncoder(formattest.Server, false).Encode(b, new(change.Messages)); err == nil || !strings.Contains(err.Error(), "use --with") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
