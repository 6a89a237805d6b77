package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const copyTenfold = "copy-tenfold"

// copies are workloads that are done before either engine starts, which then copies what they left.
func copies(kind testserver.Kind, n int) []workload {
	filled := func(name string, rows int, sinks ...sink) workload {
		return workload{
			name: name, schema: orders(kind), statements: []string{fmt.Sprintf("call fill(%d, 1000)", rows)},
			operations: operations{reads: rows}, sinks: sinks,
		}
	}
	if kind == testserver.MariaDB {
		return []workload{filled("copy", n, fileSink)}
	}
	like := bySyntax(kind, "(like orders including all)", "like orders")
	rekeyed := func(name, alteration, moreValues string) workload {
		w := filled(name, n, fileSink)
		w.schema.captured = "rekeyed"
		w.schema.statements = append(w.schema.statements, "create table rekeyed "+like,
			"alter table rekeyed "+bySyntax(kind, "drop constraint rekeyed_pkey, ", "drop primary key, ")+alteration)
		w.statements = append(w.statements, "insert into rekeyed select orders.*"+moreValues+" from orders")
		return w
	}
	const smallTables = 1000
	small := filled("copy-small-tables", n/10, fileSink)
	small.schema.captured = everyTable
	for t := range smallTables {
		small.schema.statements = append(small.schema.statements, fmt.Sprintf("create table t%d %s", t, like))
		small.statements = append(small.statements,
			fmt.Sprintf("insert into t%d select * from orders where id > %d and id <= %d", t, t*small.reads/smallTables, (t+1)*small.reads/smallTables))
	}
	small.statements = append(small.statements, "truncate orders", "drop table if exists thousand")
	return []workload{
		filled("copy", n, fileSink, kafkaSink), filled(copyTenfold, 10*n, fileSink),
		rekeyed("copy-uuid", "add ref "+bySyntax(kind, "uuid", "char(36)")+" primary key", ", "+bySyntax(kind, "gen_random_uuid()", "md5(id)")),
		rekeyed("copy-composite", "add primary key (status, customer_id, id)", ""), small,
	}
}

// raceToCopy fills the tables, and has both engines copy them to each sink.
func (b *bench) raceToCopy(ctx context.Context, from source, w workload, sinks []sink) error {
	log.Printf("%s: writing %d rows", caseName(from.Kind, w.name), w.total())
	pending := &backlog{source: from, workload: w, feeds: map[sink]primedFeed{}}
	var limit time.Duration
	err := interruptibly(ctx, func() (err error) {
		// The first reader would otherwise mark every row as committed, for the rest.
		err = from.Exec(databaseName, slices.Concat(w.statements, bySyntax(from.Kind, []string{"vacuum analyze", "checkpoint"}, nil))...)
		if err == nil && w.everyday() {
			pending.table, err = from.digest(w.reads)
		}
		if settle(); err == nil && from.table != from.qualify(everyTable) {
			limit, err = discardTable(ctx, from, w.reads)
		}
		return err
	})
	if err != nil {
		return err
	}
	if b.runs(debezium) && w.name != copyTenfold {
		pending.bookmark = &bookmark{name: identifier(string(debezium), caseName(from.Kind, w.name))}
	}
	for _, to := range sinks {
		if err := b.addFeed(ctx, pending, to, "--start", "snapshot"); err != nil {
			return err
		}
	}
	return b.raceEach(ctx, pending, sinks, limit)
}

// parallelCopy has Debezium read with a thread a core, in chunks.
var parallelCopy = testserver.Properties{"snapshot.mode": "initial", "snapshot.max.threads": strconv.Itoa(runtime.NumCPU())}

// discardTable times one plain COPY or SELECT of the table, to a reader that throws the rows away.
func discardTable(ctx context.Context, from source, rows int) (time.Duration, error) {
	if from.Kind == testserver.Postgres {
		conn, err := pgconn.Connect(ctx, from.URL(databaseName)+"?sslmode=disable")
		if err != nil {
			return 0, err
		}
		defer conn.Close(ctx)
		began := time.Now()
		_, err = conn.CopyTo(ctx, io.Discard, "copy "+from.table+" to stdout")
		return time.Since(began), err
	}
	conn, err := client.Connect(from.Addr(), from.User, "", "", func(c *client.Conn) error {
		c.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES) // so that a query is only its text
		return nil
	})
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	// The few packets that describe the columns are taken for rows.
	return discardAnswer(conn, append([]byte{4: mysql.COM_QUERY}, "select * from "+from.table...), func(byte) bool { rows--; return rows == 0 })
}
