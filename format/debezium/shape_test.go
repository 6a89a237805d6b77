package debezium

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
)

// transformed takes each step as its class and its properties, with spaces between.
func transformed(t testing.TB, c Config, steps ...string) Config {
	properties := map[string]string{}
	for i, step := range steps {
		properties["transforms"] += fmt.Sprint(",", i)
		for pair := range strings.FieldsSeq("type=" + step) {
			key, value, _ := strings.Cut(pair, "=")
			properties[fmt.Sprint("transforms.", i, ".", key)] = value
		}
	}
	var faults []chain.Fault
	if c.Transforms, _, faults = chain.Parse(properties, Transforms); faults != nil {
		t.Fatal(faults)
	}
	return c
}

const (
	unwrap     = "ExtractNewRecordState"
	extractID  = "ExtractField$Key field=id"
	shardRoute = "ByLogicalTableRouter topic.regex=(.*)animal topic.replacement=$1all"
)

var commonChains = map[string][]string{
	"none":           nil,
	"regex-router":   {"RegexRouter regex=.*\\.(.*) replacement=$1"},
	"logical-router": {shardRoute},
	"envelope-field": {"InsertField$Value static.field=dc static.value=eu"},
	"unwrap":         {unwrap},
	"unwrap-fields":  {unwrap + " add.fields=op,table,source.ts_ms,pos add.headers=op,db"},
	"everything": {
		unwrap + " add.fields=op", "MaskField$Value fields=name", "ReplaceField$Value renames=kg:mass", "InsertField$Value topic.field=t", "ValueToKey fields=id", extractID, "RegexRouter regex=.* replacement=x",
	},
}

func TestTransformsAllocateNothing(t *testing.T) {
	for _, steps := range commonChains {
		c := transformed(t, Debezium(formattest.Feed), steps...)
		formattest.AllocatesNothing(t, c)
		c.KeyConverter = StringConverter
		formattest.AllocatesNothing(t, c)
	}
}

func BenchmarkTransforms(b *testing.B) {
	for name, steps := range commonChains {
		for _, schemas := range []bool{false, true} {
			c := transformed(b, Debezium(formattest.Feed), steps...)
			c.Schemas = schemas
			b.Run(fmt.Sprint(name, "/schemas=", schemas), func(b *testing.B) { formattest.Benchmark(b, c) })
		}
	}
}

func TestTransformedMessages(t *testing.T) {
	plain := Debezium(formattest.Feed)
	plain.Schemas = false
	asText, asLong := plain, plain
	asText.KeyConverter, asText.ValueConverter, asLong.KeyConverter = StringConverter, StringConverter, LongConverter
	heartbeat, partial := &change.Batch{Heartbeat: true}, new(change.Batch)
	formattest.AddRow(t, partial, formattest.Animal, change.Update, nil, []string{"7", unlogged, null, unlogged})
	for want, c := range map[string]struct {
		config Config
		batch  *change.Batch
	}{
		`beat "farm" "eu" a=b`: {transformed(t, plain, "RegexRouter regex=__.* replacement=beat", "ReplaceField$Value exclude=ts_ms",
			"InsertField$Value static.field=dc static.value=eu", "InsertHeader header=a value.literal=b", "ExtractField$Value field=dc", "ExtractField$Key field=serverName"), heartbeat},
		`farm Struct{databaseName=zoo} pen`: {transformed(t, asText, "ExtractField$Value field=source.table field.syntax.version=V2"), formattest.Change(t, "ddl")},
		`farm.zoo.animal {"id":7} {"id":7,"called":"","born":null} __tailrace.padding.after=["called"]`: {
			transformed(t, plain, unwrap, "MaskField$Value fields=name,born", "ReplaceField$Value renames=name:called exclude=kg"), partial,
		},
		`"transaction":null,"op":"u","ts_ms":`:                               {transformed(t, plain, "InsertField$Value static.field=dc static.value=eu"), partial},
		`"transaction":null,"op":"","ts_ms":`:                                {transformed(t, plain, "MaskField$Value fields=op"), partial},
		"column name: it is part of the key, and the log leaves it out":      {transformed(t, plain, unwrap, "ValueToKey fields=name"), partial},
		"transforms.0, on a message for topic farm: the key has no field id": {transformed(t, plain, extractID), formattest.Change(t, "ddl")},
		"a tombstone has no value to make a key of":                          {transformed(t, plain, unwrap, "ValueToKey fields=id"), formattest.Change(t, "delete")},
		"the key has no fields":                                              {transformed(t, plain, extractID, shardRoute), partial},
		"value.converter=string cannot write the bytes kg":                   {transformed(t, asText, unwrap), partial},
		"key.converter=long cannot write the int32":                          {transformed(t, asLong, extractID), partial},
		"field kg: the replacement is no value":                              {transformed(t, plain, unwrap, "MaskField$Value fields=kg replacement=1"), partial},
		"named like the state of a feed":                                     {transformed(t, plain, "RegexRouter regex=.* replacement=_tailrace.farm"), partial},
	} {
		var out change.Messages
		got := fmt.Sprint(c.config.NewEncoder(formattest.Server, false).Encode(c.batch, &out))
		for _, m := range out.List {
			got = fmt.Sprintf("%s %s %s", m.Topic, out.Key(m.Key), out.Value(m.Value))
			for _, h := range out.Headers[m.Headers.Start:m.Headers.End] {
				got += fmt.Sprintf(" %s=%s", h.Name, out.Key(h.Value))
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf(" got: %s\nwant: %s", got, want)
		}
	}
}

func TestTransformsInAvro(t *testing.T) {
	for want, steps := range map[string][]string{
		`zoo.all {"__dbz__physicalTableIdentifier":"farm.zoo.animal","id":7} {"after":{"born":`: {shardRoute},
		`zoo.animal {"name":"?"} {"id":7,"name":"?"}`:                                           {unwrap, "MaskField$Value fields=name replacement=?", "ReplaceField$Value include=id,name", "ValueToKey fields=name"},
	} {
		c, registry := inAvro(t, transformed(t, Debezium(formattest.Feed), steps...))
		out := formattest.Encode(t, c, formattest.Change(t, "insert"))
		m := out.List[0]
		if got := m.Topic + " " + registry.JSON(m.Topic+"-key", out.Key(m.Key)) + " " + registry.JSON(m.Topic+"-value", out.Value(m.Value)); !strings.Contains(got, want) {
			t.Errorf(" got: %s\nwant: %s", got, want)
		}
	}
	c, _ := inAvro(t, transformed(t, Debezium(formattest.Feed), extractID))
	if out := formattest.Encode(t, c, formattest.Change(t, "insert")); string(out.Key(out.List[0].Key)[5:]) != "\x0e" { // 7, after the frame
		t.Errorf("the key is %q", out.Key(out.List[0].Key))
	}
}

func TestConcealsFollowsARename(t *testing.T) {
	c := transformed(t, Debezium("p"), unwrap, "ReplaceField$Value renames=ssn:number exclude=pin", "MaskField$Value fields=number")
	if !c.Conceals("ssn") || !c.Conceals("pin") || c.Conceals("name") {
		t.Errorf("ssn %t, pin %t, name %t", c.Conceals("ssn"), c.Conceals("pin"), c.Conceals("name"))
	}
}
