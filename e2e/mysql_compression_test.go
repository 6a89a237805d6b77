package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

const myCompress = "set binlog_transaction_compression = on"

func TestMySQLCompressedTransactionsGiveTheSameEvents(t *testing.T) {
	myBoth(t, func(_ *testing.T, db *database) {
		db.exec("create table t (id int primary key, v text, b varbinary(9))")
		f := fileFeed(db).catchUp()
		text := strings.Repeat("żółć😀", 100)
		db.exec(myCompress, "begin", "insert into t values (1, '"+text+"', x'00ff80')", "insert into t values (2, '', '')", "savepoint s",
			"update t set v = 'a' where id = 2", "update t set v = 'b' where id = 2", "commit")
		myExpectLogged(db, "Transaction_payload")
		f.catchUp()
		db.exec("delete from t where id = 2")
		myExpectImages(f.catchUp(), `> b="AP+A" id=1 v="`+text+`"`, `> b="" id=2 v=""`, `b="" id=2 v="" > b="" id=2 v="a"`,
			`b="" id=2 v="a" > b="" id=2 v="b"`, `b="" id=2 v="b" >`)
		myExpectDistinctSources(f)
	})
}

func TestMySQLKillInsideACompressedTransactionLosesAndRepeatsNothing(t *testing.T) {
	db := myDatabase(t, myTable)
	f := fileFeed(db).catchUp()
	db.exec(myCompress, db.insertRange("t", 1, 30000))
	myKillAtFirstRows(f, f.start())
	f.catchUp().expect(inserted(1, 30000)...)
	myExpectDistinctSources(f)
}

// Random bytes stay large, so the payload takes two packets.
func TestMySQLLargeCompressedTransactionWaitsOnDisk(t *testing.T) {
	db := myDatabase(t, myTable, "create table noise (id int, v blob)")
	f := mySelect(fileFeed(db), "!*.noise").catchUp()
	db.exec(myCompress, "begin", myInsert(1), db.insertRange("noise", 1, 18000, "random_bytes(1024)"), myInsert(2), "commit", myInsert(3))
	f.env = []string{"TMPDIR=" + filepath.Join(t.TempDir(), "missing")}
	f.attempt().exits(1, "TMPDIR", "nothing is lost")
	f.env = nil
	f.catchUp().expect(inserted(1, 3)...)
}

func TestMariaDBCompressedRowsAndStatementsGiveTheSameEvents(t *testing.T) {
	db := mariaOwn(t, "--log-bin-compress", "--log-bin-compress-min-len=10")
	db.exec("alter table t add v text")
	f := fileFeed(db).catchUp()
	text := strings.Repeat("żółć😀", 1000)
	myPrepare(db, "'x'", "insert into t values (1, '"+text+"'), (2, 'short but enough')")
	f.catchUp()
	db.exec("xa commit 'x'", "update t set v = 'b' where id = 1", "delete from t where id = 2", "truncate table t")
	myExpectLogged(db, "Write_rows_compressed", "Update_rows_compressed", "Delete_rows_compressed", "Query_compressed")
	myExpectImages(f.catchUp(), `> id=1 v="`+text+`"`, `> id=2 v="short but enough"`, `id=1 v="`+text+`" > id=1 v="b"`, `id=2 v="short but enough" >`, ">")
}
