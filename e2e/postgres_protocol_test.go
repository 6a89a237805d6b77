package e2e

import (
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"
)

// pgFeedWithUnreadOutput starts a feed whose standard output fills up, and waits until the server has to hold back a transaction.
func pgFeedWithUnreadOutput(db *database) *process {
	db.t.Helper()
	unread, out, err := os.Pipe()
	must(db.t, err)
	db.t.Cleanup(func() { _, _ = unread.Close(), out.Close() })
	command := exec.Command(binary, "run", "--from", db.url(), "--start", "now")
	command.Stdout = out
	run := startProcess(db.t, command).awaitStreaming()
	db.exec("insert into wide select i, repeat('x', 1 << 20) from generate_series(1, 48) i")
	eventually(db.t, "the server to wait for the feed", func() bool {
		return db.value("select 1 from pg_stat_activity where datname = current_database() and wait_event = 'WalSenderWriteData'") != ""
	})
	return run
}

// A server that shuts down waits until each reader that still answers has confirmed all of the log.
func TestPostgresShutsDownWhileTheSinkIsStuck(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t)
	db.exec("create table wide (id int primary key, v text)")
	pgFeedWithUnreadOutput(db)
	must(t, db.server.Stop())
}

// The server decodes each transaction inside one of its own, which lasts for as long as the sink takes.
func TestPostgresTransactionTimeoutDoesNotReachTheFeed(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, c regconfig)")
	f := fileFeed(db).catchUp()
	release := pgHoldUpDecoding(db)
	db.exec("alter database " + db.name + " set transaction_timeout = '1s'")
	watcher := db.connect()
	must(t, watcher.Exec("set transaction_timeout = 0"))
	run := f.attempt()
	eventually(t, "the decoding to outlast the timeout", func() bool {
		rows, err := watcher.Query("select 1 from pg_locks where relation = 'pg_ts_config'::regclass and waitstart < now() - interval '1.2s'")
		must(t, err)
		return len(rows) > 0 || !run.running()
	})
	release()
	run.exits(0)
	f.expect(inserted(1, 1)...)
}

// pgHoldUpDecoding logs a row whose text the server cannot look up until release is called.
func pgHoldUpDecoding(db *database) (release func()) {
	db.t.Helper()
	db.exec("insert into t values (1, 'simple')")
	holder := db.connect()
	must(db.t, holder.Exec("begin", "lock pg_catalog.pg_ts_config"))
	return func() { must(db.t, holder.Exec("rollback")) }
}

// Before version 16 the server also says nothing for as long as it takes to read past a large table's rewrite. A new
// connection would begin that again, for ever.
func TestPostgresThatIsSilentlyDecodingIsWaitedFor(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, c regconfig)")
	f := fileFeed(db).catchUp()
	release := pgHoldUpDecoding(db)
	run := f.attempt("--with", "timeout=2s").awaitLog("still decoding", 1)
	release()
	run.exits(0)
	f.expect(inserted(1, 1)...)
}

// The server labels an old row by the root's replica identity, and fills it by the partition's. ALTER TABLE on the root
// does not reach its partitions.
func TestPostgresInventsNoNullWhereAPartitionLogsLessThanItsRoot(t *testing.T) {
	for _, server := range []*database{newDatabase(t, sharedPostgres14(t)), newDatabase(t, sharedPostgres(t))} {
		server.exec("create table t (id int primary key, a int, b int) partition by list (id)",
			"create table whole partition of t for values in (1)", "create table keyed partition of t for values in (2, 3)",
			"alter table t replica identity full", "alter table whole replica identity full",
			"insert into t values (1, 10, null), (2, 20, null), (3, 30, 31)",
			"create publication p for table t with (publish_via_partition_root)")
		f := fileFeed(server, "--with", "publication.name=p").catchUp()
		server.exec("delete from t where id = 2", "delete from t where id = 1", "delete from t where id = 3")
		pgExpectChanges(f.catchUp(), `t d {"id":2} id=2 -`, `t d {"id":1} a=10,b=null,id=1 -`, `t d {"id":3} id=3 -`)
	}
}

func TestPostgresWarnsThatItPassesForASynchronousStandby(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t, "synchronous_standby_names=*", "synchronous_commit=local")
	fileFeed(db).start().awaitLog("synchronous_standby_names", 1)
	eventually(t, "the server to count on the feed", func() bool { return db.value("select sync_state from pg_stat_replication") == "sync" })
}

func TestPostgresDatesATransactionWhoseOriginGaveNoTime(t *testing.T) {
	db := pgDatabase(t, pgTable, "create publication p for all tables")
	undated := func(id int) {
		db.exec("select pg_replication_origin_session_setup('"+db.name+"')", db.insertRange("t", id, id), "select pg_replication_origin_session_reset()")
	}
	db.exec("select pg_replication_origin_create('" + db.name + "')")
	began := time.Now()
	first := fileFeed(db, "--with", "publication.name=p").catchUp()
	undated(1)
	db.exec("insert into t values (2)")
	undated(3)
	until := time.Now().UTC().Format(time.RFC3339Nano)
	if lag := first.status(0).Lag; lag.Seconds > time.Since(began).Seconds() {
		t.Errorf("the feed is said to be %v s behind", lag.Seconds)
	}
	past := fileFeed(db, "--with", "publication.name=p", "--with", "start.slot="+first.name)
	past.attempt("--start", "-2h").exits(2, "as far back as")
	past.start("--start", "earliest", "--until", until).exits(0)
	for _, f := range []*feed{past, first.catchUp()} {
		f.expect(inserted(1, 3)...)
		for _, r := range f.records() {
			if millis, _ := strconv.ParseInt(string(r.envelope(t).Source["ts_ms"]), 10, 64); millis < began.UnixMilli() {
				t.Errorf("%s is dated %s", r.Key, time.UnixMilli(millis))
			}
		}
	}
}
