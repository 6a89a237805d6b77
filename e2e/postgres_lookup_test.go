package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// pgLookedUp names the tables whose updates came with the large value.
func pgLookedUp(f *feed) string {
	var tables []string
	for _, r := range f.records() {
		if e := r.envelope(f.t); e.Op == "u" && e.After["big"] != nil {
			tables = append(tables, strings.Trim(string(e.Source["table"]), `"`)+"="+string(e.After["big"][1]))
		}
	}
	return strings.Join(tables, " ")
}

// pgLargeRow makes a table whose one row has a key and a value that is stored out of line.
func pgLargeRow(table, keyType, key string) string {
	return fmt.Sprintf(`create table %s ("the ""key""" %s primary key, big text storage external, n int); insert into %[1]s values (%[3]s, repeat('x', 9000));`, table, keyType, key)
}

func TestPostgresLooksARowUpByAKeyOfAnyType(t *testing.T) {
	db := pgDatabase(t, "create extension citext", "create extension ltree", "create type mood as enum ('calm')", "create domain feeling as mood", "create type pair as (a int, b text)")
	var tables, want []string
	for i, key := range [][2]string{
		{"text", `'it''s $1; --'`}, {"text storage external", "repeat('k', 2200)"}, {"char(4)", "'ab'"}, {"bit(3)", "'101'"}, {"bytea", `'\x00ff'`}, {"float4", "0.1"},
		{"numeric(6,2)", "1.5"}, {"money", "1234.5"}, {"timetz", "'01:02:03+05:45'"}, {"timestamptz", "'0044-03-15 12:00 BC'"}, {"interval", "'1 mon -2 days'"},
		{"citext", "'Ab'"}, {"ltree", "'a.b'"}, {"feeling", "'calm'"}, {"pair", "row(1, 'a b')"}, {"varchar(3)[]", "'{a,b}'"}, {"int4range", "'[1,5)'"},
	} {
		table := fmt.Sprint("t", i)
		db.exec(pgLargeRow(table, key[0], key[1]))
		tables, want = append(tables, "update "+table+" set n = 1"), append(want, table+"=x")
	}
	f := fileFeed(db, "--with", "unlogged=lookup").catchUp()
	db.exec(tables...)
	if got := pgLookedUp(f.catchUp()); got != strings.Join(want, " ") {
		t.Errorf("looked up %s", got)
	}
}

func TestPostgresLooksUpOnlyWhatIsStillThere(t *testing.T) {
	changes := [][2]string{
		{"newer", "update newer set big = 'y'"},
		{"renamed", "alter table renamed rename to aside"},
		{"inherited", "create table other.child () inherits (inherited); insert into other.child values (1, 'z')"},
		{"deleted", "delete from deleted"},
		{"dropped", "drop table dropped"},
		{"replaced", "alter table replaced set schema other; delete from other.replaced; create view replaced as select 1 as \"the \"\"key\"\"\", 'z' as big"},
		{"narrowed", "alter table narrowed drop big"},
		{"retyped", "alter table retyped alter big type int using 1"},
	}
	db := pgDatabase(t, "create schema other")
	for _, c := range changes {
		db.exec(pgLargeRow(c[0], "int", "1"))
	}
	f := fileFeed(db, "--with", "unlogged=lookup", "--with", "skipped.operations=d", "--tables", "public.*").catchUp()
	for _, c := range changes {
		db.exec("update "+c[0]+" set n = 1", c[1])
	}
	if got := pgLookedUp(f.catchUp()); got != "newer=y newer=y renamed=x inherited=x" || len(f.records()) != len(changes)+1 {
		t.Errorf("looked up %s, in %d records", got, len(f.records()))
	}
}

func TestPostgresLookupNamesThePrivilegeThatItLacks(t *testing.T) {
	db := pgDatabase(t, pgLargeRow("t", "int", "1"), "create publication p for table t", "alter table t enable row level security")
	role := pgRole(db, "replication")
	f := fileFeed(db, "--with", "unlogged=lookup", "--with", "publication.name=p")
	f.from = pgURLAs(db, role+":s3cret%2Fpw")
	f.catchUp()
	db.exec("update t set n = 1")
	f.attempt().exits(2, "GRANT SELECT ON public.t")
	db.exec("grant select on t to " + role)
	f.attempt().exits(2, "row-level security", "BYPASSRLS")
	db.exec("alter role " + role + " bypassrls")
	if got := pgLookedUp(f.catchUp()); got != "t=x" {
		t.Errorf("looked up %s", got)
	}
}

func TestPostgresKeyChangeNeverTurnsALargeValueIntoNull(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, big text storage external)", "insert into t values (1, repeat('x', 9000))")
	marked, lookedUp := fileFeed(db).catchUp(), fileFeed(db, "--with", "unlogged=lookup").catchUp()
	db.exec("update t set id = 2")
	pgExpectChanges(marked.catchUp(), `t d {"id":1} id=1 -`, pgInsert("t", 2))
	pgExpectChanges(lookedUp.catchUp(), `t d {"id":1} id=1 -`, `t c {"id":2} - big="`+strings.Repeat("x", 39)+",id=2")
}

func TestPostgresNeverLooksUpAValueOlderThanItsEvent(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t, "synchronous_standby_names=absent", "synchronous_commit=local")
	db.exec(pgLargeRow("large", "int", "1"))
	f, writer := fileFeed(db, "--with", "unlogged=lookup"), db.connect()
	f.start().awaitStreaming()
	committed := make(chan error)
	go func() {
		committed <- writer.Exec("set synchronous_commit = on", "update large set big = repeat('y', 9000); update large set n = 1")
	}()
	f.awaitRecords(2)
	db.exec("select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep'")
	must(t, <-committed)
	db.exec("update large set n = 2")
	f.awaitRecords(3)
	if got := pgLookedUp(f); got != "large=y large=y" {
		t.Errorf("looked up %s", got)
	}
}
