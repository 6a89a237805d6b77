package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// router is one of a connector's event routers, and the feed that does its job. Without a table it takes logical messages.
type router struct {
	table string
	// options are for both.
	options []string
	events  int
}

// Attributes that are among the differences of the format cloudevents, and the headers that only Debezium needs.
var notCompared = regexp.MustCompile(`"iodebezium(version|sequence|txId|sourcetxid)":"(\\.|[^"])*",|(?m)^(source|op|transaction|content-type): .*\n`)

// routed returns all of each record on the topics that have a prefix, but for a timestamp that is the time of writing.
func routed(t *testing.T, prefix, feed string) (records []string) {
	for _, r := range readKafka(t, sharedKafka(t).Addr(), prefix) {
		text := fmt.Sprintf("%s/%d\n", strings.TrimPrefix(r.Topic, prefix), r.Partition)
		if time.Since(r.Timestamp) > time.Hour {
			text += fmt.Sprintln("at", r.Timestamp.UnixMilli())
		}
		for _, h := range r.Headers {
			text += fmt.Sprintf("%s: %t %s\n", h.Key, h.Value != nil, h.Value)
		}
		text += fmt.Sprintf("key %t %s\nvalue %t %s", r.Key != nil, r.Key, r.Value != nil, r.Value)
		records = append(records, strings.ReplaceAll(notCompared.ReplaceAllString(text, ""), feed, "NAME"))
	}
	return records
}

// compareRouters runs one connector with all the routers, after any transforms that it has, and a feed for each.
func compareRouters(db *database, connector testserver.Properties, flags []string, routers []router, changes ...string) {
	t, broker, name := db.t, sharedKafka(db.t), uniqueName("router")
	var feeds []*feed
	var predicates []string
	for i, r := range routers {
		f, alias := kafkaFeed(db, broker.Addr(), slices.Concat([]string{"--format", "debezium"}, flags)...), fmt.Sprint("r", i)
		topic, ours := name+".message", "outbox.prefix=outbox"
		if r.table != "" {
			topic, ours = name+"."+db.schema()+"."+r.table, "outbox="+r.table
		}
		f.flags = append(f.flags, "--with", ours, "--with", "route.topic.replacement=got-"+f.name+".${routedByValue}", "--with", "topic.creation.default.partitions=3")
		connector = connector.With(testserver.Properties{
			"transforms": strings.TrimPrefix(connector["transforms"]+","+alias, ","), "transforms." + alias + ".type": "io.debezium.transforms.outbox.EventRouter",
			"transforms." + alias + ".predicate": alias, "transforms." + alias + ".route.topic.replacement": "want-" + f.name + ".${routedByValue}",
			"predicates." + alias + ".type": "org.apache.kafka.connect.transforms.predicates.TopicNameMatches", "predicates." + alias + ".pattern": topic,
		})
		for _, option := range r.options {
			key, value, _ := strings.Cut(option, "=")
			f.flags, connector["transforms."+alias+"."+key] = append(f.flags, "--with", option), value
		}
		feeds, predicates = append(feeds, f.catchUp()), append(predicates, alias)
	}
	debezium := own(testserver.StartDebezium(testserver.DebeziumOptions{Name: name, Source: db.server, DB: db.name, Kafka: broker, Connector: connector.With(testserver.Properties{
		"predicates": strings.Join(predicates, ","), "extended.headers.enabled": "false", "include.schema.changes": "false",
		"topic.creation.default.partitions": "3", "topic.creation.default.replication.factor": "1",
	})}))(t)
	db.exec(changes...)
	for i, f := range feeds {
		var want []string
		got := routed(t, "got-"+f.catchUp().name+".", f.name)
		eventually(t, "Debezium's events", func() bool {
			must(t, debezium.Err())
			want = routed(t, "want-"+f.name+".", name)
			return len(want) >= routers[i].events
		})
		if !slices.Equal(got, want) {
			t.Errorf("router %d gives\n%s\n\nand Debezium's\n%s", i, strings.Join(got, "\n\n"), strings.Join(want, "\n\n"))
		}
	}
}

const nestedPayload = `{"n": 7, "big": 3000000000, "kg": 1.5, "ok": true, "none": null, "empty": [], "text": "a \"b\" é", ` +
	`"inner": {"list": [1, 2], "deep": {}}, "lines": [{"sku": "k", "at": {"x": 1}}, {"sku": "t", "at": {"x": 2}}], "grid": [[{"c": {"d": 1}}]]}`

func TestOutboxEqualsDebeziumsWithTheJSONConverter(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres(t))
	db.exec("create table quarkus (id uuid primary key, aggregatetype varchar(255) not null, aggregateid varchar(255) not null, type varchar(255) not null, "+
		"timestamp timestamp not null, payload varchar(8000), tracingspancontext varchar(256))",
		"create table wrapped (n bigint primary key, kind text, k int not null default 4, body json, v int, shard int, price numeric(6,2), tag bytea, ok boolean, day date)",
		"create table expanded (like quarkus including all)")
	insert := func(table, aggregate, key, payload string) string {
		return fmt.Sprintf("insert into %s values (gen_random_uuid(), '%s', '%s', 'Weighed', '2020-01-02 03:04:05.678901', %s)", table, aggregate, key, payload)
	}
	nested := "'" + nestedPayload + "'"
	emit := func(key, payload string) string {
		return `select pg_logical_emit_message(true, 'outbox', '{"id": "e\u002d1", "aggregatetype": "hive", "aggregateid": ` + key + `, "type": "Weighed", "payload": ` + payload + `}')`
	}
	dropping := []string{"table.json.payload.null.behavior=ignore", "table.json.payload.empty.array.behavior=ignore"}
	compareRouters(db, testserver.Properties{
		"transforms": "decode", "transforms.decode.type": "io.debezium.connector.postgresql.transforms.DecodeLogicalDecodingMessageContent",
		"transforms.decode.predicate": "r3",
	}, nil, []router{
		{"quarkus", []string{"table.field.event.timestamp=timestamp"}, 5},
		{"wrapped", []string{
			"table.field.event.id=n", "table.field.event.key=k", "table.field.event.payload=body", "route.by.field=kind", "route.topic.regex=shop-(?<routedByValue>.+)",
			"table.expand.json.payload=true", "table.json.payload.null.behavior=optional_bytes", "table.json.payload.empty.array.behavior=optional_string",
			"table.field.event.schema.version=v", "route.tombstone.on.empty.payload=true", "table.field.additional.missing=ignore",
			"table.fields.additional.placement=price:envelope:cost,price:header,tag:header:t,tag:envelope,ok:header,day:header,shard:partition,absent:header",
		}, 3},
		{"expanded", append(dropping, "table.expand.json.payload=true"), 3},
		{"", append(dropping, "table.fields.additional.placement=type:header"), 2},
	},
		"begin", insert("quarkus", "hive", "elm-7", nested), "delete from quarkus", "commit",
		"begin", insert("quarkus", "hive", "rolled back", nested), "rollback",
		insert("quarkus", "hive", "null", "null"), "update quarkus set type = 'Changed'", insert("quarkus", "queen", "", "''"),
		insert("quarkus", "queen", "🐝", "'text'"), insert("quarkus", "queen", "oak-2", "'{}'"),
		`insert into wrapped values (1, 'shop-order', 9, `+nested+`, 1, 2, 12.5, '\x00ff', true, '2020-01-02'), (2, 'shop-item', 9, '{"a": 1}', 2, null, null, null, null, null), `+
			`(3, 'shop-item', 8, null, 2, 1, 0, '', false, null)`,
		insert("expanded", "hive", "1", nested), insert("expanded", "hive", "2", `'{"mixed": [1, "a"]}'`), insert("expanded", "hive", "3", "'not JSON'"),
		emit(`"elm-7"`, nestedPayload), emit("7", `"text"`))
}

func TestOutboxEqualsDebeziumsWithRawConverters(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMySQL(t))
	db.exec("create table OutboxEvent (id binary(16) primary key, aggregatetype varchar(255) not null, aggregateid bigint not null, type varchar(255) not null, "+
		"timestamp datetime(3) not null, payload blob, document json, label varchar(10))", "create table OutboxEvent2 like OutboxEvent")
	const key, value = "org.apache.kafka.connect.storage.StringConverter", "io.debezium.converters.BinaryDataConverter"
	compareRouters(db, testserver.Properties{
		"key.converter": key, "value.converter": value, "header.converter": "org.apache.kafka.connect.storage.SimpleHeaderConverter",
	}, []string{"--with", "key.converter=" + key, "--with", "value.converter=" + value}, []router{
		{"OutboxEvent", []string{"table.field.event.timestamp=timestamp", "table.fields.additional.placement=label:header"}, 3},
		{"OutboxEvent2", []string{"table.field.event.key=document"}, 1},
	},
		`insert into OutboxEvent values (uuid_to_bin(uuid()), 'hive', 7, 'Weighed', '2020-01-02 03:04:05.678', x'00ff0a', '{"kg": 1e20, "a": [1]}', 'a "b"'),
		 (uuid_to_bin(uuid()), 'hive', -8, 'Weighed', '2020-01-03', '', null, ''), (uuid_to_bin(uuid()), 'hive', 9, 'Weighed', '2020-01-04', null, null, null)`,
		"insert into OutboxEvent2 select * from OutboxEvent where aggregateid = 7")
}

func TestOutboxEqualsDebeziumsAsCloudEvents(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres(t))
	db.exec("create table outbox (id uuid primary key, aggregatetype text, aggregateid text, type text, payload jsonb)")
	compareRouters(db, testserver.Properties{
		"transforms": "copy", "transforms.copy.type": "org.apache.kafka.connect.transforms.HeaderFrom$Value", "transforms.copy.operation": "copy",
		"transforms.copy.fields": "source,op,transaction", "transforms.copy.headers": "source,op,transaction", "tombstones.on.delete": "false",
		"header.converter": "org.apache.kafka.connect.json.JsonConverter", "header.converter.schemas.enable": "true",
		"value.converter": "io.debezium.converters.CloudEventsConverter", "value.converter.metadata.source": "header", "value.converter.json.schemas.enable": "false",
	}, []string{"--format", "cloudevents", "--with", "json.schemas.enable=false", "--with", "header.converter=json"}, []router{
		{"outbox", []string{"table.expand.json.payload=true", "table.fields.additional.placement=type:header"}, 2},
	}, `insert into outbox values (gen_random_uuid(), 'hive', 'elm-7', 'Weighed', '{"kg": 31.5}'), (gen_random_uuid(), 'hive', 'oak-2', 'Moved', '{"to": [1, 2]}')`)
}
