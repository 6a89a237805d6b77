package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestPostgresCopyWaitsForACommitThatIsLoggedAndNotYetVisible(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t, "synchronous_standby_names=absent", "synchronous_commit=local")
	db.exec("alter table t add v int", "insert into t values (1, 0)")
	same, earlier, writer := fileFeed(db), fileFeed(db).catchUp(), db.connect()
	run := same.start().awaitStreaming()
	committed := make(chan error)
	go func() { committed <- writer.Exec("set synchronous_commit = on", "update t set v = 1") }()
	same.awaitRecords(1)
	earlier.catchUp().expect(`u {"id":1}`)
	for _, f := range []*feed{same, earlier} {
		f.do("recopy", "t").exits(0)
	}
	for _, run := range []*process{run, earlier.start()} {
		run.awaitLog("waiting for a synchronous standby", 1)
	}
	db.exec("select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep'")
	must(t, <-committed)
	for _, f := range []*feed{same, earlier} {
		f.awaitRecords(3)
		pgExpectRows(f, "t", "select * from t")
	}
}

// pgExpectCopyAwaitsWriter publishes the table t while a transaction that has written to it is open.
func pgExpectCopyAwaitsWriter(f *feed, run *process, primary *database) {
	writer := primary.connect()
	must(f.t, writer.Exec("begin", "insert into t values (-1)"))
	primary.exec("alter publication p add table t")
	run.awaitLog("copy is waiting", 1).kill()
	run = f.start().awaitLog("copy is waiting", 1)
	must(f.t, writer.Exec("commit"))
	run.awaitLog("the copy is whole", 1)
	f.awaitRecords(1)
	run.kill()
	pgExpectRows(f.catchUp(), "t", "select * from t")
}

func TestPostgresCopyWaitsForAWriterFromBeforeItsTableWasPublished(t *testing.T) {
	db := pgDatabase(t, pgTable, "create publication p")
	f := fileFeed(db, "--with", "publication.name=p")
	pgExpectCopyAwaitsWriter(f, f.start().awaitStreaming(), db)
}

// pgUnpaged holds tables whose keys cannot page them, each with what its rows have for an id.
var pgUnpaged = map[string][2]string{
	"missing": {"id int", "i / 2"}, "nullable": {"id int unique", "i"}, "deferred": {"id int primary key deferrable", "i"},
}

// pgCopyUnderWrites copies those and a table with a key from a server, while its primary changes them.
func pgCopyUnderWrites(primary *database, start func() (*feed, *process), catchUp func()) {
	t, tables := primary.t, []string{"keyed"}
	primary.exec("create table keyed (id int primary key, v int)", primary.insertRange("keyed", 1, 600, "0"))
	for name, table := range pgUnpaged {
		tables = append(tables, name)
		primary.exec(fmt.Sprintf("create table %s (%s, v int); alter table %[1]s replica identity full; insert into %[1]s select %[3]s, 0 from generate_series(1, 600) i",
			name, table[0], table[1]))
	}
	slices.Sort(tables)
	primary.exec("create publication everything for table " + strings.Join(tables, ", "))
	catchUp()
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	conn := primary.connect()
	writing.Go(func() {
		for i, random := 1000, rand.New(rand.NewPCG(1, 2)); ctx.Err() == nil; i++ {
			if err := conn.Exec(fmt.Sprintf("update %s set v = v + 1 where id = %d; delete from %[1]s where id = %[3]d; insert into %[1]s values (%[4]d, 0); select pg_sleep(0.003)",
				tables[i%len(tables)], random.IntN(600), random.IntN(6000), i)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	f, run := start()
	run.awaitLog("the copy is whole", 1)
	stop()
	writing.Wait()
	run.kill()
	catchUp()
	f.catchUp()
	for _, table := range tables {
		pgExpectRows(f, table, "select * from "+table)
	}
}

var pgUnderWrites = []string{"--with", "publication.name=everything", "--with", "snapshot.rows.per.second=2000"}

func TestPostgresCopiesTablesThatCannotBePagedWhileTheyChange(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres14(t))
	pgCopyUnderWrites(db, func() (*feed, *process) {
		f := copyingFeed(db, pgUnderWrites...)
		return f, f.start()
	}, func() {})
}

func TestPostgresCopiesFromAStandby(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, own(testserver.StartPostgresVersion("16"))(t))
	db.exec(pgTable, "create publication p")
	standby := pgStandby(db)
	pgCopyUnderWrites(db, func() (*feed, *process) {
		f := copyingFeed(standby, pgUnderWrites...)
		return f, pgStartOnStandby(f, db)
	}, func() { must(t, standby.server.CatchUp()) })
	f := fileFeed(standby, "--with", "publication.name=p")
	pgExpectCopyAwaitsWriter(f, pgStartOnStandby(f, db), db)
}

// Reading fresh pages writes log that nothing flushes until the background writer's next turn, which is far off here.
func TestPostgresCopiesManyTablesFromAnIdleServerWithFewStatementsAndTransactionIDs(t *testing.T) {
	const tables = 300
	t.Parallel()
	db := pgOwnServer(t, "wal_log_hints=on", "bgwriter_delay=10s", "log_statement=all")
	db.exec(fmt.Sprintf(`do $$ begin for i in 1..%d loop
		execute format('create table t%%s (id int primary key); insert into t%%1$s values (1)', i); end loop; end $$`, tables), "checkpoint")
	nextXID := func() int {
		n, err := strconv.Atoi(db.value("select pg_snapshot_xmax(pg_current_snapshot())"))
		must(t, err)
		return n
	}
	statements := func() int { return strings.Count(db.server.Log(), "LOG: ") }
	xids, before := nextXID(), statements()
	if rows := len(copyingFeed(db).catchUp().records()); rows != tables {
		t.Errorf("got %d rows", rows)
	}
	if xids, sent := nextXID()-xids, statements()-before; xids > tables/5 || sent < tables || sent > 4*tables {
		t.Errorf("%d tables took %d transaction ids and %d statements", tables, xids, sent)
	}
}
