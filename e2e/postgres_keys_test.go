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
	f := pgCopying(db).catchUp()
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
