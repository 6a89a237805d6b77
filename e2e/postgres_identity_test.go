package e2e

import (
	"strings"
	"testing"
)

func TestPostgresRefusesATableWhoseUpdatesPublishingWouldBreak(t *testing.T) {
	for name, table := range map[string]string{
		"no key":           "create table t (id int)",
		"deferrable key":   "create table t (id int primary key deferrable)",
		"identity nothing": pgTable + "; alter table t replica identity nothing",
		"index dropped":    pgTable + "; create unique index i on t (id); alter table t replica identity using index i; drop index i",
		"virtual column":   "create table t (id int, v int generated always as (id * 2) virtual); alter table t replica identity full",
	} {
		t.Run(name, func(t *testing.T) {
			db := pgDatabase(t, table)
			f := fileFeed(db)
			f.attempt().exits(2, "public.t has no usable replica identity", "REPLICA IDENTITY FULL", "--tables '!public.t'", "keyless.tables=inserts")
			pgExpectObjects(db, "")

			f.catchUp("--with", "keyless.tables=inserts")
			db.exec("insert into t values (1)", "update t set id = 2", "delete from t", "truncate t")
			pgExpectChanges(f.catchUp("--with", "keyless.tables=inserts"), "t c null - id=1", "t t null - -")
			f.attempt().exits(2, "keyless.tables=inserts")
			f.drop().exits(0)
			pgExpectObjects(db, "")
		})
	}
}

func TestPostgresLetsGoOfATableThatLosesItsKey(t *testing.T) {
	db := pgDatabase(t, pgTable)
	strict, lenient := fileFeed(db), fileFeed(db, "--with", "keyless.tables=inserts")
	strictRun, lenientRun := strict.start().awaitStreaming(), lenient.start().awaitStreaming()
	db.exec("insert into t values (1)", "alter table t drop constraint t_pkey")
	strictRun.exits(2, "public.t has no usable replica identity")
	lenientRun.awaitLog("capturing only inserts", 1)
	db.exec("update t set id = 2", "delete from t", "insert into t values (3)")
	lenient.awaitRecords(2)
	lenient.expect(`c {"id":1}`, "c null")

	db.exec("alter table t add primary key (id)")
	strict.catchUp().expect(`c {"id":1}`, "t null", `r {"id":3}`)
	strict.attempt("--with", "keyless.tables=inserts").exits(2, "first run")
}

func TestPostgresGeneratedColumnsInTheIdentityLeaveUpdatesWorking(t *testing.T) {
	db := pgDatabase(t, "create table a (id int, g int generated always as (id * 2) stored primary key)",
		"create table b (id int primary key, g int generated always as (id * 2) stored)", "alter table b replica identity full",
		"create table c (id int primary key, never_logged point generated always as (point(id, id)) virtual)")
	f := fileFeed(db).catchUp()
	db.exec("insert into a values (1)", "delete from a", "insert into b values (1)", "update b set id = 1", "insert into c values (1)")
	pgExpectChanges(f.catchUp(), `a c {"g":2} - g=2,id=1`, `a d {"g":2} g=2 -`, `b c {"id":1} - g=2,id=1`, `b u {"id":1} g=2,id=1 g=2,id=1`, pgInsert("c", 1))
}

func TestPostgresNeverShowsAnUnloggedValueAsNull(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, big text, n int)", "alter table t alter big set storage external")
	readable, debezium := fileFeed(db).catchUp(), fileFeed(db, "--format", "debezium", "--with", "schemas.enable=false").catchUp()
	db.exec("insert into t values (1, repeat('x', 9000), null)", "update t set n = 1",
		"alter table t replica identity full", "update t set n = null", "alter table t replica identity default", "delete from t")
	big := `big="` + strings.Repeat("x", 39)
	insert, full := `t c {"id":1} - `+big+",id=1,n=null", `t u {"id":1} `+big+",id=1,n=1 "+big+",id=1,n=null"
	pgExpectChanges(readable.catchUp(), insert, `t u {"id":1} - id=1,n=1`, full, `t d {"id":1} id=1 -`)
	pgExpectChanges(debezium.catchUp(), insert, `t u {"id":1} - big="__debezium_unavailable_value",id=1,n=1`, full, `t d {"id":1} big=null,id=1,n=null -`)
	if padding := debezium.records()[3].Headers["__tailrace.padding.before"]; padding != `["big","n"]` {
		t.Errorf("the delete marks %s as padding", padding)
	}
}

func TestPostgresKeepsALargeKeyThatAnUpdateLeavesAlone(t *testing.T) {
	db := pgDatabase(t, "create table t (id text storage external primary key, n int)")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (repeat('k', 2200), 1)", "update t set n = 2")
	key := `{"id":"` + strings.Repeat("k", 2200) + `"}`
	f.catchUp().expect("c "+key, "u "+key)
}

func TestPostgresEventKeyUnderEachReplicaIdentity(t *testing.T) {
	const index = "create unique index i on t (b, c); alter table t replica identity using index i"
	for name, c := range map[string]struct{ primary, identity, key string }{
		"default":                {", primary key (b, a)", "", `{"b":2,"a":1}`},
		"key with included":      {", primary key (a) include (b)", "", `{"a":1}`},
		"full":                   {", primary key (b, a)", "alter table t replica identity full", `{"b":2,"a":1}`},
		"full without a key":     {"", "alter table t replica identity full", "null"},
		"index without a key":    {"", index, `{"b":2,"c":3}`},
		"index beside the key":   {", primary key (a)", index, `{"b":2,"c":3}`},
		"index covering the key": {", primary key (b)", index, `{"b":2}`},
	} {
		t.Run(name, func(t *testing.T) {
			db := pgDatabase(t, "create table t (a int not null, b int not null, c int not null, v int"+c.primary+")", c.identity)
			f := fileFeed(db, "--with", "tombstones.on.delete=false").catchUp()
			db.exec("insert into t values (1, 2, 3, 4)", "update t set v = 5", "delete from t")
			f.catchUp().expect("c "+c.key, "u "+c.key, "d "+c.key)
		})
	}
}
