package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestSeekSkipsOneTransactionAndSaysWhich(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(_ *testing.T, db *database) {
		db.exec("create table t (id int primary key)", "create table u (id int primary key)")
		f := fileFeed(db)
		f.do("seek", "next").exits(2, "has no checkpoint")
		f.catchUp().do("seek", "next").exits(0).says("has no change to skip")
		db.exec("begin", db.insertRange("t", 1, 3), "insert into u values (1)", "commit", "insert into t values (4)")
		f.do("seek", "now", "--dry-run").exits(0).says("would move", "skips 5 changes in 2 transactions")
		f.do("seek", "next").exits(0).awaitLog("moved the feed", 1).says("skips 4 changes in transaction ", db.schema()+".t: 3 changes", db.schema()+".u: 1 change")
		f.catchUp().expect(inserted(4, 4)...)
		f.do("status").exits(0).says("Moved", "skips 4 changes")

		running := f.start().awaitStreaming()
		f.do("seek", "now").exits(1, "stop it first")
		db.exec("insert into t values (5)")
		f.awaitRecords(2)
		running.kill()
		f.do("seek", "nxt").exits(2, "use next, now")
		f.do("seek", "2999-01-01T00:00:00Z").exits(2, "future")
	})
}

func TestSeekFollowsTheSchemaChangesThatItSkips(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec("create table t (id int primary key, old int)")
		f := fileFeed(db).catchUp()
		db.exec("insert into t values (1, 1)", "alter table t rename column old to young", "insert into t values (2, 2)")
		between := nextSecond()
		db.exec("insert into t values (3, 3)")
		f.do("seek", between).exits(0).says("skips 2 changes")
		f.catchUp().expect(inserted(3, 3)...)
		if after := f.records()[0].envelope(t).After; string(after["young"]) != "3" {
			t.Errorf("got %s", after)
		}
	})
}

func TestSeekGoesBackWhereTheLogAllows(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(_ *testing.T, db *database) {
		db.exec("create table t (id int primary key)")
		f := fileFeed(db).catchUp()
		db.exec("insert into t values (1)")
		position := f.catchUp().status(0).Position
		db.exec("insert into t values (2)")
		if f.catchUp(); db.isPostgres() {
			f.do("seek", "0/1").exits(2, "too early")
			return
		}
		f.do("seek", position).exits(0).says("delivered again")
		f.catchUp().expect(append(inserted(1, 2), inserted(2, 2)...)...)
	})
}

func TestSeekPassesALostSlotOrAPurgedLog(t *testing.T) {
	t.Parallel()
	for _, db := range []*database{newDatabase(t, sharedPostgres(t)), myOwn(t)} {
		db.exec("create table if not exists t (id int primary key)", "create table hidden (id int primary key, s varchar(20))")
		f := fileFeed(db).catchUp()
		if db.exec("insert into t values (1)", "alter table hidden rename to shown"); db.isPostgres() {
			eventually(t, "the slot to be free", func() bool {
				return db.server.Exec(db.name, "select pg_drop_replication_slot('"+f.name+"')") == nil
			})
		} else {
			eventually(t, "the log to be purged", func() bool {
				db.exec("flush binary logs")
				db.exec("purge binary logs to '" + myLogFile(db) + "'")
				return len(db.query("show binary logs")) == 1
			})
		}
		f.attempt().exits(1, "gap", "tailrace seek … now --repair")
		f.do("seek", "next").exits(1, "cannot be read")
		f.do("seek", "now").exits(0).says("not counted")
		db.exec("insert into t values (2)")
		f.attempt(hiding("mask", "hidden")...).exits(1, ".hidden was renamed to", "the mask of s")
		f.catchUp(hiding("mask", "(hidden|shown)")...).expect(inserted(2, 2)...)
		f.catchUp(hiding("mask", "hidden")...) // only the first run after the gap looks
	}
}

func TestSeekMovesToAnotherServerOnlyWhenTold(t *testing.T) {
	old, other := pgDatabase(t, "create table t (id int primary key)"), newDatabase(t, sharedPostgres17(t))
	other.exec("create table t (id int primary key)")
	f := fileFeed(old).catchUp()
	f.from = other.url()
	f.do("seek", "now").exits(1, "different server", "--other-server")
	f.do("seek", "now", "--other-server").exits(0)
	other.exec("insert into t values (1)")
	f.catchUp().expect(inserted(1, 1)...)
}

type deadLetter struct {
	ID, Reason, Table, Op string
	After                 map[string]json.RawMessage
	Message               *record
}

func readDeadLetters(t *testing.T, path string) (letters []deadLetter) {
	t.Helper()
	for line := range strings.Lines(string(fileContent(t, path))) {
		var letter deadLetter
		must(t, json.Unmarshal([]byte(line), &letter))
		letters = append(letters, letter)
	}
	return letters
}

func TestARejectedRowStopsTheFeedUntilItIsSkippedOrParked(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, v text)")
	f := kafkaFeed(db, sharedKafka(t).Addr()).catchUp()
	const large = "insert into t values (%d, repeat('x', 2000000))"
	db.exec("insert into t values (1)", fmt.Sprintf(large, 2), "insert into t values (3)", "begin", fmt.Sprintf(large, 4), "insert into t values (5)", "commit")
	f.attempt().exits(1, "too large", "dead-letter=URL", "tailrace seek … next")
	f.expect(inserted(1, 1)...)
	f.do("seek", "next").exits(0).says("skips 1 change")

	path := filepath.Join(t.TempDir(), "rejected.jsonl")
	f.attempt("--with", "dead-letter=file:"+filepath.Join(path, "missing", "x")).exits(2, "dead letters")
	f.attempt("--with", "dead-letter=file:"+path).exits(0).awaitLog("parked a dead letter", 1)
	f.catchUp("--with", "dead-letter=file:"+path).expect(slices.Concat(inserted(1, 1), inserted(3, 3), inserted(5, 5))...)
	letters := readDeadLetters(t, path)
	if len(letters) != 1 || letters[0].Table != "public.t" || !strings.Contains(letters[0].Reason, "too large") ||
		len(letters[0].Message.envelope(t).After["v"]) != 2000002 {
		t.Errorf("the dead letters are %.300v", letters)
	}
	f.do("status").exits(0).says("1 dead letter")
}

func TestTheCapOnRetainedWALGivesUpTheSlotWhileTheSinkIsStuck(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, own(testserver.StartPostgres())(t))
	db.exec("create table t (id int primary key)", "insert into t values (1), (2)", "create schema other", "create table other.filler (v text)")
	f := fileFeed(db, "--start", "snapshot", "--tables", "public.t", "--with", "slot.max.wal=16MiB").catchUp()
	f.attempt("--with", "slot.max.wal=1MB").exits(2, "at least 16MiB")
	db.exec("delete from t where id = 1", "insert into t values (3)", "insert into other.filler select repeat('x', 1000) from generate_series(1, 20000)")

	must(t, os.Rename(f.file, f.file+".away"))
	f.attempt().exits(1).awaitLog("gave up the log", 1)
	if slots := db.value("select count(*) from pg_replication_slots"); slots != "0" {
		t.Fatalf("%s slots are left", slots)
	}
	must(t, os.Rename(f.file+".away", f.file))
	pgExpectRows(f.catchUp(), "t", "select * from t")
	f.do("status").exits(0).says("the log was given up or lost")
}
