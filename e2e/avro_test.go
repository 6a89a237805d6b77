package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/avrotest"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func inAvro(registry *avrotest.Registry, flags ...string) []string {
	return append(flags, "--with", "encoding=avro", "--with", "schema.registry.url="+registry.URL())
}

// binaryOf returns a key or value that is not JSON, from a file's line or from Kafka. It is nil for a null.
func binaryOf(text []byte) []byte {
	var inLine struct{ Base64 []byte }
	if json.Unmarshal(text, &inLine) == nil {
		return inLine.Base64
	}
	return text
}

// plainJSON reads JSON for a comparison: its numbers stay exact, and the times of processing go.
func plainJSON(t *testing.T, text []byte) (value map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	must(t, decoder.Decode(&value))
	for _, name := range []string{"ts_ms", "ts_us", "ts_ns"} {
		delete(value, name)
	}
	return value
}

// difference returns the first place at which decoded Avro is not the value in Kafka Connect's JSON, or "".
func difference(path string, decoded, want any) string {
	same := reflect.DeepEqual(decoded, want)
	switch got := decoded.(type) {
	case map[string]any:
		members, _ := want.(map[string]any)
		for name := range members {
			if _, has := got[name]; !has {
				return path + " lacks " + name
			} else if found := difference(path+"."+name, got[name], members[name]); found != "" {
				return found
			}
		}
		same = members != nil && (path == "" || len(got) == len(members))
	case []any:
		items, _ := want.([]any)
		for i := range min(len(got), len(items)) {
			if found := difference(fmt.Sprint(path, "[", i, "]"), got[i], items[i]); found != "" {
				return found
			}
		}
		same = items != nil && len(got) == len(items)
	case avrotest.Decimal:
		var raw []byte
		_ = json.Unmarshal(fmt.Appendf(nil, "%q", want), &raw)
		digits, _ := new(big.Int).SetString(strings.Replace(string(got), ".", "", 1), 10)
		same = len(raw) > 0 && digits.Cmp(new(big.Int).Sub(new(big.Int).SetBytes(raw), new(big.Int).Lsh(big.NewInt(int64(raw[0]>>7)), uint(8*len(raw))))) == 0
	case []byte, int, int64, float32, float64:
		text, _ := json.Marshal(want)
		wanted := reflect.New(reflect.TypeOf(got))
		same = want != nil && json.Unmarshal(text, wanted.Interface()) == nil && reflect.DeepEqual(got, wanted.Elem().Interface())
	}
	if same {
		return ""
	}
	return fmt.Sprintf("%s is %.200v, not %.200v", path, decoded, want)
}

func TestAvroHasTheValuesOfJSON(t *testing.T) {
	t.Parallel()
	modes := [][]string{
		{"provide.transaction.metadata"},
		{"time.precision.mode=structured", "decimal.handling.mode=string", "hstore.handling.mode=map", "binary.handling.mode=hex"},
		{"time.precision.mode=microseconds", "decimal.handling.mode=double", "interval.handling.mode=string", "bigint.unsigned.handling.mode=precise"},
	}
	for _, c := range []struct {
		server *testserver.Database
		script string
	}{
		{sharedPostgres(t), "types.postgres.sql"}, {sharedPostgres(t), "extensions.postgres.sql"},
		{sharedMySQL(t), "types.mysql.sql"}, {sharedMariaDB(t), "types.mariadb.sql"},
	} {
		t.Run(c.script, func(t *testing.T) {
			text, err := os.ReadFile("testdata/" + c.script)
			must(t, err)
			tables, changes, _ := strings.Cut(string(text), "-- changes\n")
			db, registry := newDatabase(t, c.server), avrotest.NewRegistry(t)
			db.exec(append(statementsOf(tables), "create table last (id int primary key)")...)
			var pairs [][2]*feed
			for _, mode := range modes {
				flags := []string{"--format", "debezium", "--with", "schemas.enable=false"}
				for _, option := range mode {
					flags = append(flags, "--with", option)
				}
				pairs = append(pairs, [2]*feed{fileFeed(db, flags...).catchUp(), fileFeed(db, inAvro(registry, flags...)...).catchUp()})
			}
			db.exec(append(statementsOf(changes), "alter table last add note text", "insert into last values (1, 'end')")...)
			if db.isPostgres() {
				db.exec("select pg_logical_emit_message(true, 'p', 'text')")
			}
			for _, pair := range pairs {
				want, got := pair[0].catchUp().allRecords(), pair[1].catchUp().allRecords()
				if len(got) != len(want) || len(want) < 3 {
					t.Fatalf("%d messages in Avro, and %d in JSON", len(got), len(want))
				}
				for i, r := range got {
					for subject, sides := range map[string][2][]byte{"-key": {r.Key, want[i].Key}, "-value": {r.Value, want[i].Value}} {
						var decoded, value any
						if string(sides[1]) != "null" || string(sides[0]) != "null" {
							decoded = registry.Decode(r.Topic+subject, binaryOf(sides[0]))
							value = plainJSON(t, bytes.ReplaceAll(sides[1], []byte(`"`+pair[0].name+`"`), []byte(`"`+pair[1].name+`"`)))
						}
						if found := difference("", decoded, value); found != "" {
							t.Errorf("%v: %s%s: %s", pair[0].flags, r.Topic, subject, found)
						}
					}
				}
			}
		})
	}
}

// apicurio returns the options that make one of Debezium's converters write Confluent's framing.
func apicurio(registry *avrotest.Registry, prefix string) (options []string) {
	for _, option := range []string{"url=" + registry.URL(), "auto-register=true", "as-confluent=true", "headers.enabled=false"} {
		options = append(options, "debezium:"+prefix+".apicurio.registry."+option)
	}
	return options
}

func TestAvroEqualsDebeziums(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, script string
		server       *testserver.Database
	}{
		{"postgres", "types.postgres.sql", sharedPostgres(t)}, {"mysql", "types.mysql.sql", sharedMySQLGTID(t)},
		{"cloudevents", "everyday.postgres.sql", sharedPostgres(t)},
	} {
		t.Run(c.name, func(t *testing.T) {
			registry := avrotest.NewRegistry(t)
			options := append(apicurio(registry, "key.converter"), "debezium:key.converter="+testserver.AvroConverter, "include.schema.changes=false", "include.unknown.datatypes=true",
				"schema.name.adjustment.mode=avro", "field.name.adjustment.mode=avro", "tailrace:encoding=avro", "tailrace:schema.registry.url="+registry.URL())
			if c.name == "cloudevents" {
				options = append(append(options, apicurio(registry, "value.converter.avro")...), "--format=cloudevents",
					"debezium:value.converter=io.debezium.converters.CloudEventsConverter",
					"debezium:value.converter.serializer.type=avro", "debezium:value.converter.data.serializer.type=avro")
			} else {
				options = append(append(options, apicurio(registry, "value.converter")...), "debezium:value.converter="+testserver.AvroConverter)
			}
			got, want := readBesideDebezium(t, c.server, c.script, options...)
			expectSameMessages(t, withSchemas(t, registry, "", got), withSchemas(t, registry, avrotest.Apicurio, want))
		})
	}
}

// withSchemas gives each key its schema's text and its bytes, and each value its schema's text and what it decodes to.
func withSchemas(t *testing.T, registry *avrotest.Registry, onlySubject string, records []record) []record {
	t.Helper()
	exactly := func(subject string, framed []byte) string {
		return fmt.Sprintf("%s %x", registry.Schema(cmp.Or(onlySubject, subject), framed), framed[5:])
	}
	for i, r := range records {
		if key := binaryOf(r.Key); key != nil {
			records[i].Key = []byte(exactly(r.Topic+"-key", key))
		}
		if r.isTombstone() {
			continue
		}
		subject, framed := cmp.Or(onlySubject, r.Topic+"-value"), binaryOf(r.Value)
		value := registry.Decode(subject, framed)
		if data, isEvent := value["data"].([]byte); isEvent {
			value["data"] = exactly(r.Topic+"-data-value", data)
		}
		for _, name := range []string{"ts_ms", "ts_us", "ts_ns", "id", "dataschema", "iodebeziumversion", "iodebeziumsequence"} {
			delete(value, name)
		}
		if xid, has := value["iodebeziumtxId"]; has {
			value["iodebeziumsourcetxid"] = xid
			delete(value, "iodebeziumtxId")
		}
		text, err := json.Marshal(value)
		must(t, err)
		records[i].Value = append([]byte(strings.Replace(registry.Schema(subject, framed), "iodebeziumtxId", "iodebeziumsourcetxid", 1)), text...)
	}
	return records
}
