package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

// myPrepare runs the statements in an XA transaction, prepares it and disconnects.
func myPrepare(db *database, xid string, statements ...string) {
	db.t.Helper()
	conn := db.connect()
	id, err := conn.Query("select connection_id()")
	must(db.t, err)
	must(db.t, conn.Exec(slices.Concat([]string{"xa start " + xid}, statements, []string{"xa end " + xid, "xa prepare " + xid})...))
	must(db.t, conn.Close())
	// Until then MariaDB lets no other connection settle it.
	eventually(db.t, "the connection to end", func() bool {
		return db.value("select id from information_schema.processlist where id = "+id[0][0]) == ""
	})
}

func myInsert(id int) string { return fmt.Sprintf("insert into t (id) values (%d)", id) }

func TestMySQLXARowsAreDeliveredAtTheirCommitWheneverTheFeedRuns(t *testing.T) {
	myAll(t, func(_ *testing.T, db *database) {
		db.exec("create table t (id int primary key, v text)", myInsert(500), myInsert(600)) // they bound the lock that undoing 550 leaves
		myPrepare(db, "'before'", myInsert(105))
		db.exec("flush binary logs")
		live, stepwise, late := fileFeed(db), fileFeed(db).catchUp(), fileFeed(db).catchUp()
		live.start().awaitStreaming()
		myPrepare(db, "'large'", db.insertRange("t", 4, 103, "repeat('x', 60000)"), "savepoint s", myInsert(550), "rollback to s", myInsert(104))
		myPrepare(db, "'b', 'c d', 3", myInsert(2))
		myPrepare(db, "'reused'", myInsert(999))
		db.exec(myInsert(1))
		stepwise.catchUp().expect(inserted(1, 1)...)
		db.exec("xa rollback 'reused'", "flush binary logs")
		myPrepare(db, "'reused'", myInsert(106))
		db.exec("xa commit 'b', 'c d', 3", "xa start 'one'", myInsert(3), "xa end 'one'", "xa commit 'one' one phase")
		stepwise.catchUp().expect(inserted(1, 3)...)
		db.exec("xa commit 'large'", "xa commit 'before'", "xa commit 'reused'")
		live.awaitRecords(106)
		for _, f := range []*feed{live, stepwise.catchUp(), late.catchUp()} {
			f.expect(inserted(1, 106)...)
			myExpectDistinctSources(f)
		}
	})
}

func TestMySQLKillInsideAnXACommitLosesAndRepeatsNothing(t *testing.T) {
	myAll(t, func(_ *testing.T, db *database) {
		db.exec(myTable)
		f := fileFeed(db).catchUp()
		myPrepare(db, "'k'", db.insertRange("t", 1, 30000))
		p := f.start().awaitStreaming()
		db.exec("xa commit 'k'")
		myKillAtFirstRows(f, p)
		f.catchUp().expect(inserted(1, 30000)...)
	})
}

func TestMySQLPurgedXAPrepareIsAGapUnlessItChangedNoCapturedTable(t *testing.T) {
	db := mariaOwn(t)
	db.exec("create table other (id int)")
	f := mySelect(fileFeed(db), "!*.other").catchUp()
	myPrepare(db, "'harmless'", "insert into other values (1)")
	myPrepare(db, "'undone'", myInsert(99))
	myPrepare(db, "'needed'", myInsert(2))
	f.catchUp()
	myPurge(db)
	db.exec("xa commit 'harmless'", "xa rollback 'undone'", myInsert(1), "xa commit 'needed'")
	for range 2 {
		f.attempt().exits(1, "XA transaction X'6e6565646564'", "gap", "binlog_expire_logs_seconds")
	}
	f.expect(inserted(1, 1)...)
}

func TestMySQLXAPreparedOnATableThatIsCapturedByItsCommitIsDelivered(t *testing.T) {
	db := myDatabase(t, myTable, "create table other (id int)")
	f := mySelect(fileFeed(db), db.name+".other").catchUp()
	myPrepare(db, "'wider'", myInsert(1))
	mySelect(f.catchUp(), db.name+".*").catchUp()
	db.exec("xa commit 'wider'")
	f.catchUp().expect(inserted(1, 1)...)
}

func TestMySQLStatementInAnXATransactionStopsAFeedThatCapturesItsTableByTheCommit(t *testing.T) {
	onBothFamilies(t, func(_ *testing.T, db *database) {
		db.exec(myTable, "create table other (id int)")
		widened := mySelect(fileFeed(db), "!*.t").catchUp()
		conn := db.connect()
		must(db.t, conn.Exec("set binlog_format = statement", "xa start 'text'", myInsert(1), "xa end 'text'", "xa prepare 'text'"))
		younger, narrow := fileFeed(db).catchUp(), mySelect(fileFeed(db), "!*.t").catchUp()
		mySelect(widened.catchUp(), db.name+".*")
		must(db.t, conn.Exec("xa commit 'text'"))
		for _, f := range []*feed{widened, younger} {
			f.attempt().exits(1, db.name+".t", "binlog_format=ROW")
		}
		narrow.catchUp()
	})
}

// The run that widens the feed ends before it can move the checkpoint, which is inside a transaction.
func TestMariaDBXAIsDeliveredThoughTheRunThatCapturedItsTableFailed(t *testing.T) {
	db := newDatabase(t, sharedMariaDB(t))
	db.exec(myTable, "create table wide (id int primary key, n bigint unsigned, v text)")
	f := mySelect(fileFeed(db, "--format", "debezium", "--with", "schemas.enable=false", "--with", "new.tables=now"), db.name+".wide").catchUp()
	myPrepare(db, "'unmoved'", myInsert(101))
	db.exec(db.insertRange("wide", 1, 100, "if(i = 50, ~0, 0)", "repeat('x', 60000)"))
	f.attempt().exits(1, "bigint.unsigned.handling.mode")
	f.env = []string{"TMPDIR=" + filepath.Join(t.TempDir(), "missing")}
	mySelect(f, db.name+".*").attempt().exits(1, "TMPDIR")
	f.env = nil
	db.exec("xa commit 'unmoved'")
	f.catchUp(with("bigint.unsigned.handling.mode=precise")...).expect(inserted(1, 101)...)
}
