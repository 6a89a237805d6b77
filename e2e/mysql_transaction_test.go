package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const myMyISAM = "create table m (id int primary key) engine = MyISAM"

// myWithMyISAM runs a test on servers that let a transaction write to MyISAM, which MySQL does only without GTIDs.
func myWithMyISAM(t *testing.T, test func(*testing.T, *database)) {
	for name, server := range map[string]func(*testing.T) *testserver.Database{"8.0": sharedMySQL80, "8.4": sharedMySQL, "mariadb": sharedMariaDB} {
		t.Run(name, func(t *testing.T) { test(t, newDatabase(t, server(t))) })
	}
}

func TestMySQLMyISAMAndAriaWritesAreDeliveredWhateverTheTransactionDoes(t *testing.T) {
	myWithMyISAM(t, func(_ *testing.T, db *database) {
		db.exec(myTable, myMyISAM, "create table a (id int primary key) engine = MyISAM /*M! engine = Aria */", "create table g (id int primary key)",
			"create trigger copy after insert on g for each row insert into a values (new.id)")
		f := fileFeed(db).catchUp()
		db.exec("insert into m values (1)", "begin", "insert into t values (99)", "insert into a values (2)", "rollback",
			"begin", "savepoint first", "insert into t values (99)", "insert into m values (3)", "rollback to first", "insert into t values (4)", "commit",
			"begin", "insert into g values (5)", "rollback")
		f.catchUp().expect(inserted(1, 5)...)
	})
}

func TestMySQLRowsUndoneToASavepointAreNotDelivered(t *testing.T) {
	myWithMyISAM(t, func(t *testing.T, db *database) {
		db.exec("create table t (id int primary key, v text)", myMyISAM)
		for width, spills := range map[string]bool{"1": false, "30000": true} {
			db.exec("truncate t", "truncate m")
			f := fileFeed(db).catchUp()
			rows := func(first, last int) string { return db.insertRange("t", first, last, "repeat('x', "+width+")") }
			db.exec("begin", rows(3, 3), "savepoint `a b`", rows(4, 100), "savepoint `é``b`", rows(1000, 1100), "savepoint c", "insert into m values (1)",
				rows(1101, 1101), "rollback to `E``B`", rows(101, 200), "set sql_mode = ansi_quotes", "savepoint c", rows(1102, 1102), "insert into m values (2)",
				"set sql_quote_show_create = 0", "rollback to c", "release savepoint `a b`", rows(201, 201), "commit")
			if db.isMariaDB() {
				myExpectLogged(db, "ROLLBACK TO `E``B`", "ROLLBACK TO c")
			}
			if spills {
				f.env = []string{"TMPDIR=" + filepath.Join(t.TempDir(), "missing")}
				f.attempt().exits(1, "TMPDIR", "nothing is lost")
				f.env = nil
			}
			f.catchUp().expect(inserted(1, 201)...)
		}
	})
}

func TestMySQLRowsOfATransactionThatUsedATemporaryTableAndRolledBackAreNotDelivered(t *testing.T) {
	myWithMyISAM(t, func(_ *testing.T, db *database) {
		db.exec("create table t (id int primary key, v text)")
		f := fileFeed(db).catchUp()
		db.exec("begin", db.insertRange("t", 100, 200, "repeat('x', 60000)"), "create temporary table x (id int) engine = MyISAM", "rollback",
			"begin", "insert into t values (1, '')", "savepoint s", "insert into t values (98, '')", "insert into x values (1)", "rollback to s", "commit",
			"begin", "insert into t values (99, '')", "drop temporary table x", "rollback", "insert into t values (2, '')")
		if db.isMariaDB() {
			myExpectLogged(db, "Query ROLLBACK")
		}
		f.catchUp().expect(inserted(1, 2)...)
	})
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
func TestMySQLInsertOfNothingButDefaultsIsOneRow(t *testing.T) {
	for _, server := range []*testserver.Database{sharedMySQL80(t), sharedMySQL(t), sharedMySQL9(t)} {
		db := newDatabase(t, server)
		db.exec("create table t (a int default 7)")
		f := fileFeed(db).catchUp()
		db.exec("set binlog_row_image = minimal", "begin", "insert into t () values ()", "insert into t () values ()", "commit")
		if server.Exec(db.name, "set binlog_row_image = minimal", "insert into t () values (), ()") == nil {
			t.Error("the server has logged two such rows in one statement")
		}
		myExpectImages(f.catchUp(), ">", ">")
	}
}

func TestMySQLRowLargerThanAPacket(t *testing.T) {
	for _, db := range []*database{myDatabase(t), newDatabase(t, sharedMariaDB(t))} {
		db.exec("create table t (id int primary key, v longtext, w longtext)")
		f := fileFeed(db).catchUp()
		db.exec("insert into t values (1, repeat('ab', 4500000), concat(repeat('ab', 4500000), 'z'))", "insert into t values (2, '', '')")
		half := strings.Repeat("ab", 4_500_000)
		myExpectImages(f.catchUp(), `> id=1 v="`+half+`" w="`+half+`z"`, `> id=2 v="" w=""`)
	}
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

func TestMySQLLoadDataLoggedAsAStatementStopsOnlyAFeedThatItMayTouch(t *testing.T) {
	rows := filepath.Join(t.TempDir(), "rows")
	must(t, os.WriteFile(rows, []byte("2\n"), 0o644))
	for _, db := range []*database{myOwn(t, "--secure-file-priv="), mariaOwn(t)} {
		db.exec("create database other", "create table other.u (id int)")
		f := fileFeed(db).catchUp()
		load := func(table string) string { return "load data infile '" + rows + "' into table " + table }
		db.exec("set binlog_format = statement", "use other", load("u"))
		db.exec("insert into t values (1)", "set binlog_format = statement", load("t"))
		if db.isMariaDB() { // which does not log the databases that a statement reaches through triggers
			myTakeOffer(f, f.attempt().exits(1, "through other.u"))
		}
		f.attempt().exits(1, db.name+".t", "binlog_format=ROW")
		f.expect(inserted(1, 1)...)
	}
}

func TestMySQLPartialJSONUpdatesGiveTheWholeDocument(t *testing.T) {
	long := `"` + strings.Repeat("x", 200) + `"`
	db := myDatabase(t, "create table t (id int primary key, a json, n int, b json)",
		`insert into t values (1, '[1,`+long+`]', 0, '{"k":1,"z":`+long+`}'), (2, null, 0, '{"k":2,"z":`+long+`}')`)
	f := fileFeed(db).catchUp()
	db.exec("set binlog_row_value_options = partial_json", "update t set a = json_replace(a, '$[0]', 5), b = json_remove(b, '$.k')",
		"update t set a = '[]', b = json_set(b, '$.z', 'y') where id = 1",
		"set binlog_row_image = minimal", "update t set n = 1, b = json_set(b, '$.z', 'y') where id = 2")
	myExpectLogged(db, "Update_rows_partial")
	in := strings.NewReplacer("LONG", long).Replace
	myExpectImages(f.catchUp(),
		in(`a=[1,LONG] b={"k":1,"z":LONG} id=1 n=0 > a=[5,LONG] b={"z":LONG} id=1 n=0`),
		in(`a=null b={"k":2,"z":LONG} id=2 n=0 > a=null b={"z":LONG} id=2 n=0`),
		in(`a=[5,LONG] b={"z":LONG} id=1 n=0 > a=[] b={"z":"y"} id=1 n=0`),
		`id=2 > id=2 n=1`)
}

func TestMySQLOldestAndNewestVersionsLogWhatTheFeedReads(t *testing.T) {
	for _, version := range []string{"8.0", "9"} {
		t.Run(version, func(t *testing.T) {
			db := newDatabase(t, own(testserver.StartMySQLVersion(version, append(testserver.MySQLWithGTIDs(),
				"--binlog-transaction-compression", "--binlog-row-value-options=partial_json")...))(t))
			db.exec("create table t (id int primary key, j json)")
			f := fileFeed(db).catchUp()
			db.exec(`insert into t values (1, '["aaaaaaaaaaaaaaaaaaaa",1]')`)
			myPrepare(db, "'v'", "update t set j = json_set(j, '$[1]', 2)")
			f.catchUp()
			db.exec("flush binary logs", "xa commit 'v'", "delete from t")
			myExpectLogged(db, "Transaction_payload")
			before, after := `id=1 j=["aaaaaaaaaaaaaaaaaaaa",1]`, `id=1 j=["aaaaaaaaaaaaaaaaaaaa",2]`
			myExpectImages(f.catchUp(), "> "+before, before+" > "+after, after+" >")
		})
	}
}

func TestMySQL9LogsCascadesAndTheFeedDeliversThem(t *testing.T) {
	db := newDatabase(t, sharedMySQL9(t))
	db.exec(myTable, "create table child (id int primary key, parent int, foreign key (parent) references t (id) on delete cascade)",
		myInsert(1), "insert into child values (2, 1)")
	f := mySelect(fileFeed(db), db.name+".child").catchUp()
	db.exec("delete from t")
	myExpectImages(f.catchUp(), "id=2 parent=1 >")
}
