package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// myRandomTable returns the definitions of an id and of the wanted columns, and the values of some rows.
func myRandomTable(db *database, r myRandom, count int, wanted func(sqlType string) bool) (definitions string, rows []string) {
	columns := slices.DeleteFunc(r.columns(db), func(c myRandomColumn) bool { return !wanted(c.sqlType) })
	definitions = "id int not null"
	for i, c := range columns {
		definitions += fmt.Sprintf(", c%d %s", i, c.sqlType)
	}
	for id := range count {
		row := fmt.Sprint(id)
		for _, c := range columns {
			row += ", " + []string{"null", c.literal()}[min(r.IntN(8), 1)]
		}
		rows = append(rows, row)
	}
	return definitions, rows
}

// apply runs a script through the server's own client, which starts with hostile settings.
func (db *database) apply(script string) {
	db.t.Helper()
	if db.isPostgres() {
		db.client("set standard_conforming_strings = off; set timezone = 'Asia/Tokyo';\n"+script, "psql", "--set", "ON_ERROR_STOP=1", db.name)
	} else {
		db.client(script, "mysql", "--default-character-set=latin1", "--init-command=set time_zone = '+09:00', sql_mode = 'ANSI,TRADITIONAL'")
	}
}

// contents gives every byte of some tables, in an order that does not depend on how they are stored.
func (db *database) contents(tables ...string) (rows []string) {
	for _, table := range tables {
		query := "select * from " + table
		if db.isPostgres() {
			query = "select tableoid, r::text from " + table + " r"
		}
		for _, row := range db.query(query) {
			rows = append(rows, fmt.Sprintf("%s %q", table, row))
		}
	}
	slices.Sort(rows)
	return rows
}

// expectUndone requires that an undo of the statements restores the tables, and that their SQL then does them again.
func (db *database) expectUndone(tables []string, statements ...string) {
	t := db.t
	t.Helper()
	forward := fileFeed(db, "--format", "sql", "--with", "lines=values").catchUp()
	flags := []string{"run", "--from", db.url(), "--format", "sql", "--with", "undo", "--name", forward.name, "--start", "earliest"}
	if !db.isPostgres() {
		flags = append(flags, "--start", myEnd(db))
	}
	before := db.contents(tables...)
	db.exec(statements...)
	after := db.contents(tables...)
	undo := tailrace(t, nil, flags...).exits(0).stdout.String()
	forward.catchUp()
	db.apply(undo)
	expectSomeLines(t, db.contents(tables...), before)
	db.apply(string(fileContent(t, forward.file)))
	expectSomeLines(t, db.contents(tables...), after)
}

func TestMySQLUndoRestoresValuesOfEveryType(t *testing.T) {
	t.Parallel()
	for _, server := range []*testserver.Database{sharedMySQL(t), sharedMariaDB(t)} {
		t.Run(string(server.Kind), func(t *testing.T) {
			db := myPassingDatabase(t, server)
			definitions, rows := myRandomTable(db, myRandom{rand.New(rand.NewPCG(4, 4))}, 40, func(string) bool { return true })
			db.exec("set sql_mode = ''", "create table t ("+definitions+", primary key (id))", "create table keyless ("+definitions+")",
				"insert into t values ("+strings.Join(rows, "), (")+")", "insert into keyless select * from t where id < 20")
			db.expectUndone([]string{"t", "keyless"}, "set sql_mode = ''", "insert into keyless select * from t where id >= 10", "delete from keyless where id < 5",
				"update keyless set id = id + 100 where id < 15", "delete from t where id % 2 = 0", "update t set id = id + 100")
		})
	}
}

func TestUndoKeepsTheTypesInsideMySQLsJSON(t *testing.T) {
	t.Parallel()
	db := myDatabase(t, "create table t (id int primary key, j json)", "create table keyless (j json)",
		"create view kinds as select id, json_type(j) whole, json_type(j->'$[0]') first from t")
	for id, value := range []string{
		"1.50", "-12345678901234567890.123456789012", "date'2024-02-29'", "time'-30:59:58.5'", "timestamp'2024-02-29 01:02:03'", "x'cafe'",
		"0.1e0 + 0.2e0", "1.7976931348623157e308", "-2.2250738585072014e-308", "9.87654321987654e-5", "1e0",
	} {
		db.exec(fmt.Sprintf(`insert into t values (%d, cast(%s as json)), (%[1]d + 100, json_array(%[2]s, null, true, ~0, json_array(), repeat('x', 999),
			json_object('a"\\:\'', '\\1\'), (', '', %[2]s)))`, id, value))
	}
	db.exec("insert into keyless select j from t", "insert into t values (50, json_array(1, time'838:00:00'))")
	db.expectUndone([]string{"t", "keyless", "kinds"}, "set binlog_row_value_options = partial_json",
		"update t set j = json_set(j, '$[1]', date'2000-01-01') where id > 105", "delete from t where id < 106", "insert into keyless select j from t", "delete from keyless limit 22")
}

func TestPostgresUndoRestoresValuesOfEveryType(t *testing.T) {
	var columns, values string
	for i, c := range pgRandomTypes {
		columns, values = columns+fmt.Sprintf(", v%d %s, a%[1]d %s[]", i, c[0]), values+fmt.Sprintf(", case when n(9) > 0 then (%s)::%s end, array[(%[1]s)::%s]", c[1], c[0])
	}
	db := pgDatabase(t, pgTypeSetup, pgRandomFunctions, "create table t (id int primary key"+columns+")", "create table keyless (like t)",
		"alter table t replica identity full", "alter table keyless replica identity full", "select setseed(0.25)",
		"insert into t select g"+values+" from generate_series(1, 40) g", "insert into keyless select * from t where id < 20")
	db.expectUndone([]string{"t", "keyless"}, "insert into keyless select * from t where id >= 10", "delete from keyless where id < 5",
		"update keyless set id = id + 100 where id < 15", "delete from t where id % 2 = 0", "update t set id = id + 100")
}

func TestUndoCopesWithWhatTheServerDoesByItself(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(_ *testing.T, db *database) {
		const text = `'); drop table t; -- \\ ''x''`
		odd, tables := "`a``\n;b`", []string{"t", "child", "twins"}
		if db.isPostgres() {
			odd = "\"a\"\"\n;b\""
			db.exec("create table t (id int generated always as identity primary key, "+odd+" text, n int unique, twice int generated always as (2 * n) stored)",
				"create table heir (primary key (id)) inherits (t)", "create table child (id int primary key, parent int references t on delete cascade)",
				"create table twins (v text, n numeric)", "insert into twins values ('a', 1.0), ('a', 1.00)")
			for _, table := range append(tables, "heir") {
				db.exec("alter table " + table + " replica identity full")
			}
			db.exec("insert into heir (id, n) values (1, 7), (2, 8)")
		} else {
			db.exec("create table t (id int auto_increment primary key, "+odd+" text, n int unique, twice int as (2 * n) stored, half int as (n div 2),"+
				"at timestamp default '2001-01-01' on update current_timestamp)", "create table child (id int primary key, parent int, foreign key (parent) references t (id))",
				"create table twins (v varchar(9), n int)", "insert into twins values ('A', 1), ('a ', 1)", "set sql_mode = 'NO_AUTO_VALUE_ON_ZERO'", "insert into t (id) values (0)")
		}
		db.exec("insert into t ("+odd+", n) values ("+"'"+strings.ReplaceAll(text, "'", "''")+"', 1), ('two\nlines', 2), (null, 3)", "insert into child values (1, 1)")
		own, children := "t", "delete from child"
		if db.isPostgres() {
			own, children = "only t", "select 1"
		}
		db.expectUndone(tables, "insert into twins values ('a', 1)", "begin", "update "+own+" set n = null where id = 1", "update "+own+" set n = 1 where id = 2",
			"commit", children, "delete from "+own+" where id < 2")
	})
}

func TestUndoTellsApartRowsThatShareADeferrableKey(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key deferrable, v text)", "alter table t replica identity full", "insert into t values (1, 'a'), (2, 'b')")
	db.expectUndone([]string{"t"}, "update t set id = id + 1")
}

func TestUndoRefusesWhatItCannotRestoreAndPrintsNothing(t *testing.T) {
	t.Parallel()
	myAll(t, func(t *testing.T, db *database) {
		db.exec("create table t (id int primary key, v int)", "insert into t values (1, 1), (2, 2), (3, 3)")
		undo := func(flags []string, statements ...string) *process {
			start := myEnd(db)
			db.exec(statements...)
			return tailrace(t, nil, append([]string{"run", "--from", db.url(), "--format", "sql", "--with", "undo", "--start", start}, flags...)...)
		}
		path := filepath.Join(t.TempDir(), "undo.sql")
		undo([]string{"--to", "file:" + path}, "update t set v = 7 where id = 1", "delete from t where id = 1").exits(0)
		want := fmt.Sprintf("INSERT INTO `%s`.`t` (`id`, `v`) VALUES (1, 7);UPDATE `%[1]s`.`t` SET `v` = 1 WHERE `id` = 1;COMMIT;", db.name)
		if lines := strings.Split(string(fileContent(t, path)), "\n"); len(lines) != 8 || lines[3]+lines[5]+lines[6] != want {
			t.Errorf("got %q", lines)
		}
		undo([]string{"--to", "file:" + path}).exits(2, "not an empty file")
		must(t, os.Remove(path))
		undo(with("column.exclude.list=.*v")).exits(2, "as they were logged")
		undo(nil, "delete from t where id = 2", "set binlog_row_image = minimal", "delete from t").exits(1, "lacks column v", "binlog_row_image=FULL").prints("")
		undo(nil, myInsert(4), "alter table t add w int").exits(1, "altered").prints("")
		undo(nil, myInsert(5), "truncate t").exits(1, "TRUNCATE").prints("")
		if db.isMariaDB() {
			undo(nil, "create or replace table t (id int primary key)").exits(1, "replaced").prints("")
		}
		undo(nil, "drop database "+db.name, "create database "+db.name).exits(1, "database is dropped").prints("")
	})
}

func TestSQLLeavesForeignKeysOffWhereTheClientDid(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(_ *testing.T, db *database) {
		db.exec("create table t (id int primary key)", "create table child (id int primary key, foreign key (id) references t (id) on update cascade)",
			"insert into t values (1), (2), (3)", "insert into child values (1), (2), (3)")
		db.expectUndone([]string{"t", "child"}, "set foreign_key_checks = 0", "delete from t where id = 1", "delete from child where id = 1",
			"update t set id = 20 where id = 2", "set foreign_key_checks = 1", "update t set id = 30 where id = 3")
	})
}

func TestSQLPassesDDLOnAsItsClientMeantIt(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(t *testing.T, db *database) {
		create := "create table t (id int primary key)"
		db.exec(create)
		f := fileFeed(db, "--format", "sql", "--with", "lines=values").catchUp()
		drop := "drop table parent, child"
		if db.isMariaDB() { // which takes them in order
			drop = "drop table child, parent"
		}
		db.exec("set sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'", `alter table "t" add "v" varchar(30) default 'c:\'`, "insert into t values (1, '; drop table t; ')",
			"create table parent (id int primary key)", "create table child (id int primary key, foreign key (id) references parent (id))", drop,
			"alter table t add w int /*!50100 default 5 */ -- why", "insert into t (id) values (2)")
		f.catchUp()
		want := db.contents("t")
		db.exec("drop table t", create)
		db.apply(string(fileContent(t, f.file)))
		expectSomeLines(t, db.contents("t"), want)
	})
}

func TestSQLRebuildsTablesFromACopyAndDDL(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(t *testing.T, db *database) {
		create := []string{"create table t (id int primary key, v int)", "create table child (id int primary key, foreign key (id) references t (id))"}
		db.exec(append(create, db.insertRange("t", 1, 5, "0"), "insert into child values (1)")...)
		f := fileFeed(db, "--format", "sql", "--with", "lines=values", "--start", "snapshot").catchUp()
		db.exec("alter table t\n add w text -- why\n", "update t set w = 'x'", "create table more select id from t", "truncate child", "rename table child to kid")
		f.catchUp("--with", "drift=warn")
		want := db.contents("t", "more", "kid")
		db.exec(append([]string{"drop table kid, more, t"}, create...)...)
		db.apply(string(fileContent(t, f.file)))
		expectSomeLines(t, db.contents("t", "more", "kid"), want)
	})
}
