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
