package ticdc

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
)

func with(edit func(*Config)) Config {
	c := Default(formattest.Feed)
	edit(&c)
	return c
}

func bare() Config { return with(func(c *Config) { c.DisableSchema = true }) }

func TestTheManualsExamples(t *testing.T) {
	formattest.Page{Name: "ticdc.md", Variants: map[string]change.Format{
		"bare": bare(), "extension": with(func(c *Config) { c.Extension = true }),
	}}.Check(t)
}

func TestRowsAllocateNothing(t *testing.T) { formattest.AllocatesNothing(t, Default(formattest.Feed)) }

func BenchmarkSchemas(b *testing.B) { formattest.Benchmark(b, Default(formattest.Feed)) }

func BenchmarkNoSchemas(b *testing.B) { formattest.Benchmark(b, bare()) }

// encode returns the messages' topics, keys, headers and values as one text.
func encode(t *testing.T, c Config, server string, b *change.Batch) (string, error) {
	t.Helper()
	out, text := new(change.Messages), ""
	err := c.NewEncoder(change.Server{Kind: server}, false).Encode(b, out)
	for _, m := range out.List {
		if !json.Valid(out.Key(m.Key)) || !json.Valid(out.Value(m.Value)) {
			t.Errorf("not JSON: %s %s", out.Key(m.Key), out.Value(m.Value))
		}
		text += m.Topic + " " + string(out.Key(m.Key)) + " " + string(out.Value(m.Value))
		for _, h := range out.Headers[m.Headers.Start:m.Headers.End] {
			text += " " + h.Name + string(out.Key(h.Value))
		}
	}
	return text, err
}

func expect(t *testing.T, c Config, server string, b *change.Batch, fragments ...string) {
	t.Helper()
	got, err := encode(t, c, server, b)
	for _, want := range fragments {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("want %s\nin %s: %v", want, got, err)
		}
	}
}

func rowOf(t *testing.T, table *change.Table, op change.Op, before, after []string) *change.Batch {
	b := new(change.Batch)
	formattest.AddRow(t, b, table, op, before, after)
	return b
}

func valueOf(t *testing.T, c change.Column, text string) *change.Batch {
	c.Name = "v"
	return rowOf(t, &change.Table{TableName: change.TableName{Schema: "1-d", Name: "2.é"}, Columns: []change.Column{c}}, change.Insert, nil, []string{text})
}

func TestADecimalIsADoubleOnlyIfThatKeepsItsDigits(t *testing.T) {
	fixed, free := change.Column{Type: change.Decimal, Precision: 18, Scale: 2}, change.Column{Type: change.Decimal}
	for _, test := range []struct {
		column     change.Column
		text, want string
		rounds     bool
	}{
		{fixed, "100.00", "100", false},
		{fixed, "0.00", "0", false},
		{fixed, "-9999999999999.99", "-9999999999999.99", false},
		{fixed, "9007199254740992.00", "9007199254740992", false},
		{fixed, "9007199254740993.00", "9007199254740992", true},
		{fixed, "-900719925474099.01", "-900719925474099", true},
		{free, "0.10000000000000000000", "0.1", false},
		{free, "0.33333333333333333333", "0.3333333333333333", true},
		{free, "1" + strings.Repeat("0", 30), "1e+30", false},
		{free, "0." + strings.Repeat("0", 400) + "1", "0", true},
		{free, "NaN", `"NaN"`, false},
	} {
		b, want := valueOf(t, test.column, test.text), `"after":{"v":`+test.want+"}"
		expect(t, with(func(c *Config) { c.Decimals = connect.DecimalDouble }), change.Postgres, b, want)
		if !test.rounds {
			expect(t, bare(), change.Postgres, b, want)
		} else if got, err := encode(t, bare(), change.Postgres, b); !errors.Is(err, errRounded) || got != "" {
			t.Errorf("%s gives %s: %v", test.text, got, err)
		}
	}
}

func TestSchemasEscapeNamesAndLabels(t *testing.T) {
	c := with(func(c *Config) { c.ClusterID = "eu-1" })
	enum := change.Column{Type: change.Enum, SQLType: "enum('a,b','c''''d')", Labels: []string{"a,b", "c''d"}, Default: new("a,b"), Nullable: true}
	expect(t, c, change.MySQL, valueOf(t, enum, "a,b"), `"after":{"v":"a,b"}`, `"name":"eu_1._1_d.2._.Envelope"`, `"cluster_id":"eu-1"`,
		`"parameters":{"allowed":"a\\,b,c''d"},"field":"v","default":"a,b"}`, `farm {"payload":{},"schema"`)
	expect(t, c, change.MySQL, valueOf(t, enum, formattest.Null), `"after":{"v":null}`)
}

func TestAZeroDateIsNeverTheDefault(t *testing.T) {
	date := change.Column{Type: change.Date, SQLType: "date", Default: new("2020-01-01")}
	expect(t, bare(), change.MySQL, valueOf(t, date, "0000-00-00"), `"after":{"v":0}`, `__tailrace.padding.after["v"]`)
}

func TestWithoutOldValuesOnlyAChangeOfKeyHasThem(t *testing.T) {
	c, old := with(func(c *Config) { c.OldValue = false }), []string{"7", "Kea", "NULL", "NULL"}
	expect(t, c, change.MySQL, formattest.Change(t, "update"), `"op":"u","after":{"id":7`)
	expect(t, c, change.MySQL, formattest.Change(t, "delete"), `"op":"d","after":null,"before":{"id":7`)
	expect(t, c, change.MySQL, rowOf(t, formattest.Animal, change.Update, old, []string{"8", "Kea", "NULL", "NULL"}),
		`farm {"payload":{"id":8}`, `"op":"u","before":{"id":7`)
}

func TestUnloggedColumnsAreNamed(t *testing.T) {
	const u = formattest.Unlogged
	expect(t, bare(), change.Postgres, rowOf(t, formattest.Animal, change.Update, nil, []string{"7", u, "NULL", "1"}),
		`"before":null,"after":{"id":7,"name":"__debezium_unavailable_value","born":null,"kg":1}`, `__tailrace.padding.after["name"]`)
	expect(t, bare(), change.Postgres, rowOf(t, formattest.Animal, change.Delete, []string{"7", u, u, u}, nil),
		`"before":{"id":7,"name":"","born":null,"kg":null}`, `__tailrace.padding.before["name","born","kg"]`)
}

func TestWhatGivesNoMessage(t *testing.T) {
	classic := with(func(c *Config) { c.Classic = true })
	flush := rowOf(t, &change.Table{TableName: change.TableName{Schema: "zoo"}}, change.DDL, nil, nil)
	flush.Rows[0].Schema = &change.SchemaChange{Statement: "FLUSH TABLES"}
	for b, c := range map[*change.Batch]Config{
		formattest.Change(t, "ddl"): classic, formattest.Change(t, "truncate"): classic, flush: bare(),
		rowOf(t, change.MessageTable, change.Emit, nil, []string{"p", `\x00`}): bare(),
	} {
		if got, err := encode(t, c, change.MySQL, b); got != "" || err != nil {
			t.Errorf("got %s: %v", got, err)
		}
	}
}

func TestSchemaChangesFindTheirTopics(t *testing.T) {
	c := bare()
	c.Routes.Topic = "{schema}_{table}"
	ddl := func(table *change.Table, schema change.SchemaChange) *change.Batch {
		b := rowOf(t, table, change.DDL, nil, nil)
		b.Rows[0].Schema = &schema
		return b
	}
	database := &change.Table{TableName: change.TableName{Schema: "zoo"}}
	expect(t, c, change.MySQL, ddl(database, change.SchemaChange{Statement: "DROP DATABASE zoo"}), `farm {"payload":{"databaseName":"zoo"}}`, `"tableChanges":[]`)
	expect(t, c, change.MySQL, ddl(database, change.SchemaChange{Statement: "DROP INDEX i ON animal", About: formattest.Animal}),
		"zoo_animal {", `"table":"animal"`, `[{"type":"ALTER","id":"\"zoo\".\"animal\""`)
	expect(t, c, change.Postgres, ddl(formattest.Animal, change.SchemaChange{Kind: change.AlterTable, Previous: change.TableName{Schema: "zoo", Name: "b`st"}}),
		"zoo_b_st {", "\"ddl\":\"RENAME TABLE `zoo`.`b``st` TO `zoo`.`animal`\"", "\"id\":\"\\\"zoo\\\".\\\"b`st\\\",\\\"zoo\\\".\\\"animal\\\"\"")
	odd := &change.Table{TableName: formattest.Animal.TableName, Columns: []change.Column{{Name: "*/ DROP a /*", Type: change.Date}}}
	expect(t, c, change.Postgres, ddl(odd, change.SchemaChange{Kind: change.AlterTable}), "ALTER TABLE `zoo`.`animal` /* is now (`* / DROP a /*` date NOT NULL) */\"")
}
