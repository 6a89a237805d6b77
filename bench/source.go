package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const databaseName = "shop"

// source is a database server of its own that holds a schema.
type source struct {
	*testserver.Database
	table string // qualified, as topics and --tables have it
}

func startServer(kind testserver.Kind) (s source, err error) {
	switch kind {
	case testserver.Postgres:
		s.Database, err = testserver.StartPostgres("shared_buffers=1GB", "max_wal_size=16GB")
	case testserver.MySQL:
		s.Database, err = testserver.StartMySQL(append(testserver.MySQLWithGTIDs(), "--server-id="+testserver.NewServerID(),
			"--innodb-buffer-pool-size=1G", "--innodb-redo-log-capacity=1G")...)
	case testserver.MariaDB:
		s.Database, err = testserver.StartMariaDB("--innodb-buffer-pool-size=1G", "--innodb-log-file-size=1G", "--character-set-server=utf8mb4")
	}
	return s, err
}

func startSource(ctx context.Context, kind testserver.Kind, holding schema) (source, error) {
	s, err := startServer(kind)
	if err != nil {
		return s, err
	}
	s.table = s.qualify(holding.captured)
	if err = interruptibly(ctx, func() error { return s.create(holding) }); err != nil {
		return s, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s source) qualify(table string) string {
	return bySyntax(s.Kind, "public", databaseName) + "." + table
}

func (s source) create(holding schema) error {
	if err := s.Exec("", "create database "+databaseName); err != nil {
		return err
	}
	if err := s.Exec(databaseName, holding.statements...); err != nil || s.Kind != testserver.Postgres {
		return err
	}
	tables := "table " + holding.captured
	if holding.captured == everyTable {
		tables = "all tables"
	}
	// The publication is for Debezium, which looks for this name, and for the reader that measures the server's limit.
	// The catalog's statistics would otherwise be those of an empty database.
	return s.Exec(databaseName, "create publication dbz_publication for "+tables, "analyze pg_class, pg_attribute, pg_index, pg_type, pg_constraint")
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
