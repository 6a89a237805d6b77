package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// mariaTear leaves the log as a crash does while the server is writing a statement's transaction to it: cut off at the
// start of its last rows, or so many bytes into them.
func mariaTear(db *database, statement string, into int, lost string) {
	db.t.Helper()
	db.exec(statement)
	path, size := filepath.Join(db.value("select @@datadir"), myLogFile(db)), myLastEvent(db, "Write_rows")+into
	db.server.Kill()
	must(db.t, os.Truncate(path, int64(size)))
	must(db.t, db.server.Start())
	db.exec("set sql_log_bin = 0", lost)
}

// MySQL removes a transaction that a crash has cut off from its log. MariaDB only rolls it back.
func TestMariaDBTransactionThatACrashCutOffIsPassedOver(t *testing.T) {
	t.Parallel()
	db := mariaOwn(t, "--innodb-flush-log-at-trx-commit=1")
	first := myLogFile(db)
	db.exec(myInsert(1))
	early, late, moved := fileFeed(db).catchUp(), fileFeed(db).catchUp(), fileFeed(db).catchUp()
	myPrepare(db, "'x'", myInsert(5))
	// With a write that is not flushed, recovery needs the file before the rotation too.
	db.exec("set global innodb_flush_log_at_trx_commit = 0", "set sql_log_bin = 0", myInsert(100))
	db.exec("flush binary logs", myInsert(2))
	mariaTear(db, db.insertRange("t", 101, 5000), 0, "delete from t where id >= 100")
	db.exec(myInsert(3))
	// A crash so soon after a rotation makes the server list the GTIDs from before it, where a feed that fails over would begin.
	db.exec("set global server_id = 2")
	moved.catchUp().expect(inserted(2, 3)...)
	db.exec("set global server_id = 1")
	mariaTear(db, db.insertRange("t", 101, 5000), 30, "delete from t where id >= 100")
	early.catchUp().expect(inserted(2, 3)...)
	mariaTear(db, "create table u (id int primary key) select 7 id", 10, "drop table u")
	early.catchUp()
	db.exec("create table u (name char, id int primary key)", "insert into u values ('a', 4)", "xa commit 'x'")
	early.catchUp().expect(inserted(2, 5)...) // it has searched the torn files for the XA transaction
	late.catchUp().expect(inserted(2, 5)...)

	archive := t.TempDir()
	archiveAll(db, archive)
	copies, _ := myCopyLogs(db, first)
	for _, dir := range []string{archive, copies} {
		replay := fileFeed(db)
		replay.from = "binlog:" + dir
		replay.catchUp("--start", "earliest").expect(inserted(1, 5)...)
	}

	// A damaged length looks the same to the server, but transactions come after it.
	db.exec(myInsert(6))
	path, offset := filepath.Join(db.value("select @@datadir"), myLogFile(db)), myLastEvent(db, "Write_rows")
	db.exec(myInsert(7))
	db.server.Kill()
	must(t, db.server.Start())
	file := fileContent(t, path)
	file[offset+11]++
	must(t, os.WriteFile(path, file, 0o600))
	late.attempt().exits(1, filepath.Base(path), "gap")
	late.expect(inserted(2, 5)...)
}
