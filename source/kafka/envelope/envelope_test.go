package envelope

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

var silent = slog.New(slog.DiscardHandler)

// collector describes rows: an operation, a table, and each image's columns as name:type=value, with a * for the key.
type collector struct {
	batch change.Batch
	known change.Dictionary
	lines []string
	mute  bool
}

func (c *collector) Batch() *change.Batch {
	c.batch.Reset()
	return &c.batch
}

func (c *collector) Remember(key string, value []byte) {
	if c.known[key] = value; value == nil {
		delete(c.known, key)
	}
}

func (c *collector) Append(row change.Row) error {
	if c.mute {
		return nil
	}
	line := fmt.Sprintf("%c %s", " cudtrsm"[row.Op], row.Table.TableName)
	for _, image := range []change.Image{row.Before, row.After} {
		if c.batch.Image(image) != nil {
			line += " |"
		}
		for i, v := range c.batch.Image(image) {
			column, text := &row.Table.Columns[i], "?"
			switch {
			case v.Kind == change.Null:
				text = "NULL"
			case v.Kind == change.Scalar && column.Type == change.Uint:
				text = fmt.Sprint(v.Uint())
			case v.Kind != change.NotLogged:
				text = string(appendSQL(nil, column, &c.batch, v))
			}
			if line += " "; slices.Contains(row.Table.Key, i) {
				line += "*"
			}
			line += column.Name + ":" + column.SQLType + "=" + text
		}
	}
	c.lines = append(c.lines, line)
	return nil
}

// decode reads messages, each a key, a tab and a value, and starts anew from the dictionary before each.
func decode(t testing.TB, config Config, messages ...string) []string {
	out, records := &collector{known: change.Dictionary{}}, []*kgo.Record{}
	for _, message := range messages {
		key, value, _ := strings.Cut(message, "\t")
		records = append(records, &kgo.Record{Topic: "hives", Key: []byte(key), Value: []byte(value)})
	}
	dialect := change.MySQL
	config.Logger = silent
	for i, record := range records {
		var m Message
		if d, _ := NewDecoder(t.Context(), config, dialect, nil, out); d.Scan(&m, record) == nil {
			dialect = cmp.Or(m.Dialect, dialect)
		}
		d, err := NewDecoder(t.Context(), config, dialect, out.known, out)
		if err != nil {
			t.Fatal(err)
		}
		var changes []SchemaChange
		switch err = d.Scan(&m, record); {
		case err != nil, m.Kind == Idle, m.Kind == Watermark, m.Kind == Tombstone:
		case m.Kind == DDL:
			changes, err = d.SchemaChanges(&m)
		default:
			err = d.Decode(&m, records[i+1:])
		}
		for _, c := range changes {
			d.Learn(c)
			out.lines = append(out.lines, fmt.Sprintf("%s %s was %s", []string{"other", "create", "alter", "drop"}[c.Kind], c.Table.TableName, c.Previous))
		}
		if err != nil {
			out.lines = append(out.lines, "! "+err.Error())
		}
	}
	return out.lines
}

const (
	postgresSource = `"source":{"connector":"postgresql","db":"shop","schema":"public","table":"t"}`
	mysqlSource    = `"source":{"connector":"mysql","db":"zoo","table":"t"}`
	ticdcSource    = `"source":{"connector":"TiCDC","db":"zoo","table":"t","commit_ts":463267587686400005}`
)

// described is a change to a table whose key is id, and whose other column has this schema.
func described(source, schema, op, before, after string) string {
	image := func(value string) string {
		if value == "" {
			return "null"
		}
		return `{"id":1,"v":` + value + `}`
	}
	return `{"id":1}` + "\t" + `{"schema":{"type":"struct","fields":[{"field":"after","fields":[{"field":"id","type":"int32"},{"field":"v",` + schema + `}]}]},` +
		`"payload":{"before":` + image(before) + `,"after":` + image(after) + `,` + source + `,"op":"` + op + `"}}`
}

var values = []struct{ source, schema, value, want string }{
	{postgresSource, `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"6"}`, `"+y4="`, "numeric(6,2)=-12.34"},
	{postgresSource, `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"6"}`, `1.5E+1`, "numeric(6,2)=15.00"},
	{postgresSource, `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"25"}`, `"/wAAAAAAAAAA"`, "numeric=-0.0000018446744073709551616"},
	{postgresSource, `"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":-2,"value":"DA=="}`, "numeric=1200"},
	{postgresSource, `"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":2,"value":"AA=="}`, "numeric=0.00"},
	{postgresSource, `"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":2000000000,"value":"DA=="}`, "! column v"},
	{postgresSource, `"type":"int32","name":"org.apache.kafka.connect.data.Time"`, `3723500`, "time(3)=01:02:03.5"},
	{postgresSource, `"type":"int64","name":"io.debezium.time.NanoTimestamp"`, `1001`, "! column v of table public.t is declared as timestamp(6), and holds a value that is not one, or has a finer part"},
	{postgresSource, `"type":"string","name":"io.debezium.time.IsoDate"`, `"-0043-03-15Z"`, "date=0044-03-15 BC"},
	{postgresSource, `"type":"int64","name":"io.debezium.time.MicroDuration"`, `-3723500000`, "interval=PT-1H-2M-3.5S"},
	{postgresSource, `"type":"string"`, `"__debezium_unavailable_value"`, "text=?"},
	{postgresSource, `"type":"bytes"`, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, "bytea=?"},
	{postgresSource, `"type":"array","items":{"type":"string"}`, `["a b",null,"NULL","\""]`, `text[]={"a b",NULL,"NULL","\""}`},
	{postgresSource, `"type":"int32"`, `"seven"`, "! column v"},
	{postgresSource, `"type":"string","name":"io.debezium.data.Json"`, `"{\"a\""`, "! column v"},
	{mysqlSource, `"type":"bytes","name":"io.debezium.data.Bits","parameters":{"length":"10"}`, `"AQI="`, "bit(10)=1000000001"},
	{ticdcSource, `"type":"int64","tidb_type":"bigint unsigned"`, `-1`, "bigint unsigned=18446744073709551615"},
	{ticdcSource, `"type":"string","tidb_type":"blob"`, `"AP8="`, `blob=\x00ff`},
	{ticdcSource, `"type":"double","tidb_type":"decimal"`, `1e21`, `double=1e+21`},
}

func TestValues(t *testing.T) {
	for _, c := range values {
		if got := decode(t, Config{}, described(c.source, c.schema, "c", "", c.value)); len(got) != 1 || !strings.HasSuffix(got[0], " v:"+c.want) && !strings.HasPrefix(got[0], c.want) {
			t.Errorf("%s as %s gave %q, want %s", c.value, c.schema, got, c.want)
		}
	}
}

func canal(action, rest string) string {
	return "\t" + `{"database":"zoo","table":"t","pkNames":["id"],"isDdl":false,"type":"` + action + `",` + rest + `}`
}

func canalDDL(table, statement string) string {
	return "\t" + `{"database":"zoo","table":"` + table + `","isDdl":true,"sql":"` + statement + `"}`
}

var stories = map[string]struct {
	config         Config
	messages, want []string
}{
	"padding of a deleted row": {
		messages: []string{
			described(postgresSource, `"type":"int32"`, "d", "0", ""), described(postgresSource, `"type":"int32","default":5`, "d", "5", ""),
			described(postgresSource, `"type":"int32"`, "d", "7", ""), described(mysqlSource, `"type":"int32"`, "d", "0", ""),
		},
		want: []string{"d public.t | *id:int4=1 v:int4=?", "d public.t | *id:int4=1 v:int4=?", "d public.t | *id:int4=1 v:int4=7", "d zoo.t | *id:int=1 v:int=0"},
	},
	"types widen, and last": {
		messages: []string{
			`["a"]` + "\t" + `{"after": {"k": "a", "v": null}}`, `["a"]` + "\t" + `{"after": {"k": "a", "v": 9007199254740993}}`,
			`["a"]` + "\t" + `{"after": {"k": "a", "v": 1.5E+3}}`, `["a"]` + "\t" + `{"after": {"k": "a", "v": 2, "w": true}}`,
			`["a"]` + "\t" + `{"after": {"k": "a", "v": "x"}}`, `["a"]` + "\t" + `{"after": null}`,
		},
		want: []string{
			"r public.hives | *k:text=a v:text=NULL", "r public.hives | *k:text=a v:int8=9007199254740993", "r public.hives | *k:text=a v:numeric=1500",
			"r public.hives | *k:text=a v:numeric=2 w:bool=t", `r public.hives | *k:text=a v:json="x"`, "d public.hives | *k:text=a v:json=?",
		},
	},
	"diff": {
		messages: []string{
			"[1]\t" + `{"after": {"id": 1, "n": 5}, "before": null, "topic": "db.farm.t"}`, "[1]\t" + `{"after": {"id": 1, "n": 6}, "before": {"id": 1, "n": 5}, "topic": "db.farm.t"}`,
			"[1]\t" + `{"after": {"id": 1, "n": 5}, "before": null, "topic": "other.farm.t"}`,
		},
		want: []string{"c farm.t | *id:int8=1 n:int8=5", "u farm.t | *id:int8=1 n:int8=5 | *id:int8=1 n:int8=6", "! it is from database other"},
	},
	"a key that two columns hold": {messages: []string{"[1]\t" + `{"after": {"a": 1, "b": 1}}`}, want: []string{"! its key lists 1 values"}},
	"a key that a later row settles": {
		messages: []string{"[1]\t" + `{"after": null}`, "[1]\t" + `{"after": {"a": 1, "b": 1}}`, "[2]\t" + `{"after": {"a": 1, "b": 2}}`},
		want:     []string{"d public.hives | *b:int8=1", "r public.hives | a:int8=1 *b:int8=1", "r public.hives | a:int8=1 *b:int8=2"},
	},
	"a key that is given": {
		Config{Keys: map[change.TableName][]string{{Schema: "public", Name: "hives"}: {"b"}}},
		[]string{"[1]\t" + `{"after": {"a": 1, "b": 1}}`}, []string{"r public.hives | a:int8=1 *b:int8=1"},
	},
	"bare or row": {
		messages: []string{"[1]\t" + `{"__crdb__": {"key": [1]}, "id": 1, "n": null}`, "[1]\t"},
		want:     []string{"! its row is NULL but for its key", "! it has no value"},
	},
	"bare": {
		Config{Unwrapped: Bare}, []string{"[1]\t" + `{"after": 2, "id": 1}`, "[1]\t" + `{"after": null, "id": 1}`, "\t" + `{"__crdb__":{"resolved":"1.0"}}`},
		[]string{"r public.hives | after:int8=2 *id:int8=1", "d public.hives | after:int8=? *id:int8=1"},
	},
	"row": {
		Config{Unwrapped: Row}, []string{"[1]\t" + `{"id": 1, "n": null}`, "[1]\t"},
		[]string{"r public.hives | *id:int8=1 n:text=NULL", "d public.hives | *id:int8=1 n:text=?"},
	},
	"Canal's rows": {
		messages: []string{
			canal("UPDATE", `"mysqlType":{"b":"blob","id":"int"},"old":[{"b":null},{"id":"3"}],"data":[{"id":"1","b":"ÿ"},{"id":"2","b":""}]`),
			canal("INSERT", `"mysqlType":{"e":"enum","id":"int"},"data":[{"id":"1","e":"2"}]`),
			canal("INSERT", `"mysqlType":{"id":"int"},"data":[{"id":"1"}],"_tidb":{"commitTs":5,"onlyHandleKey":true}`),
		},
		want: []string{
			`u zoo.t | *id:int=1 b:blob=NULL | *id:int=1 b:blob=\xff`, `u zoo.t | *id:int=3 b:blob=\x | *id:int=2 b:blob=\x`,
			"! column e of table zoo.t is an ENUM", "! its row is kept elsewhere",
		},
	},
	"Canal's statements": {
		messages: []string{
			canalDDL("b", "RENAME TABLE `zoo`.`a` TO `zoo`.`b`"), canalDDL("c", "alter table b rename to c"), canalDDL("c", "ALTER TABLE c RENAME COLUMN x TO y"),
			canalDDL("c", "DROP INDEX i ON c"), canalDDL("c", "/* now */ TRUNCATE c"), canalDDL("c", "DROP TABLE c"),
		},
		want: []string{"alter zoo.b was zoo.a", "alter zoo.c was zoo.b", "alter zoo.c was .", "other zoo. was .", "t zoo.c", "drop zoo.c was ."},
	},
	"TiCDC's declarations type rows that have no schema": {
		messages: []string{
			"\t" + `{"payload":{` + ticdcSource + `,"ddl":"CREATE TABLE t (…)","tableChanges":[{"type":"CREATE","id":"\"zoo\".\"t\"","table":{"primaryKeyColumnNames":["id"],"columns":[` +
				`{"name":"id","typeName":"INT"},{"name":"born","typeName":"DATE"},{"name":"kg","typeName":"DECIMAL","length":6,"scale":2}]}}]}}`,
			"\t" + `{"payload":{` + ticdcSource + `,"ddl":"DROP INDEX i ON t","tableChanges":[{"type":"DROP","id":"\"zoo\".\"t\""}]}}`,
			`{"payload":{"id":7}}` + "\t" + `{"payload":{` + ticdcSource + `,"op":"u","after":{"id":7,"born":19783,"kg":0.9}}}`,
		},
		want: []string{"create zoo.t was .", "other zoo. was .", "u zoo.t | *id:int=7 born:date=2024-03-01 kg:decimal(6,2)=0.90"},
	},
	"what is no change": {
		messages: []string{"\t" + `{"ts_ms":1}`, "\t" + `{"status":"END","id":"1:2"}`, "\t" + `{"source":{"server":"a"},"position":{},"ddl":"DROP TABLE t"}`,
			`{"id":1}` + "\t" + `{"schema":null,"payload":null}`, "\t{}", "\t[]", "\t" + `{"specversion":"1.0"}`},
		want: []string{"! it is in none", "! it is in none", "! it is a CloudEvent"},
	},
	"a byte order mark and line ends": {
		messages: []string{"\uFEFF{\r\n\"id\" : 1 }\t\uFEFF{\r\n \"after\" : { \"\\u0069d\" : 1 } ,\r\n" + mysqlSource + ", \"op\" : \"r\" }\r\n"},
		want:     []string{"r zoo.t | *id:bigint=1"},
	},
}

func TestStories(t *testing.T) {
	for name, s := range stories {
		got := decode(t, s.config, s.messages...)
		if !slices.EqualFunc(got, s.want, func(got, want string) bool { return got == want || want[0] == '!' && strings.HasPrefix(got, want) }) {
			t.Errorf("%s gave:\n%s\nwant:\n%s", name, strings.Join(got, "\n"), strings.Join(s.want, "\n"))
		}
	}
}

func TestARowAllocatesNothing(t *testing.T) {
	for _, message := range []string{
		described(values[0].source, values[0].schema, "u", values[0].value, values[0].value), "[1]\t" + `{"after": {"id": 1, "n": "a"}, "updated": "1.0"}`,
		canal("INSERT", `"mysqlType":{"d":"datetime","id":"int"},"data":[{"id":"1","d":"2020-01-02 03:04:05"}]`),
	} {
		d, _ := NewDecoder(t.Context(), Config{Logger: silent}, change.Postgres, nil, &collector{known: change.Dictionary{}, mute: true})
		key, value, _ := strings.Cut(message, "\t")
		m, record := new(Message), &kgo.Record{Topic: "t", Key: []byte(key), Value: []byte(value)}
		if n := testing.AllocsPerRun(10, func() {
			if err := cmp.Or(d.Scan(m, record), d.Decode(m, nil)); err != nil {
				t.Fatal(err)
			}
		}); n > 0 {
			t.Errorf("%v allocations for %s", n, value)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for _, c := range values {
		f.Add(described(c.source, c.schema, "c", "", c.value))
	}
	for name := range logicalTypes {
		for _, value := range []string{`1`, `"1"`, `{"year":1,"wkb":"AA==","vector":[[1,2]]}`} {
			f.Add(described(postgresSource, `"type":"array","items":{"name":"io.debezium.`+name+`"}`, "c", "", "["+value+"]"))
		}
	}
	for _, s := range stories {
		f.Add(strings.Join(s.messages, "\x1e"))
	}
	f.Fuzz(func(t *testing.T, messages string) { decode(t, Config{}, strings.Split(messages, "\x1e")...) })
}
