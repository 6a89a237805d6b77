package e2e

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestPostgresGivesTheSameFeedOnEveryVersion(t *testing.T) {
	for version, server := range map[string]func(*testing.T) *testserver.Database{
		"14": sharedPostgres14, "15": sharedPostgres15, "16": sharedPostgres16, "17": sharedPostgres17, "18": sharedPostgres,
	} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t, server(t))
			db.exec("create type mood as enum ('calm')", "create table t (id int primary key, big text, g int generated always as (id * 2) stored, m mood)",
				"alter table t alter big set storage external", "create table parent (id int primary key) partition by list (id)",
				"create publication p for all tables with (publish_via_partition_root)")
			flags := []string{pgSchemaChanges, "--with", "unlogged=lookup", "--with", "enable_output_virtual_generated_column=1"}
			kept, administered := fileFeed(db, flags...).catchUp(), fileFeed(db, append(flags, "--with", "publication.name=p")...).catchUp()
			db.exec("insert into t (id, big) values (1, repeat('x', 9000))", "update t set m = 'calm'", pgEmit(false, "outside"), pgEmit(true, "inside"),
				"create table p1 partition of parent default", "insert into parent values (1)", "delete from parent")
			kept.catchUp()
			db.exec("alter table t add n int", "update t set n = 1", "truncate parent")

			const row = `big="xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx,g=2,id=1,m=`
			for f, table := range map[*feed]string{kept: "p1", administered: "parent"} {
				pgExpectChanges(f.catchUp(), `t c {"id":1} - `+row+"null", `t u {"id":1} - `+row+`"calm"`, ` m {"prefix":"outside"} - -`, ` m {"prefix":"inside"} - -`,
					pgInsert(table, 1), table+` d {"id":1} id=1 -`, `t u {"id":1} - `+row+`"calm",n=1`, table+" t null - -")
			}
			pgExpectTimeline(kept, "c t", "u t", "m ", "m ", "CREATE p1 [id] [id]", "c p1", "d p1", "ALTER t [id] [id big g m n]", "u t", "t p1")
			pgExpectTimeline(administered, "c t", "u t", "m ", "m ", "c parent", "d parent", "ALTER t [id] [id big g m n]", "u t", "t parent")
			kept.drop().exits(0)
			administered.drop().exits(0)
			pgExpectObjects(db, "publication p")
		})
	}
}

// pgEncoded makes a database in another encoding than UTF-8.
func pgEncoded(t *testing.T, encoding string) *database {
	db := pgDatabase(t)
	must(t, db.server.Exec("", "drop database "+db.name, "create database "+db.name+" template template0 encoding '"+encoding+"'"))
	return db
}

func TestPostgresTurnsNamesAndValuesOfAnyEncodingIntoUTF8(t *testing.T) {
	for encoding, word := range map[string]string{"LATIN1": "größe", "WIN1251": "ключ", "EUC_JP": "注文", "SQL_ASCII": "größe"} {
		t.Run(encoding, func(t *testing.T) {
			db := pgEncoded(t, encoding)
			exec := func(sql string) { db.exec("set client_encoding = utf8", strings.ReplaceAll(sql, "WORD", word)) }
			exec("create type e as enum ('WORD'); create table WORD (WORD text primary key, e e, v text generated always as (WORD || '!') virtual)")
			f := fileFeed(db, pgSchemaChanges, "--tables", "public."+word, "--with", "unlogged=lookup", "--with", "enable_output_virtual_generated_column=1").catchUp()
			exec("insert into WORD values ('WORD', 'WORD'); select pg_logical_emit_message(true, 'WORD', '')")
			pgExpectChanges(f.catchUp(), strings.ReplaceAll(`WORD c {"WORD":"WORD"} - `, "WORD", word)+pgColumns(word+`="`+word+`"`, `e="`+word+`"`, `v="`+word+`!"`),
				` m {"prefix":"`+word+`"} - -`)
			pgExpectTimeline(f, "c "+word, "m ")
		})
	}
}

func TestPostgresStopsAtTextThatHasNoUTF8(t *testing.T) {
	db := pgEncoded(t, "SQL_ASCII")
	db.exec("create table t (id int primary key, v text)")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (1, 'plain')", `insert into t values (2, E'\xff')`)
	f.attempt().exits(1, "cannot be read as UTF-8", "after position")
	f.expect(inserted(1, 1)...)
}

func TestPostgresKeepsTypesOfOneNameApart(t *testing.T) {
	db := pgDatabase(t, "create schema a", "create schema b", "create type a.kind as enum ('one')", "create type b.kind as enum ('two')",
		"create type public.int4 as enum ('three')", "create table t (id int primary key, a a.kind, b b.kind, c public.int4)")
	f := fileFeed(db, "--format", "debezium").catchUp()
	db.exec("insert into t values (1, 'one', 'two', 'three')")
	value := string(f.catchUp().records()[0].Value)
	for column, label := range map[string]string{"a": "one", "b": "two", "c": "three"} {
		if want := `{"allowed":"` + label + `"},"field":"` + column + `"`; !strings.Contains(value, want) {
			t.Errorf("the event lacks %s: %s", want, value)
		}
	}
}

func TestPostgresDeliversPreparedAndSpilledTransactionsOnlyAsTheyCommit(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t, "max_prepared_transactions=4", "logical_decoding_work_mem=64kB")
	f := fileFeed(db).catchUp()
	db.exec("begin", db.insertRange("t", 2, 2000), "savepoint s", db.insertRange("t", 5000, 9000), "rollback to s", "insert into t values (2001)", "prepare transaction 'kept'",
		"begin", db.insertRange("t", 10_000, 14_000), "prepare transaction 'undone'",
		"begin", db.insertRange("t", 20_000, 24_000), "rollback", "insert into t values (1)")
	f.catchUp().expect(inserted(1, 1)...)
	db.exec("rollback prepared 'undone'", "commit prepared 'kept'")
	f.catchUp().catchUp().expect(inserted(1, 2001)...)
}
