package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// The server's sender keeps what it has learnt of each table, and some statements do not make it learn again.

const pgPartedIn = "create table %[1]s.t (id int primary key, v int) partition by list (id); create table %[1]s.%[1]s_rest partition of %[1]s.t default"

// pgAcross has one sender read the statements: either as they are made, or as a backlog. It then makes the last ones, once
// the feed has copied what it was going to.
func pgAcross(f *feed, behind bool, statements []string, last ...string) {
	f.t.Helper()
	if f.catchUp(); behind {
		f.db.exec(statements...)
	}
	run := f.start().awaitStreaming()
	if !behind {
		f.db.exec(statements...)
	}
	run.awaitLog("the copy is whole", 1)
	pgFinish(f, run, last...)
}

// pgFinish makes the last statements, and stops the run once it has passed them.
func pgFinish(f *feed, run *process, last ...string) {
	f.t.Helper()
	f.db.exec(last...)
	end := f.db.value("select pg_current_wal_insert_lsn()")
	f.db.exec(pgEmit(true, "end"))
	eventually(f.t, "the feed to pass the last statements", func() bool {
		return !run.running() || f.db.value("select 1 from pg_replication_slots where database = current_database() and confirmed_flush_lsn > '"+end+"'") != ""
	})
	run.signal(syscall.SIGTERM)
	run.exits(0)
}

func TestPostgresFollowsRenamesThatTheServerDoesNotDescribe(t *testing.T) {
	t.Parallel()
	const plainIn = "create table %s.t (id int primary key, v int)"
	swap := "drop schema aside; alter schema live rename to aside; alter schema staging rename to live"
	for _, c := range []struct {
		name                      string
		server                    serverOf
		create, publication, swap string
	}{
		{"schemas on 14", sharedPostgres14, plainIn, "for all tables", swap},
		{"schemas on 15", sharedPostgres15, plainIn, "for all tables", swap},
		{"schemas on 16", sharedPostgres16, plainIn, "for all tables", swap},
		{"roots", sharedPostgres, pgPartedIn, "for all tables with (publish_via_partition_root)",
			"alter table live.t set schema aside; alter table staging.t set schema live"},
	} {
		for _, behind := range []bool{false, true} {
			t.Run(fmt.Sprint(c.name, "/behind=", behind), func(t *testing.T) {
				t.Parallel()
				db := newDatabase(t, c.server(t))
				db.exec("create schema aside", "create schema live", "create schema staging", fmt.Sprintf(c.create, "live"), fmt.Sprintf(c.create, "staging"))
				db.exec("create publication p " + c.publication)
				f := copyingFeed(db, "--tables", "live.*", "--with", "publication.name=p")
				pgAcross(f, behind, []string{"insert into live.t values (1, 1)", "insert into staging.t values (2, 2)", c.swap, "insert into aside.t values (3, 3)", "insert into live.t values (4, 4)"},
					"insert into aside.t values (5, 5)", "insert into live.t values (6, 6)", "update live.t set v = 9 where id = 2")
				rows := map[string]string{}
				for _, r := range f.records() {
					if r.Topic != f.name+".live.t" {
						continue
					}
					if e := r.envelope(t); e.Op == "t" {
						clear(rows)
					} else {
						rows[string(r.Key)] = pgImage(e.After)
					}
				}
				expectLines(t, slices.Sorted(maps.Values(rows)), []string{`{"id":2,"v":9}`, `{"id":4,"v":4}`, `{"id":6,"v":6}`})
			})
		}
	}
}

func TestPostgresFollowsARootThroughRenamesWithNoMessageBetweenThem(t *testing.T) {
	db := pgDatabase(t, fmt.Sprintf(pgPartedIn, "public"), "create publication p for table t with (publish_via_partition_root)")
	f := copyingFeed(db, "--with", "publication.name=p").catchUp()
	run := f.start().awaitStreaming()
	db.exec("alter table t rename to aside; insert into aside values (1, 1); alter table aside rename to t", "insert into t values (2, 2)", "alter table t rename to u")
	run.awaitLog("msg=copying table=public.u", 1)
	db.exec("alter table u rename to w")
	run.awaitLog("msg=copying table=public.w", 1)
	eventually(t, "the copy of w", func() bool { return len(pgRebuild(f)["w"]) == 2 })
	pgFinish(f, run, "insert into w values (3, 3)")
	pgExpectRows(f, "w", "select * from w")
}

// Such a transaction is read with the catalogue of its time, after the look that has found the new name.
func TestPostgresFollowsASchemasRenameUnderAnOpenTransaction(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres15(t))
	db.exec("create schema a", "create table a.t (id int primary key)")
	f := copyingFeed(db).catchUp()
	run, writer := f.start().awaitStreaming(), db.connect()
	must(t, writer.Exec("begin", "insert into a.t values (1)"))
	db.exec("alter schema a rename to b")
	run.awaitLog("the copy is whole", 1)
	must(t, writer.Exec("commit"))
	pgFinish(f, run, "insert into b.t values (2)")
	pgExpectRows(f, "t", "select * from b.t")
	for _, r := range f.records() {
		if r.Topic == f.name+".a.t" {
			t.Errorf("%s has gone to %s", r.Key, r.Topic)
		}
	}
}

func TestABacklogTakesTheMaskOfANameThatTheServerDoesNotTell(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres15(t))
	db.exec("create schema staging", "create table staging.t (id int primary key, s text)")
	f := fileFeed(db, "--with", `column.mask.with.3.chars=live\.t\.s`).catchUp()
	db.exec("insert into staging.t values (1, 'open')", "alter schema staging rename to live", "insert into live.t values (2, 'secret')")
	pgExpectChanges(f.catchUp(), `t c {"id":1} - id=1,s="open"`, `t c {"id":2} - id=2,s="***"`)
}

func TestATargetFollowsARenamedPartitionedTable(t *testing.T) {
	db := pgDatabase(t, fmt.Sprintf(pgPartedIn, "public"), "create publication p for table t with (publish_via_partition_root)")
	r := newReplica(db, newDatabase(t, sharedPostgres(t)), "--with", "publication.name=p")
	pgAcross(r.feed, false, []string{"insert into t values (1, 1)", "alter table t rename to u", "insert into u values (2, 2)"},
		"insert into u values (3, 3)", "delete from u where id = 1")
	r.matches("u")
	r.verifyEqual()
	if columns := r.target.columnsOf("t"); columns != "" {
		t.Errorf("the table has stayed under its old name, with %s", columns)
	}
}

func TestPostgresGetsAPartitionsChangesAfterATableAboveItMoves(t *testing.T) {
	t.Parallel()
	const viaRoot = " with (publish_via_partition_root)"
	for _, c := range []struct{ name, from, to, publication, loggedAs string }{
		{"in", "staging", "public", "tables in schema public", "staging_rest"},
		{"in as root", "staging", "public", "tables in schema public" + viaRoot, "t"},
		{"out", "public", "staging", "tables in schema public" + viaRoot, "public_rest"},
		{"out, listed", "staging", "public", "tables in schema staging, table other, staging.staging_rest" + viaRoot, "staging_rest"},
	} {
		for _, behind := range []bool{false, true} {
			t.Run(fmt.Sprint(c.name, "/behind=", behind), func(t *testing.T) {
				db := pgDatabase(t, "create schema staging", "create table other (id int primary key)", fmt.Sprintf(pgPartedIn, c.from), "create publication p for "+c.publication)
				f, was, is := copyingFeed(db, "--with", "publication.name=p"), c.from+".t", c.to+".t"
				pgAcross(f, behind, []string{"insert into " + was + " values (1, 1)", "alter table " + was + " set schema " + c.to, "insert into " + is + " values (2, 2)"},
					"insert into "+is+" values (3, 3)", "delete from "+is+" where id = 1")
				pgExpectRows(f, c.loggedAs, "select * from "+is)
			})
		}
	}
}

func TestPostgresGetsAPartitionsChangesAfterItsRootHasBeenAway(t *testing.T) {
	db := pgDatabase(t, "create schema x", fmt.Sprintf(pgPartedIn, "x"), "alter table x.t set schema public", "create publication p for tables in schema public")
	f := copyingFeed(db, "--with", "publication.name=p")
	pgAcross(f, true, []string{"alter table t set schema x; insert into x.t values (1, 1); alter table x.t set schema public"}, "insert into t values (2, 2)")
	pgExpectRows(f, "x_rest", "select * from t")
}

// The new sender reads such a transaction with the catalogue from before the move.
func TestPostgresRenewsItsSenderAgainAfterAWriterThatWasOpenAtAMove(t *testing.T) {
	db := pgDatabase(t, "create schema staging", "create table other (id int primary key)", fmt.Sprintf(pgPartedIn, "staging"),
		"insert into staging.t values (1, 1)", "create publication p for tables in schema public")
	f := copyingFeed(db, "--with", "publication.name=p").catchUp()
	run, writer := f.start().awaitStreaming(), db.connect()
	must(t, writer.Exec("begin", "delete from staging.staging_rest"))
	db.exec("alter table staging.t set schema public")
	run.awaitLog("msg=copying", 1)
	db.exec("insert into other values (1)")
	run.awaitLog("only a new connection", 1)
	must(t, writer.Exec("commit"))
	db.exec("insert into t values (2, 2)")
	run.awaitLog("a transaction was open", 1)
	pgFinish(f, run, "insert into t values (3, 3)")
	pgExpectRows(f.catchUp(), "staging_rest", "select * from t")
}

func TestPostgres14GetsThePartitionsOfATableThatIsAttachedOrDetached(t *testing.T) {
	t.Parallel()
	const attach, detach = "alter table t attach partition mid for values in (1, 2, 3)", "alter table t detach partition mid"
	for name, steps := range map[string][2]string{"attached": {"select", attach}, "detached": {attach, detach}} {
		for _, publication := range []string{"table t", "all tables"} {
			t.Run(name+"/"+publication, func(t *testing.T) {
				t.Parallel()
				db := newDatabase(t, sharedPostgres14(t))
				db.exec(fmt.Sprintf(pgPartedIn, "public"), "create table mid (like t including all) partition by list (id)", "create table leaf partition of mid default",
					steps[0], "insert into t values (9, 9)", "create publication p for "+publication+" with (publish_via_partition_root)")
				f := copyingFeed(db, "--tables", "public.t", "--with", "publication.name=p")
				pgAcross(f, true, []string{"insert into mid values (1, 1)", steps[1], "insert into mid values (2, 2)"}, "insert into mid values (3, 3)")
				pgExpectRows(f, "t", "select * from t")
			})
		}
	}
}

func TestAThrowawayRunStopsOnlyWhereItWouldNeedANewSender(t *testing.T) {
	db := pgDatabase(t, "create schema staging", "create table other (id int primary key)", fmt.Sprintf(pgPartedIn, "staging"), "create publication p for tables in schema public",
		"create table staging.moved (id int primary key) partition by list (id)", "alter table staging.moved set schema public")
	run := tailrace(t, nil, "run", "--from", db.url(), "--start", "now", "--with", "publication.name=p").awaitStreaming()
	db.exec("create table staging.filled (like moved including all)", "insert into staging.filled values (1)", "alter table moved attach partition staging.filled default")
	run.awaitLog("the copy is whole", 1)
	db.exec("insert into moved values (2)")
	eventually(t, "the attached table's change", func() bool { return strings.Contains(run.stdout.String(), `"after":{"id":2}`) })
	db.exec("insert into staging.t values (1, 1)", "alter table staging.t set schema public")
	run.exits(1, "a partitioned table has been moved", "--name")
}

func TestPostgresInventsNoNullWhenARootsIdentityChangesUnderARunningFeed(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, v int) partition by list (id)",
		"create table a partition of t for values in (1)", "create table b partition of t default",
		"create publication p for table t with (publish_via_partition_root)")
	f := fileFeed(db, "--with", "publication.name=p").catchUp()
	db.exec("insert into t values (1, 1), (2, 2), (3, 3)", "alter table t replica identity full", "delete from t where id = 2",
		"alter table a replica identity full", "delete from t where id = 1", "delete from t where id = 3",
		"alter table b replica identity full", "insert into t values (4, null)", "delete from t where id = 4")
	pgExpectChanges(f.catchUp(), `t c {"id":1} - id=1,v=1`, `t c {"id":2} - id=2,v=2`, `t c {"id":3} - id=3,v=3`,
		`t d {"id":2} id=2 -`, `t d {"id":1} id=1,v=1 -`, `t d {"id":3} id=3 -`, `t c {"id":4} - id=4,v=null`, `t d {"id":4} id=4,v=null -`)
}
