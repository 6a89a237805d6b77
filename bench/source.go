package main

import (
	"embed"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

//go:embed orders.*.sql
var schemas embed.FS

const databaseName = "shop"

// source is a database server of its own that holds the table of orders.
type source struct {
	*testserver.Database
	table string // qualified, as topics and --tables have it
}

func startSource(kind testserver.Kind) (s source, err error) {
	schema, err := schemas.ReadFile("orders." + string(kind) + ".sql")
	if err != nil {
		return s, err
	}
	if kind == testserver.Postgres {
		s.table = "public.orders"
		s.Database, err = testserver.StartPostgres("shared_buffers=1GB", "max_wal_size=16GB")
	} else {
		s.table = databaseName + ".orders"
		s.Database, err = testserver.StartMySQL(append(testserver.MySQLWithGTIDs(),
			"--innodb-buffer-pool-size=1G", "--innodb-redo-log-capacity=1G")...)
	}
	if err != nil {
		return s, err
	}
	if err = s.Exec("", "create database "+databaseName); err == nil {
		err = s.Exec(databaseName, string(schema))
	}
	if err != nil {
		return s, errors.Join(err, s.Close())
	}
	return s, nil
}

// createSlot makes a PostgreSQL slot at the end of the log.
func (s source) createSlot(name string) error {
	return s.Exec(databaseName, fmt.Sprintf("select pg_create_logical_replication_slot('%s', 'pgoutput')", name))
}

// digest sums the table's rows, whose ids are at most lastID.
func (s source) digest(lastID int) (sum digest, err error) {
	const chunk = 50_000
	for after := 0; after < lastID; after += chunk {
		rows, err := s.Query(databaseName, fmt.Sprintf("select * from expected where id > %d and id <= %d", after, after+chunk))
		if err != nil {
			return 0, err
		}
		for _, row := range rows {
			sum += digestRow(row)
		}
	}
	return sum, nil
}
