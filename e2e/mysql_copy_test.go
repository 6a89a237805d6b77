package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
	"golang.org/x/sync/errgroup"
)

// myCopyFeed begins with a copy, under an account that can only read and replicate.
func myCopyFeed(db *database, flags ...string) *feed {
	f := copyingFeed(db, flags...)
	_, f.from = myUser(db, "secret", "select, replication slave, replication client")
	return f
}

// myRebuild plays a table's events, and returns the rows that they leave, in order, each as its values in the order of
// their columns' names.
func myRebuild(f *feed, table string) (rows []string) {
	f.t.Helper()
	text := func(image map[string]json.RawMessage) string {
		var values []string
		for _, name := range slices.Sorted(maps.Keys(image)) {
			values = append(values, strings.Trim(string(image[name]), `"`))
		}
		return strings.Join(values, " ")
	}
	keyed := map[string]string{}
	for _, r := range f.records() {
		if r.Topic != f.name+"."+f.db.name+"."+table || r.isTombstone() {
			continue
		}
		switch e := r.envelope(f.t); {
		case e.Op == "t":
			rows, keyed = nil, map[string]string{}
		case string(r.Key) != "null" && e.After != nil:
			keyed[string(r.Key)] = text(e.After)
		case string(r.Key) != "null":
			delete(keyed, string(r.Key))
		default:
			if e.Before != nil {
				i := slices.Index(rows, text(e.Before))
				if i < 0 {
					f.t.Fatalf("%s loses the row %s, which it does not have", table, text(e.Before))
				}
				rows = slices.Delete(rows, i, i+1)
			}
			if e.After != nil {
				rows = append(rows, text(e.After))
			}
		}
	}
	return slices.Sorted(slices.Values(slices.AppendSeq(rows, maps.Values(keyed))))
}

// myExpectRebuilt compares a table with its events. The columns are in the order of their names.
func myExpectRebuilt(f *feed, table, columns string) {
	f.t.Helper()
	var want []string
	for _, row := range f.db.query("select " + columns + " from " + table) {
		want = append(want, strings.Join(row, " "))
	}
	slices.Sort(want)
	expectLines(f.t, myRebuild(f, table), want)
}

// myOps counts each table's events, as in "t:r=2 t:t=1".
func myOps(f *feed) string {
	f.t.Helper()
	counts := map[string]int{}
	for _, r := range f.records() {
		if !r.isTombstone() {
			counts[r.Topic[strings.LastIndex(r.Topic, ".")+1:]+":"+r.envelope(f.t).Op]++
		}
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		words = append(words, fmt.Sprint(name, "=", counts[name]))
	}
	return strings.Join(words, " ")
}

func myExpectOps(f *feed, want string) {
	f.t.Helper()
	if got := myOps(f); got != want {
		f.t.Fatalf("got the events %s, want %s", got, want)
	}
}

func TestMySQLCopyGivesEachRowOnce(t *testing.T) {
	t.Parallel()
	myAll(t, func(_ *testing.T, db *database) {
		tables := map[string]string{
			"keyed":    "(id int primary key, v int)",
			"keyless":  "(id int, v int)",
			"nullable": "(id int unique, v int)",
			"uniq":     "(id int not null unique, v int)",
			"hidden":   "(id int default 0 invisible primary key, v int)",
			"parts":    "(id int primary key, v int) partition by hash (id) partitions 3",
			"isam":     "(id int primary key, v int) engine myisam",
			"isamless": "(id int, v int) engine myisam",
			"heap":     "(id int primary key, v int) engine memory",
		}
		if db.isMariaDB() {
			tables["aria"] = "(id int primary key, v int) engine aria"
			db.exec("create sequence s")
		}
		want := []string{"keyed:c=1"}
		for name, definition := range tables {
			db.exec("create table "+name+definition, db.insertRange(name+" (id, v)", 1, 1100, "i % 7"))
			want = append(want, name+":r=1100")
		}
		db.exec("create table nothing (id int primary key)", "create view seen as select * from keyed")
		f := myCopyFeed(db).catchUp()
		db.exec("insert into keyed values (0, 0)")
		slices.Sort(want)
		myExpectOps(f.catchUp(), strings.Join(want, " "))
		for name := range tables {
			myExpectRebuilt(f, name, "id, v")
		}
	})
}

// The documents have values that the server shows alike, and that the log does not.
func TestMySQLCopyGivesWhatTheLogDoesWhereAQueryShowsLess(t *testing.T) {
	t.Parallel()
	const document = `json_object('a', json_array(%[1]s, 1e10, json_object('b', 20000000.5, 'c', json_array(2.00000005e7, null))), 'bb', json_object('x', time'1:2:3', 'y', '01:02:03.000000'),
		'c"', json_array(x'cafe', 'base64:type15:yv4=', 1.50, json_array(), %[1]s))`
	for _, server := range []*testserver.Database{sharedMySQL(t), sharedMySQL80(t), sharedMySQL9(t), sharedMariaDB(t)} {
		db := myPassingDatabase(t, server)
		logged := fileFeed(db).catchUp()
		columns := "n int, v json, e enum('😀', '?'), s set('', 'a'), c varchar(3) charset cp1251, y year, g int as (n + 1) virtual, h int as (n + 2) stored, i int default 3 invisible)"
		db.exec("create table t (id int primary key, "+columns, "create table keyless (id int, "+columns, "create table prefixed (id varbinary(9), primary key (id(4)), "+columns)
		for _, table := range []string{"t", "keyless", "prefixed"} {
			for id, v := range []string{"'[1.0]'", "null", fmt.Sprintf(document, "0.0001"), fmt.Sprintf(document, "1e-4"), "json_extract(json_array(0.00001), '$[0]')"} {
				if db.isMariaDB() && strings.Contains(v, "cafe") {
					continue
				}
				db.exec(fmt.Sprintf("insert into %s (id, n, v, e, s, c, y) values (%d, 1, %s, %d, %d, x'9820', 0)", table, id, v, 1+id%2, id%4))
			}
		}
		if db.isMariaDB() {
			db.exec("create table short (y year(2) primary key)", "insert into short values (1999), (2069)",
				"create table hashed (id int not null, x text not null, unique (x))", "insert into hashed values (1, 'a')")
		} else {
			db.exec("set sql_generate_invisible_primary_key = on", "create table gipk (id int)", "insert into gipk values (1), (1)")
		}
		images := func(f *feed) (lines []string) {
			for _, r := range f.catchUp().records() {
				lines = append(lines, fmt.Sprintf("%s %s %s", strings.TrimPrefix(r.Topic, f.name), r.Key, r.envelope(t).After))
			}
			return slices.Sorted(slices.Values(lines))
		}
		if got, want := images(myCopyFeed(db)), images(logged); !slices.Equal(got, want) {
			t.Errorf("%s copies\n%s\nand logs\n%s", db.value("select version()"), strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

// The first chunk is far too large, and the row of 17 MB is more than a packet.
func TestMySQLCopyOfLargeRowsEndsItsChunksEarly(t *testing.T) {
	t.Parallel()
	db := myDatabase(t, "create table t (id int primary key, v longtext)")
	db.exec(db.insertRange("t", 1, 30, "repeat('x', if(i = 3, 17e6, 2e5))"))
	f := myCopyFeed(db).catchUp()
	myExpectOps(f, "t:r=30")
	myExpectRebuilt(f, "t", "id, v")
}

func TestMySQLCopyOutlastsTheServersTimeLimits(t *testing.T) {
	db := myOwn(t, "--net-write-timeout=1", "--max-execution-time=500", "--transaction-isolation=READ-UNCOMMITTED")
	db.exec("create table keyless (id int, v text)", db.insertRange("keyless", 1, 1000, "repeat('x', 40000)"))
	must(t, db.connect().Exec("begin", "insert into t values (1)"))
	f := myCopyFeed(db, "--with", "snapshot.rows.per.second=500")
	p := f.attempt()
	eventually(t, "the first rows", func() bool { info, err := os.Stat(f.file); return err == nil && info.Size() > 0 })
	p.signal(syscall.SIGSTOP)
	time.Sleep(2 * time.Second)
	p.signal(syscall.SIGCONT)
	p.exits(0)
	myExpectOps(f, "keyless:r=1000")
}

// crawling makes a copy outlast a test, which ends it some other way.
const crawling = "--with=snapshot.rows.per.second=5"

// myCopyUnderWay returns once a slow copy of the table t has delivered some of its 600 rows.
func myCopyUnderWay(db *database, prepare func(*feed), flags ...string) (*feed, *process) {
	db.exec("create table t"+myPairs, db.insertRange("t", 1, 600, "i"))
	f := myCopyFeed(db, "--with", "snapshot.rows.per.second=200")
	prepare(f)
	p := f.attempt(flags...).awaitStreaming()
	f.awaitRecords(1)
	return f, p
}

func TestMySQLCopyMeetsDDL(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ sql, columns string }{
		"a rebuild":     {"alter table t force", "id, v"},
		"a truncate":    {"truncate t; insert into t values (599, 0)", "id, v"},
		"a new key":     {"alter table t drop primary key, add primary key (v desc, id)", "id, v"},
		"a new column":  {"alter table t add w int as (v + 1) stored", "id, v, w"},
		"a swap":        {"create table u like t; insert into u select id + 300, 0 from t where id % 9 = 0; rename table t to tmp, u to t; drop table tmp", "id, v"},
		"a migration":   {"create table _t_gho like t; insert into _t_gho select * from t; rename table t to _t_del, _t_gho to t", "id, v"},
		"no key":        {"alter table t drop primary key", "id, v"},
		"no snapshots":  {"alter table t engine myisam; update t set v = 0 where id % 7 = 0", "id, v"},
		"other changes": {"update t set v = 0 where id % 3 = 0; delete from t where id % 5 = 0; update t set id = -id where id % 7 = 0", "id, v"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onBothFamilies(t, func(_ *testing.T, db *database) {
				f, p := myCopyUnderWay(db, func(*feed) {})
				db.exec(c.sql)
				p.exits(0)
				myExpectRebuilt(f.catchUp(), "t", c.columns)
			})
		})
	}
}

func TestMySQLCopyOfATableThatIsDroppedIsNotCalledWhole(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(_ *testing.T, db *database) {
		_, p := myCopyUnderWay(db, func(*feed) {}, crawling)
		db.exec("drop table t")
		p.exits(1, db.name+".t", "dropped")
	})
}

func TestMySQLCopyStopsWithoutItsPrivilegeAndGoesOnWithIt(t *testing.T) {
	t.Parallel()
	onBothFamilies(t, func(_ *testing.T, db *database) {
		user, url := myUser(db, "pw", "replication slave, replication client")
		f, p := myCopyUnderWay(db, func(f *feed) {
			db.exec("create table unseen like t", "grant select on t to "+user)
			f.from = url
			f.attempt().exits(2, "may not see every table of "+db.name+".*", "GRANT SELECT")
			mySelect(f, db.name+".t,"+db.name+".unseen").attempt().exits(2, db.name+".unseen", "GRANT SELECT")
			mySelect(f, db.name+".t")
		}, crawling)
		db.exec("revoke select on t from " + user)
		p.exits(2, db.name+".t", "GRANT SELECT")
		db.exec("grant select on t to " + user)
		myExpectOps(f.catchUp("--with", "snapshot.rows.per.second=100000"), "t:r=600")
	})
}

// A semi-synchronous server without a replica logs each commit, and then keeps it from view.
func TestMySQLCopyWaitsForWhatTheLogHasPassedToBeVisible(t *testing.T) {
	myAllOwn(t, func(t *testing.T, db *database) {
		db.exec("create table u"+myPairs, "create table keyless (id int)", "insert into u values (1, 1), (2, 2)")
		f, setting := mySelect(fileFeed(db), db.name+".t").catchUp(), "set global rpl_semi_sync_source_"
		if db.isMariaDB() {
			setting = "set global rpl_semi_sync_master_"
			db.exec(setting + "wait_point = after_sync")
		} else {
			db.exec("install plugin rpl_semi_sync_source soname 'semisync_source.so'")
		}
		db.exec(setting+"timeout = 600000", setting+"enabled = on")
		committed := make(chan error)
		go func() {
			committed <- db.server.Exec(db.name, "begin", "update u set v = 0 where id = 1", "delete from u where id = 2", "insert into keyless values (1)", "commit")
		}()
		p := mySelect(f, db.name+".*").start()
		f.awaitRecords(3)
		if db.value("select sum(v) from u") != "3" {
			t.Fatal("the commit is visible, so the test proves nothing")
		}
		time.Sleep(500 * time.Millisecond) // in which a copy without proof would read
		db.exec(setting + "enabled = off")
		must(t, <-committed)
		p.awaitLog("the copy is whole", 1).kill()
		myExpectRebuilt(f.catchUp(), "u", "id, v")
		myExpectRebuilt(f, "keyless", "id")
	})
}

// The commits overlap, so that the server never has none under way.
func TestMySQLCopyGoesOnUnderWritesThatNeverPause(t *testing.T) {
	for _, db := range []*database{myOwn(t, "--sync-binlog=1", "--binlog-group-commit-sync-delay=3000"), mariaOwn(t)} {
		tables := map[string]string{"keyed": myPairs, "isam": myPairs + " engine myisam", "keyless": " (id int, v int)"}
		for name, definition := range tables {
			db.exec("create table "+name+definition, db.insertRange(name, 1, 1000, "0"))
		}
		stop, cancel := context.WithCancel(t.Context())
		var writers errgroup.Group
		for w := range 8 {
			conn := db.connect()
			writers.Go(func() (err error) {
				for i := 0; stop.Err() == nil && err == nil; i++ {
					switch update := fmt.Sprintf(" set v = v + 1 where id = %d", 1+(i*8+w)*37%1000); {
					case w == 0:
						err = conn.Exec("update isam" + update)
					case w == 1 && db.isMariaDB(), w == 1 && i%20 == 0:
						err = conn.Exec("update keyless" + update)
					case w == 2:
						err = conn.Exec("xa start 'x'", "update keyed"+update, "xa end 'x'", "xa prepare 'x'", "xa commit 'x'")
					default:
						err = conn.Exec("update keyed" + update)
					}
				}
				return err
			})
		}
		f := myCopyFeed(db, "--with", "snapshot.rows.per.second=2000").catchUp()
		cancel()
		must(t, writers.Wait())
		f.catchUp()
		for name := range tables {
			myExpectRebuilt(f, name, "id, v")
		}
	}
}
