package e2e

import (
	"strings"
	"testing"
)

func TestPostgresTakesNoIndexThatAllowsNullForTheKey(t *testing.T) {
	db := pgDatabase(t, "create table loose (id int unique, v int)", "create table second (a int unique, b int not null unique)",
		"create table unchecked (id int unique)", "insert into unchecked values (null), (null)", "alter table unchecked add not null id not valid")
	for _, table := range []string{"loose", "second", "unchecked"} {
		db.exec("alter table " + table + " replica identity full")
	}
	f := copyingFeed(db).catchUp()
	db.exec("insert into loose values (null, 1), (null, 2)", "insert into second values (null, 1), (null, 2)")
	f.catchUp().expect("r null", "r null", "c null", "c null", `c {"b":1}`, `c {"b":2}`)

	if report := f.do("check").exits(0).stdout.String(); !strings.Contains(report, "public.unchecked") || strings.Contains(report, "public.second") {
		t.Errorf("check says:\n%s", report)
	}
	f.do("recopy", "second", "--where", "b = 2").exits(0)
	f.catchUp().expect("r null", "r null", "c null", "c null", `c {"b":1}`, `c {"b":2}`, `r {"b":2}`)
}

func TestPostgresForgetsADroppedKeyUnderReplicaIdentityFull(t *testing.T) {
	db := pgDatabase(t, pgTable, "alter table t replica identity full")
	f := fileFeed(db, "--with", "drift=warn").catchUp()
	// The first row needs the remembered key, since the catalogue has lost its column's name.
	db.exec("insert into t values (1)", "alter table t rename id to n", "insert into t values (2)")
	f.catchUp()
	db.exec("alter table t drop constraint t_pkey", "insert into t values (3), (3)")
	f.catchUp().expect(`c {"id":1}`, `c {"n":2}`, "c null", "c null")
}

func TestPostgresClearsATableOnceWhenItsKeyMoves(t *testing.T) {
	db := pgDatabase(t, "create table t (a int primary key, b int not null)", "insert into t values (1, 10), (2, 20)")
	f := copyingFeed(db, "--with", "tombstones.on.delete=false").catchUp()
	db.exec("insert into t values (3, 30)", "alter table t drop constraint t_pkey, add primary key (b)", "delete from t where a = 1")
	f.attempt("--with", "drift=stop").exits(1, "public.t", "its key has changed")
	f.catchUp().catchUp().expect(`r {"a":1}`, `r {"a":2}`, `c {"a":3}`, `d {"b":10}`, "t null", `r {"b":20}`, `r {"b":30}`)
}

func TestPostgresLetsATableWithoutEventsChangeItsKey(t *testing.T) {
	db := pgDatabase(t, pgTable, "create publication p for all tables")
	f := copyingFeed(db, "--with", "publication.name=p", "--with", "drift=stop").catchUp()
	db.exec("create table u (id int)")
	f.catchUp()
	db.exec("alter table u add primary key (id)", "insert into u values (1)")
	f.catchUp().expect(`c {"id":1}`)

	// A running feed meets the row ahead of its next look.
	db.exec("create table v (id int)")
	f.catchUp().start().awaitStreaming()
	db.exec("alter table v add primary key (id); insert into v values (2)")
	f.awaitRecords(2)
	f.expect(inserted(1, 2)...)
}
