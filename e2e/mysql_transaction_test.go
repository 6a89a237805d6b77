package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const myMyISAM = "create table m (id int primary key) engine = MyISAM"

func TestMySQLMyISAMWritesAreDeliveredWhateverTheTransactionDoes(t *testing.T) {
	db := myDatabase(t, myTable, myMyISAM)
	f := fileFeed(db).catchUp()
	db.exec("insert into m values (1)", "begin", "insert into t values (99)", "insert into m values (2)", "rollback",
		"begin", "savepoint first", "insert into t values (99)", "insert into m values (3)", "rollback to first", "insert into t values (4)", "commit")
	f.catchUp().expect(inserted(1, 4)...)
}

// myWithSavepoints leaves the ids 1 to 201, if undo and a savepoint's name roll back to it.
func myWithSavepoints(db *database, width, undo string) {
	db.t.Helper()
	rows := func(first, last int) string { return db.insertRange("t", first, last, "repeat('x', "+width+")") }
	db.exec("begin", rows(3, 3), "savepoint `a b`", rows(4, 100), "savepoint b", rows(1000, 1100), "savepoint c", "insert into m values (1)",
		rows(1101, 1101), undo+"B", rows(101, 200), "savepoint b", rows(1102, 1102), "insert into m values (2)", undo+"b",
		"release savepoint `a b`", rows(201, 201), "commit")
}

func TestMySQLRowsUndoneToASavepointAreNotDelivered(t *testing.T) {
	db := myDatabase(t, "create table t (id int primary key, v text)", myMyISAM)
	f := fileFeed(db).catchUp()
	myWithSavepoints(db, "1", "rollback to ")
	f.catchUp().expect(inserted(1, 201)...)
}

// After a write that cannot be undone, some versions log the undone rows and then ROLLBACK TO. This one does so only
// among statements, so a savepoint of the same length stands in for it, and is rewritten.
func TestMySQLRowsBeforeALoggedRollbackToAreNotDelivered(t *testing.T) {
	server := own(testserver.StartMySQL("--binlog-checksum=NONE"))(t)
	for width, spills := range map[string]bool{"1": false, "60000": true} {
		db := newDatabase(t, server)
		db.exec("create table t (id int primary key, v text)", myMyISAM)
		f := fileFeed(db).catchUp()
		myWithSavepoints(db, width, "savepoint __")
		myRewriteLog(db, func(file []byte) {
			copy(file, bytes.ReplaceAll(file, []byte("SAVEPOINT `__"), []byte("ROLLBACK TO `")))
		})
		if spills {
			f.env = []string{"TMPDIR=" + filepath.Join(t.TempDir(), "missing")}
			f.attempt().exits(1, "TMPDIR", "nothing is lost")
			f.env = nil
		}
		f.catchUp().expect(inserted(1, 201)...)
	}
}

func TestMySQLColumnsLeftOutOfAnImageAreAbsentAndNotNull(t *testing.T) {
	db := myDatabase(t, "create table t (id int primary key, a int default 7, b text, c int)")
	f := fileFeed(db).catchUp()
	db.exec("set binlog_row_image = minimal", "insert into t (id, b) values (1, 'x')", "update t set a = null", "update t set id = 2",
		"set binlog_row_image = noblob", "update t set c = 5", "update t set b = 'y'", "delete from t")
	myExpectImages(f.catchUp(), `> b="x" id=1`, `id=1 > a=null id=1`, `id=1 >`, `> id=2`,
		`a=null c=null id=2 > a=null c=5 id=2`, `a=null c=5 id=2 > a=null b="y" c=5 id=2`, `a=null c=5 id=2 >`)
}

// With a minimal image such a row has no bytes at all.
func TestMySQLInsertOfNothingButDefaultsStopsTheFeed(t *testing.T) {
	db := myDatabase(t, "create table t (a int default 7)")
	f := fileFeed(db).catchUp()
	db.exec("set binlog_row_image = minimal", "insert into t () values ()")
	f.attempt().exits(1, "without any column", "MINIMAL")
}

func TestMySQLRowLargerThanAPacket(t *testing.T) {
	db := myDatabase(t, "create table t (id int primary key, v longtext)")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (1, concat(repeat('ab', 9000000), 'z'))", "insert into t values (2, '')")
	myExpectImages(f.catchUp(), `> id=1 v="`+strings.Repeat("ab", 9_000_000)+`z"`, `> id=2 v=""`)
}

func TestMySQLHiddenInvisibleAndGeneratedColumns(t *testing.T) {
	db := myDatabase(t, `create table t (id int primary key, j json, s varchar(9), secret int invisible default 4, twice int as (id * 2) virtual,
			thrice int as (id * 3) stored, d date, index ((lower(s))), unique ((id + 1), s), index ((d + interval 1 day)), index ((id / 3)), index ((id * 1e0)),
			index ((cast(j->'$.n' as unsigned array))), index ((cast(j->'$.s' as char(9) array))), index ((cast(j->'$.n' as decimal(5, 2) array))),
			index ((cast(j->'$.d' as date array))), index ((cast(j->'$.d' as datetime(3) array))), index ((cast(j->'$.t' as time array))))`,
		"alter table t add z int default 9", "set sql_generate_invisible_primary_key = on", "create table keyless (v int)")
	f := fileFeed(db).catchUp()
	db.exec(`insert into t (id, j, s, d) values (1, '{"n":[1,2],"s":["a"]}', 'Q', '2020-01-02')`, "update t set s = 'R'", "delete from t",
		"insert into keyless values (5)")
	row := `d="2020-01-02" id=1 j={"n":[1,2],"s":["a"]} s="Q" secret=4 thrice=3 twice=2 z=9`
	updated := strings.Replace(row, "Q", "R", 1)
	myExpectImages(f.catchUp(), "> "+row, row+" > "+updated, updated+" >", "> my_row_id=1 v=5")
}

func TestMySQLKeyIsThePrimaryOrElseTheServersChoice(t *testing.T) {
	db := myDatabase(t, "create table p (a int, b int, c int not null unique, primary key (b, a))",
		"create table u (a int unique, b int not null, c int not null, unique z (c, b))", "create table n (a int unique)")
	f := fileFeed(db).catchUp()
	db.exec("insert into p values (1, 2, 3)", "insert into u values (1, 2, 3)", "insert into n values (1)")
	f.catchUp().expect(`c {"b":2,"a":1}`, `c {"c":3,"b":2}`, `c null`)
}

func TestMySQLWriteLoggedAsAStatementStopsTheFeed(t *testing.T) {
	for name, write := range map[string]string{
		"directly":           "insert into t values (2)",
		"through a view":     "insert into v values (2)",
		"through a trigger":  "insert into DB_other.fires values (2)",
		"through a function": "do f()",
	} {
		t.Run(name, func(t *testing.T) {
			db := myDatabase(t, myTable, "create view v as select * from t")
			in := strings.NewReplacer("DB", db.name).Replace
			db.exec(in("create database DB_other"), in("create table DB_other.fires (id int)"), in("create table DB_other.plain (id int)"),
				in("create trigger DB_other.copy after insert on DB_other.fires for each row insert into DB.t values (new.id)"),
				"create function f() returns int deterministic begin insert into t values (2); return 1; end")
			f := fileFeed(db).catchUp()
			db.exec("set binlog_format = statement", in("insert into DB_other.plain values (rand() + @x)"), "set binlog_format = row", "insert into t values (1)",
				"set binlog_format = statement", in(write))
			f.attempt().exits(1, "binlog_format=ROW")
			f.expect(inserted(1, 1)...)
			myTakeOffer(f, f.attempt().exits(1, "binlog_format=ROW")).catchUp()
		})
	}
}

func TestMySQLXAOnACapturedTableStopsTheFeed(t *testing.T) {
	myBoth(t, func(_ *testing.T, db *database) {
		db.exec(myTable, "create table other (id int)")
		f := mySelect(fileFeed(db), "!*.other").catchUp()
		prepare := func(id, write string) { db.exec("xa start "+id, write, "xa end "+id, "xa prepare "+id) }
		prepare("'a'", "insert into other values (1)")
		prepare("'b', 'c d', 3", "insert into other values (2)")
		f.catchUp()
		db.exec("flush binary logs", "xa commit 'b', 'c d', 3", "xa rollback 'a'", "xa start 'e'", "insert into other values (3)", "xa end 'e'",
			"xa commit 'e' one phase", "insert into t values (1)")
		f.catchUp()

		prepare("'f'", "insert into t values (2)")
		begunSince := fileFeed(db).catchUp()
		db.exec("xa commit 'f'")
		for range 2 {
			begunSince.attempt().exits(1, "XA", "was prepared before")
		}
		failed := f.attempt().exits(1, "XA", db.name+".t")
		myTakeOffer(f, failed).catchUp().expect(inserted(1, 1)...)
	})
}

func TestMySQLUnsupportedFormsOfLoggingStopTheFeed(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "rows"), []byte("2\n"), 0o644))
	server := own(testserver.StartMySQL("--secure-file-priv="))(t)
	for cause, statements := range map[string][]string{
		"compressed":   {"set binlog_transaction_compression = on", "insert into t values (2, json_array(repeat('x', 1000)))"},
		"partial JSON": {"set binlog_row_value_options = partial_json", "update t set j = json_set(j, '$[0]', 'y')"},
		"LOAD DATA":    {"set binlog_format = statement", "load data infile '" + dir + "/rows' into table t (id)"},
	} {
		db := newDatabase(t, server)
		db.exec("create table t (id int primary key, j json)")
		f := fileFeed(db).catchUp()
		db.exec("insert into t values (1, json_array('x', repeat('x', 1000)))")
		db.exec(statements...)
		for range 2 {
			f.attempt().exits(1, cause, "tailrace drop")
		}
		f.expect(inserted(1, 1)...)
	}
}
