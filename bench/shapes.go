package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// column is an SQL type, and an expression for its value in the row numbered i.
type column struct{ sqlType, value string }

// shape is a table of an id and some columns.
type shape struct {
	name    string
	needs   []string // statements that make its types
	columns []column
	// perTransaction is also how many distinct rows there are: copying them is far quicker than computing more.
	perTransaction int
}

// inserts returns the workload that fills the table with so many rows.
func (s shape) inserts(kind testserver.Kind, rows int) workload {
	var definitions, names, values strings.Builder
	for i, c := range s.columns {
		fmt.Fprintf(&definitions, ", c%d %s", i, c.sqlType)
		fmt.Fprintf(&names, ", c%d", i)
		fmt.Fprintf(&values, ", %s", c.value)
	}
	w := workload{name: s.name, operations: operations{inserts: rows}, sinks: []sink{fileSink}}
	w.schema = schema{captured: "shaped", statements: append(s.needs,
		fmt.Sprintf("create table shaped (id bigint primary key%s)", &definitions),
		fmt.Sprintf("create table samples (id bigint primary key%s)", &definitions),
		fmt.Sprintf("insert into samples select i%s from %s", &values, series(kind, s.perTransaction)))}
	for done := 0; done < rows; done += s.perTransaction {
		w.statements = append(w.statements,
			fmt.Sprintf("insert into shaped select id + %d%s from samples where id <= %d", done, &names, rows-done))
	}
	return w
}

// series is a table whose column i counts from 1 to n, which is at most 1,000.
func series(kind testserver.Kind, n int) string {
	return fmt.Sprintf(bySyntax(kind, "generate_series(1, %d) i",
		"(with recursive s (i) as (select 1 union all select i + 1 from s where i < %d) select i from s) s"), n)
}

// wideRows has 200 columns, which go through every type in turn.
func wideRows(kind testserver.Kind, rows int) workload {
	s := shape{name: "wide", needs: bySyntax(kind, postgresTypeDefinitions, nil), perTransaction: 500}
	types := bySyntax(kind, postgresTypes, mysqlTypes)
	for i := range 199 {
		s.columns = append(s.columns, types[i%len(types)])
	}
	return s.inserts(kind, rows)
}

// jsonRows has a nested document of about 4 KB in the server's binary JSON type.
func jsonRows(kind testserver.Kind, rows int) workload {
	var items []string
	for i := range 20 {
		items = append(items, fmt.Sprintf(`{"sku": "SKU-#-%[1]d", "title": "Crêpe pan \"no. %[1]d\", cast iron", "quantity": %[1]d, "price": #.25,
			"gift": false, "coupon": null, "tags": ["kitchen", "sale"], "size": {"width": 28, "height": 3.5}}`, i))
	}
	document := `{"order": #, "buyer": {"email": "buyer#@example.com", "visits": [1, #, #000000]}, "items": [` + strings.Join(items, ", ") + `]}`
	sqlType := bySyntax(kind, "jsonb", "json")
	literal := bySyntax(kind, document, strings.ReplaceAll(document, `\`, `\\`))
	value := fmt.Sprintf("cast(replace('%s', '#', concat(i)) as %s)", literal, sqlType)
	return shape{name: "json", columns: []column{{sqlType, value}}, perTransaction: 500}.inserts(kind, rows)
}

// megabyteRows has half a megabyte of text, with characters to escape on every line, and half a megabyte of bytes.
func megabyteRows(kind testserver.Kind, rows int) workload {
	const half = 1 << 19
	const line = `concat('Ring "twice" at the crêperie, #', md5(concat(i)), '` + "\n')" // 65 bytes
	w := shape{name: "megabyte", perTransaction: 10, columns: []column{
		{bySyntax(kind, "text", "longtext"), fmt.Sprintf("repeat(%s, %d)", line, half/65)},
		{bySyntax(kind, "bytea", "longblob"), fmt.Sprintf(bySyntax(kind, "decode(%s, 'hex')", "unhex(%s)"), "repeat(md5(concat(i)), "+strconv.Itoa(half/16)+")")},
	}}.inserts(kind, rows)
	w.tuning = testserver.Properties{"max.batch.size": "16", "max.queue.size": "64"} // Its usual queue would not fit its heap.
	return w
}
