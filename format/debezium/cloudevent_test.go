package debezium

import (
	"encoding/json"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
)

func cloudEvents(binary, schemas bool) Config {
	c := AsCloudEvents(formattest.Feed)
	c.CloudEvents.Binary, c.Schemas = binary, schemas
	return c
}

func TestTheCloudEventsPageIsTrue(t *testing.T) {
	formattest.Page{Name: "cloudevents.md", Variants: map[string]change.Format{"structured": cloudEvents(false, false), "binary": cloudEvents(true, false)}}.Check(t)
}

func TestCloudEventsAllocateNothing(t *testing.T) {
	formattest.AllocatesNothing(t, cloudEvents(false, true))
	formattest.AllocatesNothing(t, cloudEvents(true, true))
}

func BenchmarkStructuredCloudEvents(b *testing.B) { formattest.Benchmark(b, cloudEvents(false, true)) }
func BenchmarkBinaryCloudEvents(b *testing.B)     { formattest.Benchmark(b, cloudEvents(true, true)) }

// attributesOf returns the events of a batch, as a sink that takes only values gets them.
func attributesOf(t *testing.T, server change.Server, b *change.Batch) (events []map[string]any) {
	t.Helper()
	var out change.Messages
	if err := cloudEvents(false, false).NewEncoder(server, true).Encode(b, &out); err != nil {
		t.Fatal(err)
	}
	for _, m := range out.List {
		var event map[string]any
		if err := json.Unmarshal(out.Value(m.Value), &event); err != nil {
			t.Fatalf("%v in %s", err, out.Value(m.Value))
		}
		events = append(events, event)
	}
	return events
}

func TestEventsAtOnePositionHaveTheirOwnIDs(t *testing.T) {
	named := func(schema, name string) *change.Table {
		table := *formattest.Animal
		table.TableName = change.TableName{Schema: schema, Name: name}
		return &table
	}
	one, two := []string{"1", "Kea", "NULL", "NULL"}, []string{"2", "Kea", "NULL", "NULL"}
	b := new(change.Batch)
	formattest.AddRow(t, b, formattest.Animal, change.Update, one, two)
	formattest.SplitLast(b)
	formattest.AddRow(t, b, formattest.Animal, change.Read, nil, one)
	formattest.AddRow(t, b, formattest.Animal, change.Read, nil, two)
	for _, table := range []*change.Table{named("a.b", "c"), named("a", "b.c"), named("a", "\n"), named("a", "%0A")} {
		formattest.AddRow(t, b, table, change.Truncate, nil, nil)
		b.Rows[len(b.Rows)-1].Ordinal = 1
	}
	for _, kind := range []string{change.Postgres, change.MySQL, change.MariaDB} {
		ids := map[any]bool{}
		for _, event := range attributesOf(t, change.Server{Kind: kind}, b) {
			ids[event["id"]] = true
		}
		if len(ids) != 8 {
			t.Errorf("%s: 8 events have the ids %v", kind, ids)
		}
	}
}

func TestAnIDOutlastsAFailover(t *testing.T) {
	b := formattest.Change(t, "insert")
	b.Txns[0].HasGTID = true
	first := attributesOf(t, formattest.Server, b)[0]["id"]
	b.Txns[0].File, b.Rows[0].Offset = "other.000001", 4
	if again := attributesOf(t, formattest.Server, b)[0]["id"]; again != first {
		t.Errorf("%s became %s", first, again)
	}
}

func TestAttributesNamePaddingAndHoldNoControlCharacters(t *testing.T) {
	table, b := *formattest.Animal, new(change.Batch)
	table.Name = "é\"\t\u007f\u0085\uffff"
	formattest.AddRow(t, b, &table, change.Update, nil, []string{"1", formattest.Unlogged, "NULL", formattest.Unlogged})
	event := attributesOf(t, formattest.Server, b)[0]
	if event["tailracepaddedafter"] != `["name","kg"]` || event["tailracepaddedbefore"] != nil || event["iodebeziumtable"] != `é"%09%7F%C2%85%EF%BF%BF` {
		t.Errorf("got %v", event)
	}
}
