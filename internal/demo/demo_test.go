package demo

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != Verb {
		m.Run()
	} else if err := Serve(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestShopChangesOneRowAStepAndLeavesNothing(t *testing.T) {
	ctx := t.Context()
	database, err := Start(ctx, os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	conn, err := pgconn.Connect(ctx, database.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	run := func(sql string) *pgconn.Result {
		t.Helper()
		result := conn.ExecParams(ctx, sql, nil, nil, nil, nil).Read()
		if result.Err != nil {
			t.Fatalf("%s: %v", sql, result.Err)
		}
		return result
	}

	run("select pg_create_logical_replication_slot('probe', 'pgoutput', true)")
	for step := range 3 * len(round) {
		if tag := run(round[step%len(round)]).CommandTag; tag.RowsAffected() != 1 {
			t.Errorf("step %d: %s", step, tag)
		}
	}

	data := string(run("show data_directory").Rows[0][0])
	if err := database.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(data); !os.IsNotExist(err) {
		t.Errorf("after Close, %s: %v", data, err)
	}
	if conn.Ping(ctx) == nil {
		t.Error("the server still answers after Close")
	}
}
