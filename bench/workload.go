package main

import (
	"embed"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// workload is a backlog of changes, and the tables that they need.
type workload struct {
	name       string
	schema     schema
	statements []string
	operations
	sinks []sink
	// tuning overrides the properties of the tuned Debezium.
	tuning testserver.Properties
}

// schema is what a server holds before any engine starts.
type schema struct {
	statements []string
	// captured is a table's name, or everyTable. Only one table can go to Kafka.
	captured string
}

const everyTable = "*"

// operations counts changes by kind.
type operations struct{ inserts, updates, deletes, reads int }

func (o operations) total() int { return o.inserts + o.updates + o.deletes + o.reads }

// sink is where a case delivers, and in which shape.
type sink struct {
	name           string
	kafka, schemas bool
	// form is nil for Debezium's envelope, but where it is the yardstick of other formats.
	form *form
}

// raced reports whether Debezium runs the case too.
func (s sink) raced() bool { return s.form == nil || s.form.connector != nil }

const (
	bulk           = "bulk"
	oneTransaction = "one-transaction"
)

var fileSink, kafkaSink = sink{name: "file"}, sink{name: "kafka", kafka: true}

//go:embed orders.*.sql
var scripts embed.FS

const ordersTable = "orders"

func orders(kind testserver.Kind) schema {
	script, _ := scripts.ReadFile(bySyntax(kind, "orders.postgres.sql", "orders.mysql.sql")) // Both are embedded.
	return schema{[]string{string(script)}, ordersTable}
}

// bySyntax picks one of two ways to say the same. MariaDB's is MySQL's.
func bySyntax[T any](kind testserver.Kind, postgres, mysql T) T {
	if kind == testserver.Postgres {
		return postgres
	}
	return mysql
}

// everyday reports whether the changes are to the table of orders, whose every value is checked.
func (w workload) everyday() bool { return w.schema.captured == ordersTable }

func workloads(kind testserver.Kind, n int) []workload {
	onOrders := func(name, call string, done operations, sinks ...sink) workload {
		return workload{name: name, schema: orders(kind), statements: []string{call}, operations: done, sinks: sinks}
	}
	sinks := []sink{fileSink}
	if kind != testserver.MariaDB {
		sinks = append(sinks, kafkaSink, sink{name: "kafka-schemas", kafka: true, schemas: true})
	}
	all := []workload{
		onOrders(bulk, fmt.Sprintf("call fill(%d, 1000)", n), operations{inserts: n}, sinks...),
		onOrders("oltp", fmt.Sprintf("call churn(%d)", n/4), operations{inserts: n / 2, updates: n / 4, deletes: n / 4}, sinks...),
	}
	if kind == testserver.MariaDB {
		return all // Past its log, it shares MySQL's code.
	}
	return append(all,
		onOrders(oneTransaction, fmt.Sprintf("call fill(%d, %[1]d)", 10*n), operations{inserts: 10 * n}, fileSink),
		wideRows(kind, n/20), jsonRows(kind, n/10), megabyteRows(kind, n/1000), manyTables(kind, tableCount(n)))
}
