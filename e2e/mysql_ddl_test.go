package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// expectSchemaChanges compares each schema change's type and table, written as ALTER t, or else its statement.
func expectSchemaChanges(f *feed, want ...string) {
	f.t.Helper()
	var got []string
	for _, r := range f.allRecords() {
		var event struct {
			DDL          string
			TableChanges []struct{ Type, ID string }
		}
		if must(f.t, json.Unmarshal(r.Value, &event)); len(event.TableChanges) > 0 {
			c := event.TableChanges[0]
			got = append(got, c.Type+" "+strings.Trim(strings.TrimPrefix(c.ID, `"`+f.db.name+`".`), `"`))
		} else if r.Topic == f.name {
			got = append(got, event.DDL)
		}
	}
	expectLines(f.t, got, want)
}

// The feed is stopped throughout, so the catalogue never has the schema that a row was written with.
func TestMySQLRowsHaveTheSchemaOfTheirMoment(t *testing.T) {
	steps := []struct{ sql, image string }{
		{"alter table a rename column v to w; insert into a values (1, 5)", "id=1 w=5"},
		{"/* x */ ALTER /*!50100 TABLE */ `a` add Z int unsigned first; insert into a values (4294967295, 2, 6)", "Z=4294967295 id=2 w=6"},
		{`set sql_mode = ansi_quotes; alter table "a" drop z, modify "W" enum('5', '6', '😀'); insert into a values (3, 3)`, `W="😀" id=3`},
		{"alter table a modify w enum('😀', '6', '5', '?'); insert into a values (4, 1)", `id=4 w="😀"`},
		{"rename table a to c, b to a; insert into a values (5, 7)", "id=5 v=7"},
		{"alter table tmp add n int, rename to d; insert into d values (6, 1, 2)", "id=6 n=2 v=1"},
		{"create table e as select id as copied from a", "copied=5"},
		{"set names latin1; alter table `\xe9` change v `\xe8` char(1) charset cp1251; insert into `\xe9` values (7, x'e6')", `id=7 è="ж"`},
		{"set names gbk; create table `x\x81\x60` (`\x81\x5c` int comment '\x81\x5c'); insert into `x\x81\x60` values (8)", "乗=8"},
		{"alter database character set greek; create table g (t text); insert into g values ('λ')", `t="λ"`},
		{"alter table g convert to character set utf16; insert into g values ('μ')", `t="μ"`},
		{"drop table g; create table g (other date); insert into g values ('2020-01-02')", `other="2020-01-02"`},
		{"create table if not exists h (a int); insert into h values (9)", "a=9"},
		{"create table i like c; insert into i values (10, 2)", `id=10 w="6"`},
	}
	onBothFamilies(t, func(_ *testing.T, db *database) {
		db.exec("create table a (id int primary key, v int)", "create table b like a", "create table tmp like a", "create table é like a")
		behind := mySelect(fileFeed(db), "!*.tmp").catchUp()
		stepwise := mySelect(fileFeed(db, "--with", "drift=warn", "--with", "new.tables=now"), "!*.tmp").catchUp()
		var want []string
		for _, step := range steps {
			db.exec(strings.Split(step.sql, "; ")...)
			stepwise.catchUp()
			want = append(want, "> "+step.image)
		}
		db.exec("drop database "+db.name, "create database "+db.name)
		for _, f := range []*feed{behind, stepwise} {
			myExpectImages(f.catchUp(), want...)
			expectSchemaChanges(f, "ALTER a", "ALTER a", "ALTER a", "ALTER a", "ALTER c", "ALTER a", "ALTER d", "CREATE e", "ALTER é", "CREATE x乣",
				"alter database character set greek", "CREATE g", "ALTER g", "DROP g", "CREATE g", "CREATE h",
				"CREATE i", "drop database "+db.name, "create database "+db.name)
		}
	})
}

func TestMySQLTablesFromOtherDatabasesBringTheirSchemas(t *testing.T) {
	onBothFamilies(t, func(t *testing.T, db *database) {
		far := newDatabase(t, db.server)
		far.exec("create table template (a int)", "create table old (b int)")
		f := fileFeed(db, "--with", "new.tables=now").catchUp()
		db.exec("create table t like "+far.name+".template", "insert into t values (1)", "alter table t rename column a to z",
			"create table "+far.name+".staged (c int)", "rename table "+far.name+".staged to u", "insert into u values (2)", "drop table u",
			"rename table "+far.name+".old to v", "insert into v values (3)")
		myExpectImages(f.catchUp(), "> a=1", "> c=2", "> b=3")
	})
}

func TestMySQLDDLThatIsNotUnderstoodFallsBackOnTheCatalogueOrStops(t *testing.T) {
	db := myDatabase(t, myTable, "create table u like t")
	f := fileFeed(db).catchUp()
	const unclear = "alter table %s add v text, convert to charset latin1"
	db.exec(fmt.Sprintf(unclear, "t"), "insert into t values (1, 'é')")
	f.attempt().awaitLog("not understood", 1).exits(0)
	db.exec(fmt.Sprintf(unclear, "u"), "insert into u values (2, 'x')", "alter table u rename column v to w", "insert into t values (3, '')")
	myTakeOffer(f, f.attempt().exits(1, db.name+".u", "later DDL")).catchUp()
	myExpectImages(f, `> id=1 v="é"`, `> id=3 v=""`)
}

func TestMySQLSettingsThatChangeWhatDDLMeans(t *testing.T) {
	db := myDatabase(t)
	f := fileFeed(db).catchUp()
	db.exec("set sql_generate_invisible_primary_key = on", "create table t (v int)", "insert into t values (5)", "create table u select v from t",
		"set sql_mode = real_as_float", "create table r (id int key, r real)", "insert into r values (2, 1.5)",
		"set explicit_defaults_for_timestamp = off", "create table s (id int key, at timestamp default '2020-01-02')", "insert into s values (3, default)")
	myExpectImages(f.catchUp(), "> my_row_id=1 v=5", "> my_row_id=1 v=5", "> id=2 r=1.5", `> at="2020-01-02T00:00:00Z" id=3`)
	if all := f.allRecords(); !regexp.MustCompile(`"name":"at".*"optional":false`).Match(all[len(all)-2].Value) {
		t.Errorf("the TIMESTAMP is not NOT NULL: %s", all[len(all)-2].Value)
	}
}

func TestMySQLBooleanKeepsANumberThatIsNeitherTrueNorFalse(t *testing.T) {
	db := myDatabase(t)
	f := fileFeed(db, "--format", "debezium").catchUp()
	db.exec("create table t (id bool primary key, v boolean)", "insert into t values (1, 0), (0, -2), (7, 1)", "update t set v = 1 where id = 0", "update t set id = 5 where id = 1")
	myExpectImages(f.catchUp(), "> id=true v=false", "> id=false v=-2", "> id=7 v=true", "id=false v=-2 > id=false v=1", "id=true v=false >", "> id=5 v=false")
}

func TestMariaDBsOwnDDL(t *testing.T) {
	db := newDatabase(t, sharedMariaDB(t))
	db.exec("create sequence early", "create table t (id int primary key default next value for early, j json, long_key text unique)")
	f := fileFeed(db).catchUp()
	db.exec("insert into t (j) values ('[1]')", "create sequence late", "do nextval(late)", "drop sequence late",
		"set binlog_alter_two_phase = on", "alter table t add v int, drop long_key", "insert into t values (2, null, 7), (3, null, 7)")
	if err := db.server.Exec(db.name, "set binlog_alter_two_phase = on", "alter table t add w int, add unique (v)"); err == nil {
		t.Fatal("the ALTER was to be rolled back")
	}
	db.exec("set statement lock_wait_timeout = 9 for alter table t drop j", "insert into t values (4, 8)", "create or replace table t select 5 as n",
		"create table history (id int) with system versioning", "insert into history values (1)", "insert into t values (6)")
	myTakeOffer(f, f.attempt().exits(2, db.name+".history", "SYSTEM VERSIONING")).catchUp()
	myExpectImages(f, "> id=1 j=[1] long_key=null", "> id=2 j=null v=7", "> id=3 j=null v=7", "> id=4 v=8", "> n=5", "> n=6")
	fileFeed(db).attempt().exits(2, db.name+".history", "SYSTEM VERSIONING")
}

func TestMySQLTablesThatCascadesChangeAreNamed(t *testing.T) {
	onBothFamilies(t, func(t *testing.T, db *database) {
		db.exec(myTable, "create table early (p int, foreign key (p) references t (id) on delete cascade)", "create table plain (p int, foreign key (p) references t (id))")
		f := fileFeed(db)
		if log := f.attempt().awaitLog(db.name+".early", 1).exits(0).stderr.String(); strings.Contains(log, "plain") {
			t.Errorf("a table without a cascade is named:\n%s", log)
		}
		db.exec("create table late (p int, foreign key (p) references t (id) on update set null)")
		f.attempt().awaitLog(db.name+".late", 1).exits(0)
	})
}

func TestMySQLSchemaChangesEqualDebeziums(t *testing.T) {
	for _, server := range []*testserver.Database{sharedMySQLGTID(t), sharedMariaDB(t)} {
		t.Run(string(server.Kind), func(t *testing.T) {
			got, want := readBesideDebezium(t, server, "ddl.mysql.sql")
			// Debezium's row is left over from the last change of rows.
			for i, r := range want {
				if strings.Contains(string(r.Value), `"tableChanges":[`) {
					want[i].Value = regexp.MustCompile(`"row":\d+`).ReplaceAll(r.Value, []byte(`"row":0`))
				}
			}
			expectSameMessages(t, got, want)
		})
	}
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
			"create procedure p() truncate t; call p()", "truncate t\x00", "truncate é", "set names latin1; truncate \xe9"}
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
		// Under endless DDL the table may never keep still for its schema to be read, and then the feed must stop.
		f.catchUp()
		time.Sleep(100 * time.Millisecond)
		p := f.attempt()
		if eventually(t, "the run to end", func() bool { return !p.running() }); !strings.Contains(p.stderr.String(), "caught up") {
			p.exits(1, "later DDL")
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
	f := mySelect(fileFeed(db, "--with", "new.tables=now"), db.name+".t").catchUp()
	db.exec("insert into t values (1)", "insert into u values (90)")
	f.catchUp()
	db.exec("insert into u values (2)", "insert into t values (3)")
	mySelect(f, db.name+".typo").attempt().exits(2, "matches no table")
	mySelect(f, db.name+".*").catchUp()
	db.exec("insert into t values (91)", "alter table t add v int", "insert into u values (4)")
	mySelect(f, db.name+".u").catchUp()

	db.exec("insert into t values (92, 0)", "alter table t rename column v to w", "insert into u values (5)")
	db.exec("insert into t values (6, 0)")
	myExpectImages(mySelect(f, db.name+".*").catchUp(), "> id=1", "> id=2", "> id=3", "> id=4", "> id=92 v=0", "> id=5", "> id=6 w=0")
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
		f.attempt().exits(1, "do not fit its schema", "dictionary=reread")
		f.catchUp("--with", "dictionary=reread").expect(inserted(1, 1)...)
	}
}

func TestMySQLOddNames(t *testing.T) {
	db := myDatabase(t)
	for _, name := range []string{"a`b", "a.b", `q"'\`, "Ünï 表", "table", "1e3", "a,b", "T", "t"} {
		quoted := "`" + strings.ReplaceAll(name, "`", "``") + "`"
		db.exec("create table " + quoted + " (" + quoted + " int primary key)")
		f := fileFeed(db).catchUp()
		db.exec("insert into "+quoted+" values (1)", "truncate "+quoted, "alter table "+quoted+" comment 'x'")
		db.exec("insert into " + quoted + " values (2)")
		f.catchUp().expect(fmt.Sprintf("c {%q:1}", name), "t null", fmt.Sprintf("c {%q:2}", name))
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
	db.exec("insert into ORDERS values (1)", "insert into secret values (9)", "truncate OrDeRs", "alter table ITEMS add v int", "insert into items values (2, 0)",
		"create table NEW like ITEMS", "insert into New values (3, 0)")
	f.catchUp().expect(`c {"id":1}`, "t null", `c {"id":2}`, `c {"id":3}`)
	if topic := f.records()[3].Topic; topic != f.name+"."+db.name+".new" {
		t.Errorf("a table that the server calls new has the topic %s", topic)
	}
}
