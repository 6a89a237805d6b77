package main

import "fmt"

// workload is a backlog of changes to the table of orders.
type workload struct {
	name string
	sql  string
	operations
	sinks []sink
}

// operations counts changes by kind.
type operations struct{ inserts, updates, deletes int }

func (o operations) total() int { return o.inserts + o.updates + o.deletes }

// sink is where a case delivers, and in which shape.
type sink struct {
	name           string
	kafka, schemas bool
}

const (
	bulk           = "bulk"
	oneTransaction = "one-transaction"
)

var fileSink = sink{name: "file"}

func workloads(n int) []workload {
	every := []sink{fileSink, {name: "kafka", kafka: true}, {name: "kafka-schemas", kafka: true, schemas: true}}
	return []workload{
		{bulk, fmt.Sprintf("call fill(%d, 1000)", n), operations{inserts: n}, every},
		{"oltp", fmt.Sprintf("call churn(%d)", n/4), operations{n / 2, n / 4, n / 4}, every},
		{oneTransaction, fmt.Sprintf("call fill(%d, %[1]d)", 10*n), operations{inserts: 10 * n}, []sink{fileSink}},
	}
}
