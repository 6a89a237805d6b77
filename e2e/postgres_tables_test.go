package e2e

import (
	"strings"
	"testing"
)

func TestPostgresCapturesTablesWithOddNames(t *testing.T) {
	db := pgDatabase(t, `create schema "Größe's"`, `create table "Größe's"."a ""b"".c" ("ключ" int primary key)`,
		`create table "Größe's"."select" (id int primary key)`, `create table "Größe's"."Skip%d" (id int)`, pgTable)
	f := fileFeed(db, "--tables", "Größe's.*,!*.Skip%d")
	f.name = "My-Feed." + f.name
	f.catchUp()
	db.exec(`insert into "Größe's"."a ""b"".c" values (1)`, `insert into "Größe's"."select" values (2)`, `insert into "Größe's"."Skip%d" values (3)`, "insert into t values (4)")
	pgExpectChanges(f.catchUp(), `a "b".c c {"ключ":1} - ключ=1`, pgInsert("select", 2))
	fileFeed(db, "--tables", "public.T").attempt().exits(2, "matches no table")
}

func TestPostgresSelectionCanNarrowAndWiden(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table u (like t including all)", "create table dropped (like t including all)")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (1)", "insert into u values (2)", "insert into dropped values (3)", "drop table dropped")
	pgExpectChanges(f.catchUp("--tables", "public.t"), pgInsert("t", 1))
	if published := db.value("select string_agg(tablename, ',') from pg_publication_tables"); published != "t" {
		t.Fatalf("the publication has %s", published)
	}
	db.exec("insert into u values (4)")
	f.attempt("--with", "new.tables=stop").exits(1, "public.u", "has rows that the feed lacks", "new.tables=now")
	f.catchUp("--with", "new.tables=now")
	db.exec("insert into u values (5)")
	pgExpectChanges(f.catchUp(), pgInsert("t", 1), pgInsert("u", 5))
}

func TestPostgresPicksUpANewTableAndCanStopAtOneWithRows(t *testing.T) {
	db := pgDatabase(t)
	f := fileFeed(db, "--with", "new.tables=stop")
	run := f.start().awaitStreaming()
	db.exec("create table later (id int)", pgTable)
	run.awaitLog("table=public.t", 1)
	db.exec("insert into t values (1)", "alter table later add primary key (id)")
	run.awaitLog("table=public.later", 1)
	db.exec("insert into later values (2)")
	f.awaitRecords(2)
	db.exec("create table filled (id int primary key); insert into filled values (3)")
	run.exits(1, "public.filled", "already had rows", "new.tables=now")
	db.exec("insert into t values (4)")
	f.attempt().exits(1, "public.filled")
	pgExpectChanges(f.catchUp("--tables", "!public.filled"), pgInsert("t", 1), pgInsert("later", 2), pgInsert("t", 4))
}

func TestPostgresFlowsOnWhileTablesAreLockedOrVanish(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key default 1)", "create table u (like t including all)")
	f, locker := fileFeed(db, "--with", "timeout=4s"), db.connect()
	run := f.start().awaitStreaming()
	db.exec("create table brief (id int primary key)")
	must(t, locker.Exec("begin", "lock table brief, u"))
	run.awaitLog("not up to date", 1)
	db.exec("insert into t values (1)")
	f.awaitRecords(1)
	must(t, locker.Exec("drop table brief", "create table lasting (id int primary key)", "commit"))
	run.awaitLog("table=public.lasting", 1)
	if log := run.stderr.String(); strings.Contains(log, "reconnecting") {
		t.Errorf("a lock passed for a lost connection:\n%s", log)
	}
}

func TestPostgresCapturesPartitionsWithTheirParent(t *testing.T) {
	partition := func(name, value string) string {
		return "create table " + name + " partition of parent for values in (" + value + ");"
	}
	db := pgDatabase(t, "create table parent (id int primary key) partition by list (id)",
		partition("p1", "1")+partition("p2", "2")+partition("p3", "3")+partition("skipped", "9"))
	f := fileFeed(db, "--tables", "public.parent,!public.skipped").catchUp()
	db.exec(partition("p4", "4")+partition("p5", "5")+"insert into parent values (1), (3), (4), (5), (9)", "update parent set id = 2 where id = 1",
		"alter table parent detach partition p2", "drop table p3, p5, skipped")
	f.catchUp()
	db.exec("delete from p2", "truncate parent")
	pgExpectChanges(f.catchUp(), pgInsert("p1", 1), pgInsert("p3", 3), pgInsert("p4", 4), pgInsert("p5", 5),
		`p1 d {"id":1} id=1 -`, pgInsert("p2", 2), "p1 t null - -", "p4 t null - -")
}

func TestPostgresPublicationViaTheRootNamesChangesAfterIt(t *testing.T) {
	db := pgDatabase(t, "create table parent (id int primary key) partition by list (id)", "create table p1 partition of parent default",
		"create publication p for table parent with (publish_via_partition_root)")
	f := fileFeed(db, "--with", "publication.name=p")
	f.attempt("--tables", "public.p1").exits(2, "select the root")
	f.catchUp("--tables", "public.parent")
	db.exec("insert into p1 values (1)")
	pgExpectChanges(f.catchUp("--tables", "public.parent"), pgInsert("parent", 1))
}

func TestPostgresNewPartitionWithoutIdentityKeepsItsUpdates(t *testing.T) {
	db := pgDatabase(t, "create table parent (id int) partition by list (id)",
		"create table p1 partition of parent for values in (1)", "alter table p1 replica identity full")
	f := fileFeed(db).catchUp()
	db.exec("create table p2 partition of parent for values in (2)", "insert into parent values (2)", "update parent set id = id")
	f.attempt().exits(2, "public.p2 has no usable replica identity")
}

func TestPostgresLetsGoOfAPartitionThatLosesItsIdentity(t *testing.T) {
	db := pgDatabase(t, "create table parent (id int primary key) partition by list (id)",
		"create table p1 partition of parent for values in (1)", "create table p2 partition of parent for values in (2)")
	f := fileFeed(db).catchUp()
	db.exec("alter table p2 replica identity nothing")
	f.attempt().exits(2, "public.p2 has no usable replica identity")
	db.exec("insert into parent values (1), (2)", "delete from p2")
	pgExpectChanges(f.catchUp("--tables", "!public.p2"), pgInsert("p1", 1))
}

func TestPostgresOutlivesTheServersIdleTimeout(t *testing.T) {
	db := pgDatabase(t, pgTable)
	db.exec("alter database " + db.name + " set idle_session_timeout = '500ms'")
	run := pgThrowaway(db).awaitStreaming()
	db.exec("create table later (id int primary key)")
	run.awaitLog("table=public.later", 1)
}

func TestPostgresTreatsInheritingTablesApart(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table keyless () inherits (t)", "create table child (primary key (id)) inherits (t)")
	f := fileFeed(db, "--tables", "public.t,public.child").catchUp()
	db.exec("insert into t values (1)", "insert into keyless values (2)", "insert into child values (3)", "delete from t")
	pgExpectChanges(f.catchUp(), pgInsert("t", 1), pgInsert("child", 3), `t d {"id":1} id=1 -`, `child d {"id":3} id=3 -`)
}

func TestPostgresReadsEachRowWithTheColumnsOfItsTime(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, a int, b text)")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (1, 1, 'x')", "alter table t add c date, drop b", "insert into t values (2, 2, '2020-01-02')",
		"begin", "insert into t values (3, 3, null)", "alter table t alter a type text", "alter table t rename id to key", "insert into t values (4, 'four', null)", "commit",
		"alter table t drop constraint t_pkey, add primary key (a)", "alter table t rename to u", "insert into u values (5, 'five', null)")
	pgExpectChanges(f.catchUp(), `t c {"id":1} - a=1,b="x",id=1`, `t c {"id":2} - a=2,c="2020-01-02",id=2`, `t c {"id":3} - a=3,c=null,id=3`,
		`t c {"key":4} - a="four",c=null,key=4`, `u c {"a":"five"} - a="five",c=null,key=5`)
}

func TestPostgresSchemaAllowsANullFromBeforeNotNull(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, v int)")
	f := fileFeed(db, "--format", "debezium").catchUp()
	db.exec("insert into t values (1, null)", "update t set v = 1", "alter table t alter v set not null", "insert into t values (2, 2)")
	records := f.catchUp().records()
	for i, optional := range map[int]string{0: "true", 2: "false"} {
		if want := `"optional":` + optional + `,"field":"v"`; !strings.Contains(string(records[i].Value), want) {
			t.Errorf("event %d lacks %s: %s", i, want, records[i].Value)
		}
	}
}

func TestPostgresDeliversTheChangesOfADroppedTable(t *testing.T) {
	db := pgDatabase(t, "create type mood as enum ('calm')", "create table t (id int primary key, m mood)", "alter table t replica identity full")
	f := fileFeed(db).catchUp()
	db.exec("create table u (id int primary key, v int)", "alter table u replica identity full")
	f.catchUp()
	db.exec("insert into t values (1, 'calm')", "insert into u values (2, 2)", "drop table t, u", "drop type mood")
	pgExpectChanges(f.catchUp(), `t c {"id":1} - id=1,m="calm"`, `u c {"id":2} - id=2,v=2`)
}
