package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// pgDescribe inserts row 0, so that a cut cannot come while the feed is still looking the table up.
func pgDescribe(f *feed) {
	f.db.exec("insert into t values (0)")
	f.awaitRecords(1)
}

// pgKillInside commits a transaction of 10,000 rows, and kills the feed when it has delivered only a part.
func pgKillInside(f *feed, transaction string) {
	const rows = 10_000
	f.t.Helper()
	proxy := f.interposeProxy()
	run := f.start().awaitStreaming()
	pgDescribe(f)
	silent := own(testserver.StartProxy(f.db.server.Addr()))(f.t)
	silent.Freeze()
	proxy.Retarget(silent.Addr())
	proxy.CutOneAfter(40 * rows)
	f.db.exec(transaction)
	run.awaitLog("msg=reconnecting", 1).kill()
	if got := len(f.records()); got <= 1 || got >= rows {
		f.t.Fatalf("the kill came after %d of %d rows", got, rows)
	}
	f.from = f.db.url()
}

func TestPostgresRowsThatShareAnLSNKeepTheirIDsAcrossARestart(t *testing.T) {
	const rows = 10_000
	db := pgDatabase(t, pgTable, "create table u (id int primary key)")
	steady, killed := fileFeed(db).catchUp(), fileFeed(db)
	pgKillInside(killed, fmt.Sprintf("copy t from program 'seq %d'", rows))
	db.exec("truncate t, u")

	names := func(f *feed, field func(envelope) string) (values []string) {
		for _, r := range f.records() {
			values = append(values, field(r.envelope(t)))
		}
		return values
	}
	distinct := func(values []string) int { return len(slices.Compact(slices.Sorted(slices.Values(values)))) }
	for _, f := range []*feed{steady, killed} {
		f.catchUp().expect(append(inserted(0, rows), "t null", "t null")...)
	}
	if lsns := distinct(names(steady, func(e envelope) string { return string(e.Source["lsn"]) })); lsns > rows/10 {
		t.Fatalf("COPY used %d LSNs, so its rows hardly share any", lsns)
	}
	for name, field := range map[string]func(envelope) string{
		"id": func(e envelope) string { return e.ID }, "sequence": func(e envelope) string { return string(e.Source["sequence"]) },
	} {
		if got := names(killed, field); distinct(got) != rows+3 || !slices.Equal(got, names(steady, field)) {
			t.Errorf("%s has %d values in %d events, or differs after the restart", name, distinct(got), len(got))
		}
	}
}

// A transaction's first change has the LSN at which the commit before it ended, and so the checkpoint's own.
func TestPostgresResumesBetweenAdjacentTransactions(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t)
	f := fileFeed(db).catchUp()
	for id := 1; id <= 6; id += 2 {
		db.exec(db.insertRange("t", id, id), db.insertRange("t", id+1, id+1))
		f.catchUp().expect(inserted(1, id+1)...)
	}
}

func TestPostgresDeliversAnEarlyChangeThatCommitsLate(t *testing.T) {
	db := pgDatabase(t, pgTable)
	f, slow := fileFeed(db).catchUp(), db.connect()
	must(t, slow.Exec("begin", "insert into t values (1)"))
	db.exec("insert into t values (2)")
	f.catchUp().expect(`c {"id":2}`)
	must(t, slow.Exec("savepoint s", "insert into t values (9)", "rollback to s", "insert into t values (3)", "commit"))
	f.catchUp().expect(`c {"id":2}`, `c {"id":1}`, `c {"id":3}`)
}

func TestPostgresReportsAGapInsteadOfJumpingIt(t *testing.T) {
	const dropSlot = "select pg_drop_replication_slot('%[1]s')"
	for name, c := range map[string]struct {
		harm    []string
		message string
	}{
		"slot missing":     {[]string{dropSlot}, "is gone"},
		"slot recreated":   {[]string{dropSlot, "select pg_create_logical_replication_slot('%s', 'pgoutput')"}, "past the checkpoint"},
		"slot advanced":    {[]string{"select pg_replication_slot_advance('%s', pg_current_wal_lsn())"}, "past the checkpoint"},
		"publication gone": {[]string{"drop publication %s"}, "pg_drop_replication_slot"},
	} {
		t.Run(name, func(t *testing.T) {
			db := pgDatabase(t, pgTable)
			f := fileFeed(db).catchUp()
			db.exec("insert into t values (1)")
			pgAwaitSlotFree(f)
			for _, statement := range c.harm {
				db.exec(fmt.Sprintf(statement, f.name))
			}
			db.exec("insert into t values (2)")
			f.attempt().exits(1, c.message, "gap", "tailrace drop")
			f.attempt().exits(1, "gap")
			f.expect()
		})
	}
}

func TestPostgresReportsAPublicationThatIsDroppedUnderIt(t *testing.T) {
	db := pgDatabase(t, pgTable, "create publication p for table t")
	db.exec("alter database " + db.name + " set client_min_messages = error")
	kept, administered := fileFeed(db), fileFeed(db, "--with", "publication.name=p").catchUp()
	run := kept.start().awaitStreaming()
	db.exec("drop publication p, "+kept.name, "insert into t values (1)", "create publication p for table t")
	run.exits(1, "publication", "gap")
	administered.attempt().exits(1, "publication", "gap")
}

func TestPostgresReportsLogThatTheServerHasDiscarded(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t, "max_slot_wal_keep_size=1MB")
	f := fileFeed(db).catchUp()
	for id := range 3 {
		db.exec(db.insertRange("t", id, id), "select pg_switch_wal()", "checkpoint")
	}
	f.attempt().exits(1, "invalidated", "gap", "max_slot_wal_keep_size")
	f.drop().exits(0)
	pgExpectObjects(db, "")
}

func TestPostgresSlotAdvancesWhileItsTablesAreIdle(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table ignored (id int)")
	other := newDatabase(t, db.server)
	other.exec("create table ignored (id int)")
	f := fileFeed(db, "--tables", "public.t")
	run := f.start().awaitStreaming()
	for _, busy := range []*database{db, other} {
		busy.exec(busy.insertRange("ignored", 1, 1000))
		end := db.value("select pg_current_wal_lsn()")
		eventually(t, "the slot to let go of the log up to "+end, func() bool {
			db.exec("select pg_log_standby_snapshot()") // the server does so every 15 seconds
			return db.value("select restart_lsn >= '"+end+"' from pg_replication_slots where slot_name = '"+f.name+"'") == "t"
		})
	}
	// A checkpoint behind the slot would be reported as a gap.
	run.kill()
	db.exec("insert into t values (1)")
	f.catchUp().expect(inserted(1, 1)...)
}

func TestPostgresReconnectsWhenTheNetworkGoesSilent(t *testing.T) {
	db := pgDatabase(t, pgTable)
	f := fileFeed(db, "--with", "timeout=2s")
	proxy := f.interposeProxy()
	run := f.start().awaitStreaming()
	proxy.Freeze()
	db.exec("insert into t values (1)")
	run.awaitLog("msg=reconnecting", 1)
	proxy.Thaw()
	db.exec("insert into t values (2)")
	f.awaitRecords(2)
	run.signal(os.Interrupt)
	run.exits(0)
	f.expect(inserted(1, 2)...)
}

func TestPostgresGoesOnAfterACutInsideATransaction(t *testing.T) {
	db := pgDatabase(t, pgTable)
	f := fileFeed(db)
	proxy := f.interposeProxy()
	run := f.start().awaitStreaming()
	pgDescribe(f)
	proxy.CutAfter(400_000)
	db.exec(db.insertRange("t", 1, 10_000))
	run.awaitLog("msg=streaming", 2)
	f.awaitRecords(10_001)
	f.expect(inserted(0, 10_000)...)
}

func TestPostgresGoesOnAfterTheServerRestartsOrCrashes(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t)
	f := fileFeed(db)
	run := f.start().awaitStreaming()
	db.exec(db.insertRange("t", 1, 100))
	must(t, db.server.Stop())
	must(t, db.server.Start())
	db.exec(db.insertRange("t", 101, 200))
	f.awaitRecords(200)
	db.server.Kill()
	must(t, db.server.Start())
	db.exec(db.insertRange("t", 201, 300))
	run.awaitLog("msg=streaming", 3)
	f.awaitRecords(300)
	f.expect(inserted(1, 300)...)
}

func TestPostgresCatchesUpWhereverTheLogEnds(t *testing.T) {
	t.Parallel()
	// Without its background writer the server logs nothing by itself that could end a wait.
	db := pgOwnServer(t, "bgwriter_delay=10s", "wal_writer_delay=500ms", "synchronous_commit=off")
	f, open := fileFeed(db).catchUp(), db.connect()
	for i, ending := range []func(){
		func() {},
		func() { db.exec("select pg_switch_wal()") },
		func() { pgFillPage(db) },
		func() {
			must(t, open.Exec("begin", "insert into t values (0)", "select pg_logical_emit_message(true, 'pad', repeat('x', 20000))"))
		},
	} {
		db.exec(db.insertRange("t", i+1, i+1))
		ending()
		f.catchUp().expect(inserted(1, i+1)...)
	}
}

// pgFillPage writes messages until one ends exactly where a page of the log does. They are another database's.
func pgFillPage(db *database) {
	must(db.t, db.server.Exec("", `do $$ begin
		while (pg_logical_emit_message(false, '', repeat('x', (random() * 40)::int)) - '0/0') % 8192 <> 0 loop end loop;
	end $$`))
}
