package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestPostgresFollowsAPublicationsRowFilterAndColumnList(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, hidden text, v int)", "create publication p for table t (id, v) where (id > 10)")
	f := fileFeed(db, "--with", "publication.name=p", "--with", "tombstones.on.delete=false")
	f.attempt().exits(0).awaitLog("leaves out rows or columns", 1)
	db.exec("insert into t values (1, 'secret', 1), (11, 'secret', 2)", "update t set id = 12 where id = 1", "update t set id = 2 where id = 11")
	pgExpectChanges(f.catchUp(), `t c {"id":11} - id=11,v=2`, `t c {"id":12} - id=12,v=1`, `t d {"id":11} id=11 -`)
}

func TestPostgresWarnsOnceOfRowsThatComeOrGoOutsideTheLog(t *testing.T) {
	db := pgDatabase(t, "create table parent (id int primary key) partition by list (id)", "create table detached partition of parent for values in (1)",
		"create table dropped partition of parent for values in (2)", "create table attached (like parent including all)", "insert into attached values (3)",
		"create table removed (id int primary key)", "create table rejoined (id int primary key)", "create table added (id int primary key)", pgTable,
		"create publication p for table parent, removed, rejoined, t")
	stopped, running := fileFeed(db, "--with", "publication.name=p").catchUp(), fileFeed(db, "--with", "publication.name=p")
	run := running.start().awaitStreaming()
	db.exec(`alter table parent detach partition detached; drop table dropped; alter table parent attach partition attached for values in (3);
		create table fresh partition of parent for values in (4); alter publication p drop table removed, rejoined; alter publication p add table rejoined, added`)
	want := map[string]string{
		"detached": "was detached", "dropped": "was dropped", "attached": "was attached", "removed": "has left", "rejoined": "has joined", "added": "has joined",
	}
	for _, run := range []*process{run, stopped.attempt().exits(0)} {
		log := run.awaitLog("level=WARN", len(want)).stderr.String()
		for line := range strings.Lines(log) {
			if _, table, found := strings.Cut(strings.TrimSpace(line), "table=public."); found && (want[table] == "" || !strings.Contains(line, want[table])) {
				t.Errorf("wrong warning: %s", line)
			}
		}
	}
	if log := stopped.attempt().exits(0).stderr.String(); strings.Contains(log, "WARN") {
		t.Errorf("the next run warns again:\n%s", log)
	}
}

func TestPostgresStopsAtATableThatIsSwappedOrTakenOutOfItsPublication(t *testing.T) {
	for name, harm := range map[string]string{
		"recreated": "drop table t; " + pgTable + "; insert into t values (1) -- %s",
		"swapped":   "create table next (id int primary key); insert into next values (1); drop table t; alter table next rename to t -- %s",
		"taken out": "alter publication %s drop table t; insert into t values (1)",
	} {
		t.Run(name, func(t *testing.T) {
			db := pgDatabase(t, pgTable)
			f := fileFeed(db).catchUp()
			db.exec(fmt.Sprintf(harm, f.name))
			f.attempt().exits(1, "public.t", "already has rows")
		})
	}
}

func TestPostgresPublishesMoreTablesThanOneTransactionCanLock(t *testing.T) {
	const tables = 1500
	t.Parallel()
	db := pgOwnServer(t, "max_locks_per_transaction=10", "max_connections=10", "max_wal_senders=4", "autovacuum=off", "log_statement=all")
	forEach := func(sql string) {
		db.exec(fmt.Sprintf("do $$ begin for i in 1..%d loop execute format('%s', i); commit; end loop; end $$", tables, sql))
	}
	forEach("create table t%s (id int); alter table t%1$s replica identity full")
	db.exec("create publication p for all tables")
	all, one := fileFeed(db, pgSchemaChanges).catchUp(), fileFeed(db, pgSchemaChanges, "--with", "publication.name=p", "--tables", "public.t1").catchUp()
	forEach("insert into t%s values (1); alter table t%1$s add v int; insert into t%1$s values (2)")
	for f, want := range map[*feed]int{all: 3 * tables, one: 3} {
		before := strings.Count(db.server.Log(), "execute")
		if events := len(f.catchUp().allRecords()); events != want {
			t.Errorf("got %d events, want %d", events, want)
		}
		if queries := strings.Count(db.server.Log(), "execute") - before; queries == 0 || queries > tables/5 {
			t.Errorf("a backlog of %d events took %d queries", want, queries)
		}
		f.drop().exits(0)
	}
	pgExpectObjects(db, "publication p")
}

func TestPostgresRefusesToCaptureOnlyWhatHasNoLog(t *testing.T) {
	db := pgDatabase(t, pgTable, "create unlogged table scratch (id int primary key)", "create materialized view summary as select * from t")
	for _, table := range []string{"public.scratch", "public.summary"} {
		fileFeed(db, "--tables", table).attempt().exits(2, table, "views and unlogged tables cannot be captured")
	}
	f := fileFeed(db).catchUp()
	db.exec("insert into scratch values (9)", "insert into t values (1)", "refresh materialized view summary")
	f.catchUp().expect(inserted(1, 1)...)
}
