package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const manyTablesName = "many-tables"

// manyTables goes twice through so many tables, and inserts ten rows into each. Every fifth
// transaction follows an ALTER of its table.
func manyTables(kind testserver.Kind, tables int) workload {
	const passes, rows = 2, 10
	alterations := []string{
		"add column coupon varchar(20) default 'none'",
		"drop column note",
		"rename column discount to rebate",
		bySyntax(kind, "alter column email type varchar(120)", "modify column email varchar(120)"),
		"alter column gift set default true",
	}
	w := workload{
		name: manyTablesName, schema: schema{captured: everyTable},
		operations: operations{inserts: passes * tables * rows}, sinks: []sink{fileSink},
	}
	if kind != testserver.Postgres {
		// A file for each table makes them several times slower to create, and no difference to the log.
		w.schema.statements = []string{"set global innodb_file_per_table = off"}
	}
	for t := range tables {
		w.schema.statements = append(w.schema.statements, fmt.Sprintf(`create table t%d (id bigint primary key, customer_id int not null,
			total decimal(12,2) not null, discount double precision, gift boolean, email varchar(80), note varchar(200), ship_by date)`, t))
	}
	for pass := range passes {
		var values []string
		for id := pass * rows; id < (pass+1)*rows; id++ {
			values = append(values, fmt.Sprintf("(%[1]d, %[1]d * 6151, %[1]d.25, 'buyer%[1]d@example.com', '2025-03-01')", id))
		}
		for t := range tables {
			if t%5 == pass {
				w.statements = append(w.statements, fmt.Sprintf("alter table t%d %s", t, alterations[t/5%len(alterations)]))
			}
			w.statements = append(w.statements,
				fmt.Sprintf("insert into t%d (id, customer_id, total, email, ship_by) values %s", t, strings.Join(values, ", ")))
		}
	}
	return w
}

// startUp is the cost of a feed's first run and of its second, each with nothing to deliver.
type startUp struct {
	name           string
	tables         int
	first, restart cost
}

// startUpCase names the case that shares a workload's tables, and reports whether there is one to run.
func (b *bench) startUpCase(kind testserver.Kind, w workload) (name string, selected bool) {
	name = caseName(kind, w.name, "start-up")
	return name, w.name == manyTablesName && b.runs(tailrace) && b.selection.MatchString(name)
}

func (b *bench) timeStartUp(ctx context.Context, name string, from source) (err error) {
	log.Printf("%s: timing", name)
	out, err := b.newOutput(ctx, fileSink, from, identifier(name))
	if err != nil {
		return err
	}
	f, result := b.newFeed(identifier(name), from, out.url(), envelope("debezium", false)...), startUp{name: name, tables: tableCount(b.changes)}
	for _, spent := range []*cost{&result.first, &result.restart} {
		settle()
		if *spent, err = f.catchUp(ctx); err != nil {
			return err
		}
	}
	b.report.startUps = append(b.report.startUps, result)
	return f.drop(ctx)
}

func tableCount(changes int) int { return changes / 100 }
