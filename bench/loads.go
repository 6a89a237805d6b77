package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// load is a workload of the sweep. A public benchmark has programs to run, in the place of statements.
type load struct {
	workload
	prepare, generate program
}

type program func(source) (argv []string, err error)

func (p program) run(ctx context.Context, on source) error {
	if p == nil {
		return nil
	}
	argv, err := p(on)
	if err == nil {
		_, err = measure(ctx, argv)
	}
	return err
}

const sysbenchName, narrowName, hugeName = "sysbench", "narrow", "huge"

// loads grow in proportion to n.
func loads(kind testserver.Kind, n int) []load {
	narrow := shape{name: narrowName, columns: []column{{"int", "i * 7"}}, perTransaction: 1000}
	huge := megabyteRows(kind, max(1, n/5000))
	huge.name = hugeName
	all := []load{sysbench(n / 20)}
	if kind == testserver.Postgres {
		all = append(all, pgbench(n/20))
	}
	for _, w := range []workload{narrow.inserts(kind, n), wideRows(kind, n/50), huge, manyTables(kind, max(1, n/500)), singleRows(kind, n/5)} {
		all = append(all, load{workload: w})
	}
	return all
}

// sysbench has one client, since a second would repeat the transactions that deadlock.
func sysbench(transactions int) load {
	step := func(name string) program {
		return func(on source) ([]string, error) {
			driver := bySyntax(on.Kind, "pgsql", "mysql")
			flag := func(name string, value any) string { return fmt.Sprintf("--%s-%s=%v", driver, name, value) }
			return []string{
				"sysbench", "oltp_write_only", "--db-driver=" + driver, flag("host", "127.0.0.1"), flag("port", on.Port), flag("user", on.User), flag("db", databaseName),
				"--tables=4", "--table-size=10000", "--rand-seed=1", "--time=0", fmt.Sprint("--events=", transactions), name,
			}, nil
		}
	}
	done := operations{inserts: transactions, updates: 2 * transactions, deletes: transactions}
	return load{workload{name: sysbenchName, schema: schema{captured: everyTable}, operations: done}, step("prepare"), step("run")}
}

func pgbench(transactions int) load {
	step := func(arguments ...string) program {
		return func(on source) ([]string, error) {
			cmd, err := on.Client("pgbench", append(arguments, databaseName)...)
			if err != nil {
				return nil, err
			}
			return cmd.Args, nil
		}
	}
	w := workload{name: "pgbench", operations: operations{inserts: transactions, updates: 3 * transactions}}
	w.schema = schema{[]string{"alter table pgbench_history replica identity full"}, everyTable} // It has no key.
	return load{w, step("--initialize"), step("--no-vacuum", "--protocol=prepared", "--random-seed=1", "--transactions", strconv.Itoa(transactions))}
}

// singleRows commits each insert by itself.
func singleRows(kind testserver.Kind, rows int) workload {
	const insert = "insert into visits values (i, i * 6151 % 999983, concat('/products/', md5(concat(i))), now())"
	procedure := bySyntax(kind,
		"create procedure visit(n bigint) language plpgsql as $$ begin for j in 1..n loop declare i bigint = j; begin "+insert+"; end; commit; end loop; end $$",
		"create procedure visit(n bigint) begin declare i bigint default 1; while i <= n do "+insert+"; set i = i + 1; end while; end")
	return workload{
		name: "single-row", statements: []string{fmt.Sprintf("call visit(%d)", rows)}, operations: operations{inserts: rows},
		schema: schema{[]string{"create table visits (id bigint primary key, visitor int, page varchar(200), seen timestamp)", procedure}, "visits"},
	}
}
