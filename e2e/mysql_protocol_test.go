package e2e

import "testing"

func TestMariaDBStatementTimeLimitDoesNotReachTheFeed(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMariaDB(t))
	db.exec(myTable)
	f := fileFeed(db)
	user, url := myUser(db, "secret", "select, replication slave, replication client")
	db.exec("alter user " + user + " with max_statement_time 0.000001")
	f.from = url
	f.catchUp()
	db.exec(myInsert(1))
	f.catchUp().expect(inserted(1, 1)...)
}

// The server logs it because a temporary table cannot be rolled back.
func TestMySQLXATransactionThatIsLoggedWithoutBeingPreparedEnds(t *testing.T) {
	db := myDatabase(t, myTable)
	f := fileFeed(db).catchUp()
	db.exec("set binlog_format = statement, xa_detach_on_prepare = off", "xa start 'unprepared'", "create temporary table scratch (n int)",
		"xa end 'unprepared'", "xa rollback 'unprepared'", "drop temporary table scratch")
	myExpectLogged(db, "XA ROLLBACK X'756e7072657061726564'")
	db.exec(myInsert(1))
	f.catchUp().expect(inserted(1, 1)...)
}

// The server's sender does not notice that its file has been replaced by a shorter one of the same name.
func TestMySQLLogThatIsResetUnderARunningFeedIsAGap(t *testing.T) {
	t.Parallel()
	db := myOwn(t)
	for _, rotates := range []bool{true, false} {
		db.exec("reset binary logs and gtids", "truncate t")
		f := fileFeed(db)
		run := f.start("--with", map[bool]string{true: "timeout=5m", false: "timeout=2s"}[rotates]).awaitStreaming()
		db.exec(db.insertRange("t", 1, 500))
		f.awaitRecords(500)
		if db.exec("reset binary logs and gtids", myInsert(501)); rotates {
			db.exec("flush binary logs", myInsert(502))
		}
		run.exits(1, "reset", "gap")
		f.expect(inserted(1, 500)...)
	}
}
