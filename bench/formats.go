package main

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// form is a format that is timed against the plain envelope, and the way to ask each engine for it.
type form struct {
	name  string
	flags []string
	// connector is nil unless Debezium races too.
	connector testserver.Properties
	avro      bool
}

const yardstickForm = "debezium"

// envelope returns the flags for one of Debezium's formats that send nothing but a message a change.
func envelope(format string, schemas bool, options ...string) []string {
	return formatFlags(format, append(options, fmt.Sprint("schemas.enable=", schemas), "tombstones.on.delete=false", "include.schema.changes=false")...)
}

func formatFlags(format string, options ...string) []string {
	flags := []string{"--format", format, "--with", "topic={name}.{schema}.{table}"}
	for _, option := range options {
		flags = append(flags, "--with", option)
	}
	return flags
}

// formats are workloads of inserts, whose every message names its own buyer in whichever format.
func formats(kind testserver.Kind, n int) []workload {
	if kind != testserver.MySQL {
		return nil // PostgreSQL sends too slowly to tell formats apart.
	}
	plain := form{name: yardstickForm, flags: envelope("debezium", false)}
	changes := workload{name: "formats", schema: orders(kind), statements: []string{fmt.Sprintf("call fill(%d, 1000)", n)}, operations: operations{inserts: n}}
	changes.sinks = sinksOf(plain,
		form{name: "json", flags: formatFlags("json")},
		form{name: "flat", flags: envelope("debezium", false, "flatten", "add.fields=op,source.ts_ms")},
		form{name: "inserted-field", flags: envelope("debezium", false, "transforms=t", "transforms.t.type=InsertField$Value", "transforms.t.static.field=site", "transforms.t.static.value=north")},
		form{name: "unwrapped-masked", flags: envelope("debezium", false, "transforms=u,m", "transforms.u.type=ExtractNewRecordState",
			"transforms.u.delete.tombstone.handling.mode=rewrite", "transforms.m.type=MaskField$Value", "transforms.m.fields=note")},
		form{name: "filtered", flags: envelope("debezium", false, `row-filters={matcher = ["*.*"], where = 'total >= 0 && status != "void"'}`)},
		form{name: "ticdc", flags: formatFlags("ticdc", "debezium-disable-schema")},
		form{name: "ticdc-schemas", flags: formatFlags("ticdc")},
		form{name: "canal", flags: formatFlags("canal")},
		form{name: "cockroach", flags: formatFlags("cockroach", "updated", "diff")},
		form{name: "cockroach-enriched", flags: formatFlags("cockroach", "envelope=enriched", "enriched_properties=source")},
		form{name: "cloudevents", flags: envelope("cloudevents", false), connector: testserver.Properties{
			"value.converter": "io.debezium.converters.CloudEventsConverter", "value.converter.json.schemas.enable": "false",
		}},
		form{name: "debezium-avro", flags: formatFlags("debezium", "encoding=avro"), avro: true},
		form{name: "cloudevents-avro", flags: formatFlags("cloudevents", "encoding=avro"), avro: true},
		form{name: "ticdc-avro", flags: formatFlags("ticdc", "encoding=avro"), avro: true},
		form{name: "cockroach-avro", flags: formatFlags("cockroach", "encoding=avro"), avro: true})

	events := changes
	events.name, events.schema.captured = "outbox", "outbox"
	events.schema.statements = slices.Concat(changes.schema.statements, []string{`create table outbox (id char(36) primary key,
		aggregatetype varchar(255) not null, aggregateid varchar(255) not null, type varchar(255) not null, payload json)`})
	events.statements = []string{"set sql_log_bin = 0", changes.statements[0], "set sql_log_bin = 1"}
	for done := 0; done < n; done += 1000 {
		events.statements = append(events.statements, fmt.Sprintf(`insert into outbox select lpad(id, 36, '0'), 'order', id, 'Placed',
			json_object('id', id, 'email', email, 'note', note, 'total', total, 'lines', json_array(json_object('sku', status, 'quantity', quantity)))
			from orders where id > %d and id <= %d order by id`, done, done+1000))
	}
	events.sinks = sinksOf(plain, form{name: routedForm, flags: envelope("debezium", false, "outbox=outbox", "table.expand.json.payload=true"), connector: testserver.Properties{
		"transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter", "transforms.outbox.table.expand.json.payload": "true",
	}})
	return []workload{changes, events}
}

// routedForm is the outbox's, whose topic each engine must be told.
const routedForm = "routed"

// sinksOf lists the first form first for each sink, since the others are held against it.
func sinksOf(forms ...form) (sinks []sink) {
	for _, to := range []sink{fileSink, kafkaSink} {
		for _, f := range forms {
			if to.kafka || !f.avro {
				sinks = append(sinks, sink{name: f.name + "/" + to.name, kafka: to.kafka, form: &f})
			}
		}
	}
	return sinks
}
