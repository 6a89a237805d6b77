package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestMySQLDDLOnACapturedTableStopsTheFeedAndTheOfferedFixWorks(t *testing.T) {
	for _, ddl := range []string{
		"alter table a rename column v to w",
		"/* x */ ALTER /*!50100 TABLE */ `a` add z int first",
		`set sql_mode = ansi_quotes; alter table "a" drop v`,
		"create unique index i on a (v)",
		"drop table a, b",
		"rename table a to c, b to a",
		"alter table tmp rename to c",
		"create table c as select * from a",
		"set names latin1; alter table `\xe9` add z int",
		"set names latin1; drop table `\xe9`",
	} {
		t.Run(ddl, func(t *testing.T) {
			db := myDatabase(t, myTable, "create table a (id int primary key, v int)", "create table b like a", "create table tmp like a", "create table é like a")
			f := mySelect(fileFeed(db), "!*.tmp").catchUp()
			db.exec("insert into a values (1, 5)", ddl, "insert into t values (2)")
			f.attempt().exits(1, "by DDL")
			myExpectImages(f, "> id=1 v=5")
			myExpectImages(myTakeOffer(f, f.attempt().exits(1, "by DDL")).catchUp(), "> id=1 v=5", "> id=2")
		})
	}
}

func TestMySQLDroppedDatabaseStopsTheFeed(t *testing.T) {
	myBoth(t, func(t *testing.T, db *database) {
		gone := newDatabase(t, db.server)
		db.exec(myTable)
		gone.exec(myTable, "create table u like t")
		f := mySelect(fileFeed(db), db.name+".*,"+gone.name+".*").catchUp()
		db.exec("insert into "+gone.name+".t values (1)", "drop database "+gone.name, "insert into t values (2)")
		myTakeOffer(f, f.attempt().exits(1, "by DDL")).catchUp().expect(inserted(1, 2)...)
	})
}

func TestMySQLOtherDDLNeverStopsTheFeed(t *testing.T) {
	myBoth(t, func(t *testing.T, db *database) {
		db.exec(myTable)
		f := fileFeed(db).catchUp()
		other, user := newDatabase(t, db.server), uniqueName("user")
		other.exec(myTable, "alter table t add v int comment 'rename to "+db.name+".t'", "create index i on t (v)", "create table c like "+db.name+".t",
			"create table s select * from "+db.name+".t", "create table s2 select 1 as a", "rename table t to u", "truncate u", "drop table u",
			"set names gbk", "create table `\xb0\xa1` (id int)", "truncate `\xb0\xa1`", "drop database "+other.name)
		db.exec("create view v as select * from t", "alter view v as select id from t", "rename table v to w", "drop view w",
			"create procedure p() begin truncate t; drop table t; end", "alter procedure p comment 'x'", "drop procedure p",
			"create function f() returns int deterministic return 1", "drop function f",
			"create trigger g before insert on t for each row set @a = 1", "drop trigger g",
			"create event e on schedule every 1 day disable do delete from t", "drop event e",
			"create user "+user, "grant select on t to "+user, "set password for "+user+" = 'x'", "revoke select on t from "+user,
			"rename user "+user+" to "+user+"x", "drop user "+user+"x", "flush privileges", "flush tables",
			"analyze table t", "analyze table t update histogram on id", "optimize table t", "alter database "+db.name+" character set latin1",
			"create table if not exists t (other int)", "drop table if exists missing", "create temporary table tmp (id int)", "drop temporary table tmp",
			"insert into t values (1)")
		f.catchUp().expect(inserted(1, 1)...)
	})
}

func TestMySQLTruncateInEverySpelling(t *testing.T) {
	myBoth(t, func(t *testing.T, db *database) {
		db.exec(myTable, "create table é like t")
		f := fileFeed(db).catchUp()
		spellings := []string{"truncate t", "TRUNCATE TABLE `t`", "/* a */ Truncate # b\n table -- c\n " + db.name + " . t", "/*!50000 truncate*/`t`",
			`set sql_mode = ansi_quotes; truncate "t"`, "use mysql; truncate `" + db.name + "`.`t`", "prepare s from 'truncate t'; execute s",
			"create procedure p() truncate t; call p()", "truncate é", "set names latin1; truncate \xe9"}
		for _, sql := range spellings {
			db.exec(sql)
		}
		f.catchUp().expect(slices.Repeat([]string{"t null"}, len(spellings))...)
		for i, r := range f.records() {
			if table := string(r.envelope(t).Source["table"]); (table == `"é"`) != (i >= len(spellings)-2) {
				t.Errorf("%q truncated %s", spellings[i], table)
			}
		}
	})
}

// Each row holds the number that is in its column's name, so a schema from the wrong moment shows.
func TestMySQLFirstSchemaIsTiedToItsPositionUnderConcurrentDDL(t *testing.T) {
	db := myOwn(t, "--sync-binlog=1", "--binlog-group-commit-sync-delay=20000")
	db.exec("create table r (c0 int)")
	stop, migration := make(chan struct{}), db.connect()
	var migrating sync.WaitGroup
	migrating.Go(func() {
		for n := 0; ; n++ {
			select {
			case <-stop:
				return
			default:
			}
			insert := fmt.Sprintf("insert into r values (%d)", n)
			if err := migration.Exec(append(slices.Repeat([]string{insert}, 4), fmt.Sprintf("alter table r rename column c%d to c%d", n, n+1))...); err != nil {
				t.Error(err)
				return
			}
		}
	})
	defer migrating.Wait()
	defer close(stop)
	for delivered, runs := 0, 0; delivered == 0 || runs < 12; runs++ {
		if runs == 200 {
			t.Fatal("no run has delivered a row")
		}
		f := fileFeed(db)
		if p := f.start().exits(1); !strings.Contains(p.stderr.String(), "kept changing") {
			p.exits(1, "by DDL")
		}
		for _, r := range f.records() {
			for name, value := range r.envelope(t).After {
				if delivered++; name != "c"+string(value) {
					t.Fatalf("column %s holds %s", name, value)
				}
			}
		}
	}
}

// A commit waits here between the log and the catalogue, so the feed starts after the CREATE and yet finds no table.
func TestMySQLTableCreatedAsTheFeedBeginsIsCaptured(t *testing.T) {
	db := myOwn(t, "--sync-binlog=1")
	db.exec("set global binlog_group_commit_sync_delay = 1000000")
	before, created := db.query("show binary log status")[0][1], make(chan error, 1)
	go func() { created <- db.server.Exec(db.name, "create table u like t") }()
	eventually(t, "the CREATE to be logged", func() bool { return db.query("show binary log status")[0][1] != before })
	f := fileFeed(db).catchUp()
	must(t, <-created)
	db.exec("set global binlog_group_commit_sync_delay = 0", "insert into u values (1)")
	f.catchUp().expect(inserted(1, 1)...)
}

func TestMySQLTablesCanBeNarrowedAndWidened(t *testing.T) {
	db := myDatabase(t, myTable, "create table u like t")
	f := mySelect(fileFeed(db), db.name+".t").catchUp()
	db.exec("insert into t values (1)", "insert into u values (90)")
	f.catchUp()
	db.exec("insert into u values (2)", "insert into t values (3)")
	mySelect(f, db.name+".typo").attempt().exits(2, "matches no table")
	mySelect(f, db.name+".*").catchUp()
	db.exec("insert into t values (91)", "alter table t add v int", "insert into u values (4)")
	mySelect(f, db.name+".u").catchUp()

	db.exec("insert into t values (92, 0)", "alter table t rename column v to w", "insert into u values (5)")
	myTakeOffer(f, mySelect(f, db.name+".*").attempt().exits(1, "cannot join the feed yet")).catchUp()
	db.exec("insert into t values (6, 0)")
	myExpectImages(mySelect(f, db.name+".*").catchUp(), "> id=1", "> id=2", "> id=3", "> id=4", "> id=5", "> id=6 w=0")
}

func TestMySQLTableThatTheUserCouldNotSeeIsReadOnceGranted(t *testing.T) {
	db := myDatabase(t, myTable, "create table u like t")
	f := fileFeed(db)
	user, url := myUser(db, "pw", "replication slave, replication client")
	db.exec("grant select on t to " + user)
	f.from = url
	f.catchUp()
	db.exec("begin", "insert into t values (1)", "insert into u values (2)", "commit")
	f.attempt().exits(2, db.name+".u", "GRANT SELECT")
	db.exec("grant select on u to " + user)
	f.catchUp().expect(inserted(1, 2)...)
}

func TestMySQLDDLThatIsNotInTheLogIsNoticedByTheRows(t *testing.T) {
	for _, ddl := range []string{"alter table t add v int", "alter table t modify id bigint"} {
		db := myDatabase(t, myTable)
		f := fileFeed(db).catchUp()
		db.exec("set sql_log_bin = 0", ddl, "set sql_log_bin = 1", "insert into t (id) values (1)")
		f.attempt().exits(1, "do not fit its schema")
	}
}

func TestMySQLOddNames(t *testing.T) {
	db := myDatabase(t)
	for _, name := range []string{"a`b", "a.b", `q"'\`, "Ünï 表", "table", "1e3", "a,b", "T", "t"} {
		quoted := "`" + strings.ReplaceAll(name, "`", "``") + "`"
		db.exec("create table " + quoted + " (" + quoted + " int primary key)")
		f := fileFeed(db).catchUp()
		db.exec("insert into "+quoted+" values (1)", "truncate "+quoted, "alter table "+quoted+" comment 'x'")
		f.attempt().exits(1, "table "+db.name+"."+name+" is")
		f.expect(fmt.Sprintf("c {%q:1}", name), "t null")
	}
}

func TestMySQLNamesIgnoreCaseWhereTheServerDoes(t *testing.T) {
	// The setting is fixed when the data folder is made.
	flags := []string{"--datadir=" + filepath.Join(t.TempDir(), "data"), "--lower-case-table-names=1"}
	mysqld := filepath.Join(myDatabase(t).value("select @@basedir"), "bin", "mysqld")
	if out, err := exec.Command(mysqld, append([]string{"--no-defaults", "--initialize-insecure"}, flags...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	db := newDatabase(t, own(testserver.StartMySQL(flags...))(t))
	db.exec("create table Orders (id int primary key)", "create table Secret like Orders", "create table Items like Orders")
	f := mySelect(fileFeed(db), strings.ToUpper(db.name)+".*,!*.Secret").catchUp()
	db.exec("insert into ORDERS values (1)", "insert into secret values (9)", "truncate OrDeRs", "alter table ITEMS add v int", "insert into orders values (2)")
	myTakeOffer(f, f.attempt().exits(1, "by DDL")).catchUp().expect(`c {"id":1}`, "t null", `c {"id":2}`)
}
