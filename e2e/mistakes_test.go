package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestAMistypedTableOnALaterRunLosesNothing(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec("create table orders (id int primary key)", "create table other (id int primary key)")
		f, schema := fileFeed(db), db.schema()
		f.catchUp("--tables", schema+".orders", "--tables", schema+".other")
		db.exec("insert into orders values (1)")
		f.attempt("--tables", schema+".order,"+schema+".other").exits(2, "matches no table", "lacks "+schema+".orders")
		f.catchUp().expect(inserted(1, 1)...)
		if log := f.attempt("--tables", schema+".other").exits(0).stderr.String(); !strings.Contains(log, "no longer capturing") {
			t.Errorf("a table left the feed without a word:\n%s", log)
		}
	})
}

func TestAnotherDatabaseNeitherMovesNorStopsAFeed(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec("create table t (id int primary key)")
		f := kafkaFeed(db, sharedKafka(t).Addr())
		running, mistaken := f.start().awaitStreaming(), *f
		mistaken.from = newDatabase(t, db.server).url()
		mistaken.attempt().exits(1, "different server or database", "another --name")
		db.exec("insert into t values (1)")
		f.awaitRecords(1)
		if !running.running() {
			t.Errorf("the healthy feed has ended:\n%s", &running.stderr)
		}
	})
}

func TestAFileIsNotTakenOverWithoutItsCheckpoint(t *testing.T) {
	db := newDatabase(t, sharedMySQL(t))
	db.exec("create table t (id int primary key)")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (1)")
	elsewhere := *f.catchUp()
	elsewhere.state = t.TempDir()
	db.exec("insert into t values (2)")
	elsewhere.attempt().exits(2, "whose checkpoint is not here", "--state")
	f.catchUp().expect(inserted(1, 2)...)

	must(t, os.RemoveAll(f.state))
	f.attempt().exits(2, "tailrace drop")
	if log := f.drop().exits(0).stderr.String(); !strings.Contains(log, "found no checkpoint") {
		t.Errorf("drop does not say that it found nothing:\n%s", log)
	}
	f.catchUp()
	db.exec("insert into t values (3)")
	f.catchUp().expect(inserted(1, 3)...)
}

func TestDropSparesDebeziumsSlot(t *testing.T) {
	db := newDatabase(t, sharedPostgres(t))
	f := fileFeed(db, "--with", "publication.name=dbz_publication")
	db.exec("create publication dbz_publication for all tables", "select pg_create_logical_replication_slot('"+f.name+"', 'pgoutput')")
	f.attempt().exits(2, "no checkpoint for it")
	f.drop().exits(2, "may be something else's")
	if db.value("select count(*) from pg_replication_slots where slot_name = '"+f.name+"'") != "1" {
		t.Error("the slot is gone")
	}
}

func TestRowsWrittenUnderAPassingNameAreDelivered(t *testing.T) {
	db := newDatabase(t, sharedPostgres(t))
	db.exec("create table t (id int primary key)")
	f := fileFeed(db, "--tables", "public.t").catchUp()
	db.exec("alter table t rename to aside", "insert into aside values (1)", "alter table aside rename to t", "insert into t values (2)")
	// The first went to the passing name's topic, so a copy makes the table's own whole.
	f.catchUp("--with", "snapshot.max.threads=1").expect(append(inserted(1, 2), copied(1, 2)...)...)
}
