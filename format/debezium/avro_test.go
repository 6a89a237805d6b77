package debezium

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
	"github.com/tailrace-cdc/tailrace/internal/avrotest"
)

func inAvro(t testing.TB, c Config) (Config, *avrotest.Registry) {
	server, client := formattest.NewRegistry(t)
	c.Avro = Avro{Registry: client, Keys: true, Values: true, Envelopes: c.CloudEvents != nil && !c.CloudEvents.Binary}
	return c, server
}

func TestAvroAllocatesNothing(t *testing.T) {
	for _, c := range []Config{Debezium(formattest.Feed), cloudEvents(false, true), cloudEvents(true, true)} {
		c, _ = inAvro(t, c)
		formattest.AllocatesNothing(t, c)
	}
}

func BenchmarkAvro(b *testing.B) {
	c, _ := inAvro(b, Debezium(formattest.Feed))
	formattest.Benchmark(b, c)
}

func BenchmarkAvroCloudEvents(b *testing.B) {
	c, _ := inAvro(b, cloudEvents(false, true))
	formattest.Benchmark(b, c)
}

func TestAvroNamesPaddingAndKeepsNullsAndDigits(t *testing.T) {
	table := &change.Table{TableName: change.TableName{Schema: "zoo", Name: "2 pens"}, Key: []int{0}, Columns: []change.Column{
		{Name: "id", Type: change.Int, Bits: 32}, {Name: "long note", Type: change.Text}, {Name: "size", Type: change.Int, Bits: 32, Nullable: true, Default: new("5")},
		{Name: "area", Type: change.Float, Bits: 64, Declared: change.Declaration{Type: "REAL"}},
	}}
	b := new(change.Batch)
	formattest.AddRow(t, b, table, change.Update, nil, []string{"1", formattest.Unlogged, formattest.Null, "0.1234567890123"})
	c, registry := inAvro(t, Debezium(formattest.Feed))
	out := formattest.Encode(t, c, b)
	m := out.List[0]
	const want = `{"after":{"area":0.1234567890123,"id":1,"long_note":"__debezium_unavailable_value","size":null},"before":null,`
	if got := registry.JSON(m.Topic+"-value", out.Value(m.Value)); !strings.HasPrefix(got, want) || !strings.Contains(formattest.Render(out), `padding.after: ["long_note"]`) {
		t.Errorf("got %s in\n%s", got, formattest.Render(out))
	}
}

func TestEnvelopeAndDataAreEachJSONOrAvro(t *testing.T) {
	for _, kind := range []string{"insert", "ddl"} {
		for _, uses := range []Avro{{Values: true}, {Envelopes: true}, {Values: true, Envelopes: true}} {
			c, registry := inAvro(t, cloudEvents(false, false))
			uses.Registry = c.Avro.Registry
			c.Avro = uses
			out := formattest.Encode(t, c, formattest.Change(t, kind))
			topic, text := out.List[0].Topic, string(out.Value(out.List[0].Value))
			if uses.Envelopes {
				text, topic = strings.Replace(registry.JSON(topic+"-value", []byte(text)), `"data":`, `"data_base64":`, 1), topic+"-data"
			}
			var event struct {
				ID, DataContentType, DataSchema string
				Data                            []byte `json:"data_base64"`
			}
			if err := json.Unmarshal([]byte(text), &event); err != nil {
				t.Fatal(err)
			}
			data, described := string(event.Data), "application/json "
			if uses.Values {
				data = registry.JSON(topic+"-value", event.Data)
				described = fmt.Sprint("application/avro ", registry.URL(), "/schemas/ids/", event.Data[4])
			}
			if want := map[string]string{"insert": `"name":"Kea"`, "ddl": `"ddl":"CREATE TABLE pen`}[kind]; !strings.Contains(data, want) ||
				event.DataContentType+" "+event.DataSchema != described || !strings.HasPrefix(event.ID, "name:farm;") {
				t.Errorf("%s with %+v gives %s, whose data is %s", kind, uses, text, data)
			}
		}
	}
}
