package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"maps"
	"math/big"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/avrotest"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// relayFeed reads topics into a file, from their start.
func relayFeed(t *testing.T, broker, topics string, flags ...string) *feed {
	f := fileFeed(&database{t: t, server: new(testserver.Database)}, append([]string{"--start", "earliest"}, flags...)...)
	f.from = "kafka://" + broker + "/" + topics
	return f
}

var (
	relayedZeros  = regexp.MustCompile(`(:\d\d)(?:\.0+|(\.\d*[1-9])0*)(Z?")`)
	relayedNumber = regexp.MustCompile(`^"?-?\d+(\.\d+)?(E-?\d+)?"?$`)
)

// relayedValue leaves out what messages do not keep: how many digits a type has, and the order of an object's members.
func relayedValue(value json.RawMessage) string {
	var parsed any
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	_ = decoder.Decode(&parsed) // an absent value is compared apart
	sorted, _ := json.Marshal(parsed)
	if n, ok := new(big.Rat).SetString(strings.Trim(string(sorted), `"`)); relayedNumber.Match(sorted) && ok {
		return n.RatString()
	}
	return relayedZeros.ReplaceAllString(string(sorted), "$1$2$3")
}

func relayedRows(f *feed) map[string][]envelope {
	rows := map[string][]envelope{}
	for _, r := range f.records() {
		if table := r.Topic[strings.LastIndex(r.Topic, ".")+1:]; !r.isTombstone() {
			rows[table] = append(rows[table], r.envelope(f.t))
		}
	}
	return rows
}

// expectSameRows compares what has come through Kafka with what the log gave directly, but for the columns, written
// table.column, that a pattern matches. It reports each column once.
func expectSameRows(t *testing.T, relayed, direct *feed, lossy string) {
	t.Helper()
	got, want, excused, reported := relayedRows(relayed), relayedRows(direct), regexp.MustCompile(`^(`+lossy+`)$`), map[string]bool{}
	if len(want) == 0 {
		t.Fatal("the script has given no rows")
	}
	for table, rows := range want {
		if len(got[table]) != len(rows) {
			t.Errorf("%s has %d changes, want %d", table, len(got[table]), len(rows))
			continue
		}
		for i, row := range rows {
			other := got[table][i]
			if other.Op != row.Op {
				t.Errorf("change %d of %s is %s, want %s", i, table, other.Op, row.Op)
			}
			for _, images := range [][2]map[string]json.RawMessage{{other.Before, row.Before}, {other.After, row.After}} {
				for _, column := range slices.Concat(slices.Collect(maps.Keys(images[0])), slices.Collect(maps.Keys(images[1]))) {
					name, x, y := table+"."+column, images[0][column], images[1][column]
					if ((x == nil) != (y == nil) || relayedValue(x) != relayedValue(y)) && !excused.MatchString(name) && !reported[name] {
						reported[name] = true
						t.Errorf("%s in change %d (%s) is %.200s, want %.200s", name, i, row.Op, x, y)
					}
				}
			}
		}
	}
}

// relayScript runs the tables of a script in testdata, and returns its changes.
func relayScript(t *testing.T, server *testserver.Database, script string) (*database, []string) {
	text, err := os.ReadFile("testdata/" + script)
	must(t, err)
	tables, changes, _ := strings.Cut(string(text), "-- changes\n")
	db := newDatabase(t, server)
	db.exec(statementsOf(tables)...)
	return db, statementsOf(changes)
}

func TestKafkaSourceReadsBackEveryFormatAndType(t *testing.T) {
	type way struct{ format, options, reading, lossy string }
	const toAvro, fromAvro = " encoding=avro schema.registry.url=URL field.name.adjustment.mode=avro schema.name.adjustment.mode=avro", "source.schema.registry.url=URL"
	const exact = "decimal.handling.mode=precise bigint.unsigned.handling.mode=precise enable-tidb-extension"
	// Debezium makes a boolean of one bit, a geometry of these shapes, and trims a numeric's zeros. TiDB has no shapes.
	const postgresLosses, shapes = `numbers.flag|shapes.(frame|route|plot|edge)|lists.free`, `shapes\..*|known_before.spot`
	for script, ways := range map[string][]way{
		"everyday.postgres.sql": {
			{"debezium", "time.precision.mode=isostring decimal.handling.mode=string binary.handling.mode=hex column.propagate.source.type=.*", "source.binary.handling.mode=hex", ""},
			{"debezium", "time.precision.mode=structured", "", ""},
			{"json", "", "", ""},
			{"cockroach", "envelope=enriched enriched_properties=source,schema diff topic_prefix=NAME. message.key.columns=public.keyless:b", "", ""},
		},
		"types.postgres.sql": {
			{"debezium", "interval.handling.mode=string hstore.handling.mode=map" + toAvro, fromAvro, postgresLosses},
			{"debezium", "time.precision.mode=structured hstore.handling.mode=map", "", postgresLosses},
		},
		"extensions.postgres.sql": {{"debezium", "", "", ""}, {"debezium", toAvro, fromAvro, ""}},
		"everyday.mysql.sql": {
			{"debezium", "time.precision.mode=nanoseconds", "", "parcels.rounded"}, // a FLOAT(M,D) travels as a double
			{"ticdc", exact, "", ""},
			// Only the type noted beside a field tells an instant or a document, and here that is MySQL's.
			{"cockroach", "encoding=avro schema.registry.url=URL diff updated topic_prefix=NAME. message.key.columns=.*.keyless:b", fromAvro, "parcels.(seen|details)"},
			{"canal", "enable-tidb-extension content-compatible", "source.time.zone=UTC", ""},
		},
		"types.mysql.sql": {
			{"debezium", "bigint.unsigned.handling.mode=precise", "", "known_before.flag"},
			{"ticdc", exact, "", "known_before.flag|" + shapes},
			{"canal", "content-compatible", "source.time.zone=UTC", shapes},
		},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			server, broker := sharedMySQL, sharedKafka(t).Addr()
			if strings.Contains(script, "postgres") {
				server = sharedPostgres
			}
			db, changes := relayScript(t, server(t), script)
			direct := fileFeed(db).catchUp()
			registry := avrotest.NewRegistry(t).URL()
			var writers []*feed
			for _, w := range ways {
				f := kafkaFeed(db, broker, "--format", w.format)
				f.name += "x" // so that it begins no other name
				f.flags = append(f.flags, withOptions(strings.NewReplacer("NAME", f.name, "URL", registry).Replace(w.options))...)
				writers = append(writers, f.catchUp())
			}
			db.exec(changes...)
			direct.catchUp()
			for i, w := range ways {
				t.Run(w.format, func(t *testing.T) {
					writers[i].t = t
					name := writers[i].catchUp().name
					expectSameRows(t, relayFeed(t, broker, name+"*", withOptions(strings.ReplaceAll(w.reading, "URL", registry))...).catchUp(), direct, w.lossy)
				})
			}
		})
	}
}

func TestKafkaSourceReadsTheRealDebezium(t *testing.T) {
	for script, server := range map[string]func(*testing.T) *testserver.Database{"everyday.postgres.sql": sharedPostgres, "everyday.mysql.sql": sharedMySQL} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			db, changes := relayScript(t, server(t), script)
			large := "text"
			if !db.isPostgres() {
				large = "longtext"
			}
			db.exec("create table t (id int primary key, n int not null, body "+large+")", "create table last (id int primary key)")
			direct, broker, name := fileFeed(db).catchUp(), sharedKafka(t), uniqueName("relayed")+"x"
			debezium := own(testserver.StartDebezium(testserver.DebeziumOptions{
				Name: name, Source: db.server, DB: db.name, Kafka: broker, Connector: testserver.Properties{
					"skipped.operations": "none", "provide.transaction.metadata": "true", "heartbeat.interval.ms": "500", "topic.heartbeat.prefix": name + "-heartbeat",
					"key.converter.replace.null.with.default": "false", "value.converter.replace.null.with.default": "false",
				},
			}))(t)
			defer debezium.Close()
			var body strings.Builder // too large and too random for PostgreSQL to keep in its row
			for range 400 {
				body.WriteString(rand.Text())
			}
			db.exec(append(changes, "insert into t values (1, 1, '"+body.String()+"')", "update t set n = 2", "delete from t",
				"alter table t add column added date", "insert into t values (2, 2, null, '2020-02-29')", "truncate table t", "insert into last values (1)")...)
			want := len(direct.catchUp().records())
			relayed := relayFeed(t, broker.Addr(), name+"*")
			eventually(t, "Debezium's messages", func() bool {
				must(t, debezium.Err())
				return len(relayed.catchUp().records()) >= want
			})
			expectSameRows(t, relayed, direct, "")

			target, applier := newDatabase(t, sharedPostgres(t)), relayFeed(t, broker.Addr(), name+"*")
			applier.to, applier.flags = target.url(), applier.flags[2:]
			applier.catchUp()
			read := "select id, big, price, wide, label, due, state from " + db.schema() + ".parcels order by id"
			if got, want := target.query(read), db.query(read); !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("the target has %q, want %q", got, want)
			}

			for _, format := range []string{"debezium", "ticdc", "canal", "cockroach", "cloudevents", "sql"} {
				f := relayFeed(t, broker.Addr(), name+"*", "--format", format, "--tables", "*.parcels,*.last")
				if f.flags = f.flags[2:]; format == "ticdc" {
					f.flags = append(f.flags, withOptions("decimal.handling.mode=string")...)
				}
				if output, err := os.ReadFile(f.catchUp().file); err != nil || !bytes.Contains(output, []byte("9223372036854775807")) {
					t.Errorf("%s has not written the rows: %v\n%.500s", format, err, output)
				}
			}
		})
	}
}
