package ticdc

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
	"github.com/tailrace-cdc/tailrace/internal/avrotest"
)

func withAvro(t testing.TB, extension bool) (Config, *avrotest.Registry) {
	server, client := formattest.NewRegistry(t)
	c := Default(formattest.Feed)
	c.Extension, c.Avro = extension, Avro{Registry: client, Watermarks: extension}
	return c, server
}

func TestAvroAllocatesNothing(t *testing.T) {
	c, _ := withAvro(t, true)
	formattest.AllocatesNothing(t, c)
}

func BenchmarkAvro(b *testing.B) {
	c, _ := withAvro(b, true)
	formattest.Benchmark(b, c)
}

func TestAvroMessages(t *testing.T) {
	const young, schemaChange = `{"born":19783,"id":7,"kg":"0.90","name":"Kea"}`, "io.debezium.connector.mysql.SchemaChange"
	const source = `"source":{"cluster_id":"default","commit_ts":463267587686400005,"connector":"TiCDC","db":"zoo","file":"","gtid":null,"name":"default","pos":0,` +
		`"query":null,"row":0,"server_id":0,"snapshot":null,"table":"animal","thread":null,"ts_ms":1767225600000,"version":"2.4.0.Final"}`
	for _, c := range []struct{ kind, keySubject, valueSubject, key, value string }{
		{"insert", "farm-key", "farm-value", `{"id":7}`, `{"after":` + young + `,"before":null,"op":"c",` + source},
		{"update", "farm-key", "farm-value", `{"id":7}`, `"before":` + young + `,"op":"u"`},
		{"delete", "farm-key", "farm-value", `{"id":7}`, `{"after":null,"before":{"born"`},
		{"copy", "farm-key", "farm-value", `{"id":7}`, `"snapshot":"true"`},
		{"ddl", schemaChange + "Key", schemaChange + "Value", `{"databaseName":"zoo"}`, `"name":"id","nativeType":null,"optional":false,"position":1`},
		{"watermark", "default.watermark.Key", "default.watermark.Envelope", "{}", `{"op":"m","source":{"cluster_id":"default","commit_ts":463267587686400005`},
	} {
		format, registry := withAvro(t, true)
		out := formattest.Encode(t, format, formattest.Change(t, c.kind))
		m := out.List[0]
		if key, value := registry.JSON(c.keySubject, out.Key(m.Key)), registry.JSON(c.valueSubject, out.Value(m.Value)); key != c.key || !strings.Contains(value, c.value) {
			t.Errorf("%s gives %s and %s", c.kind, key, value)
		}
	}
}

func TestAvroSchemasAreTiCDCs(t *testing.T) {
	format, registry := withAvro(t, true)
	formattest.Encode(t, format, formattest.Change(t, "insert"))
	schema := registry.Versions("farm-value")[0]
	for _, want := range []string{
		`"name":"animalEnvelope","namespace":"default.zoo"`, `{"name":"id","type":["null","int"],"default":null,"connect.field":"id","tidb_type":"int"}`,
		`"connect.parameters":{"precision":"6","scale":"2"}`, `{"name":"after","type":["null","animal"]`, `"name":"Source"`, `{"name":"ts_ms","type":"long","connect.field":"ts_ms"}]`,
	} {
		if !strings.Contains(schema, want) {
			t.Errorf("%s lacks %s", schema, want)
		}
	}
}

func TestAvroSendsOnlyRowsUnlessAsked(t *testing.T) {
	format, _ := withAvro(t, false)
	format.Extension = true
	var out change.Messages
	if err := format.NewEncoder(formattest.Server, false).Encode(formattest.Change(t, "ddl"), &out); err != nil || len(out.List) > 0 || format.WatermarkInterval() > 0 {
		t.Errorf("%d messages: %v", len(out.List), err)
	}
}
