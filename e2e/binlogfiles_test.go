package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// myCopyLogs copies the server's logs, from one on, as cp would.
func myCopyLogs(db *database, first string) (dir string, names []string) {
	dir = db.t.TempDir()
	for _, file := range db.query("show binary logs") {
		if name := file[0]; name >= first {
			must(db.t, os.WriteFile(filepath.Join(dir, name), fileContent(db.t, filepath.Join(db.value("select @@datadir"), name)), 0o600))
			names = append(names, name)
		}
	}
	return dir, names
}

func offsetOf(place string) int {
	offset, _ := strconv.Atoi(place[strings.Index(place, ":")+1:])
	return offset
}

func TestDamagedLogsAreNamedAndNoPartOfATransactionIsDelivered(t *testing.T) {
	t.Parallel()
	myAllOwn(t, func(t *testing.T, db *database) {
		db.exec("create table large (id int primary key, v longtext)", myInsert(1), "flush binary logs", myInsert(2))
		name, before := myLogFile(db), offsetOf(myEnd(db))
		db.exec("begin", myInsert(3), db.insertRange("large", 1, 20, "repeat('x', 400000)"), "commit")
		after := offsetOf(myEnd(db))
		db.exec("flush binary logs", myInsert(4))
		replay := func(edit func(file []byte) []byte, isLast bool) *process {
			dir, names := myCopyLogs(db, "")
			path := filepath.Join(dir, name)
			if file := edit(fileContent(t, path)); file == nil {
				must(t, os.Remove(path))
			} else {
				must(t, os.WriteFile(path, file, 0o600))
			}
			if isLast {
				must(t, os.Remove(filepath.Join(dir, names[len(names)-1])))
			}
			return watch(t, "binlog:"+dir, "--tables", "*.t")
		}
		replay(func(file []byte) []byte { return file }, false).exits(0).prints(ids(1, 4))
		replay(func([]byte) []byte { return nil }, false).exits(1, name, "missing").prints(ids(1, 1))
		replay(func(file []byte) []byte { return file[:after] }, true).exits(0).prints(ids(1, 3))
		replay(func(file []byte) []byte { return file[:before] }, false).exits(1, name, fmt.Sprint("stops at offset ", before), "gap").prints(ids(1, 2))
		for _, size := range []int{after - 1, after - 31, before + 200} {
			replay(func(file []byte) []byte { return file[:size] }, true).exits(1, name, fmt.Sprint("at offset ", before), "end is missing").prints(ids(1, 2))
		}
		replay(func(file []byte) []byte { file[after-100]++; return file }, false).exits(1, name, "at offset", "checksum").prints(ids(1, 2))
		replay(func(file []byte) []byte { file[0] = 0xfd; return file }, false).exits(1, name, "at offset 0", "encrypted").prints(ids(1, 1))
		replay(func([]byte) []byte { return []byte("# at 4\n") }, false).exits(1, name, "at offset 0", "not a binary log").prints(ids(1, 1))

		r := rand.New(rand.NewPCG(5, 5))
		for range 15 {
			p := replay(func(file []byte) []byte { file[r.IntN(before+300)] ^= 0x40; return file[:before+300] }, true).exits(1, name)
			if got := p.printedImages(); got != ids(1, 1) && got != ids(1, 2) {
				t.Fatalf("printed %s", got)
			}
		}
	})
}

func TestTheLogsOfTwoServersAreRefused(t *testing.T) {
	t.Parallel()
	var dirs, lasts []string
	for _, id := range []string{"1", "1", "2"} {
		db := myOwn(t, append(testserver.MySQLWithGTIDs(), "--server-id="+id)...)
		db.exec(myInsert(1), "flush binary logs", myInsert(2))
		dir, names := myCopyLogs(db, "")
		dirs, lasts = append(dirs, dir), append(lasts, names[len(names)-1])
		must(t, db.server.Stop())
	}
	for i, want := range []string{"logs of two servers", "another server's log"} {
		must(t, os.Rename(filepath.Join(dirs[i+1], lasts[i+1]), filepath.Join(dirs[0], lasts[0])))
		watch(t, "binlog:"+dirs[0]).exits(1, lasts[0], "at offset", want).prints(ids(1, 1))
	}
	must(t, os.Rename(filepath.Join(dirs[0], lasts[0]), filepath.Join(dirs[0], "mysql-bin.000007")))
	watch(t, "binlog:"+dirs[0]).exits(2, "two servers", "mysql-bin.000007")
	watch(t, "binlog:"+t.TempDir()).exits(2, "has no binary logs")
}

func TestALogUnderTwoNumbersIsNotReplayedTwice(t *testing.T) {
	t.Parallel()
	db := myOwn(t)
	db.exec(myInsert(1))
	closed := filepath.Join(db.value("select @@datadir"), myLogFile(db))
	db.exec("flush binary logs")
	dir := t.TempDir()
	for _, name := range []string{"binlog.000101", "binlog.000102"} {
		must(t, os.WriteFile(filepath.Join(dir, name), fileContent(t, closed), 0o600))
	}
	watch(t, "binlog:"+dir).exits(1, "binlog.000101", "at offset", "out of sequence").prints(ids(1, 1))
}

func TestSchemasComeFromADump(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, ...string) *database{"mysql": myOwn, "mariadb": mariaOwn} {
		t.Run(name, func(t *testing.T) {
			db := start(t)
			db.exec("create table pets (id int primary key, kind enum('cat;', 'dog'), name varchar(9) character set latin1) comment 'a;b'", "create view v as select 1",
				"create trigger named before insert on pets for each row begin set new.name = 'é'; end", "flush binary logs")
			save := func(content string) string {
				path := filepath.Join(t.TempDir(), "dump.sql")
				must(t, os.WriteFile(path, []byte(content), 0o600))
				return "schema=" + path
			}
			dump := func(flags ...string) string {
				return db.client("", "mysqldump", append(flags, "--no-data", db.name)...)
			}
			first, plain, placed := myLogFile(db), dump(), dump("--master-data=2", "--databases")
			db.exec("insert into pets values (1, 'cat;', '')", "alter table pets modify kind enum('dog', 'cat;')")
			second := myEnd(db)
			db.exec("insert into pets values (2, 'cat;', '')")
			dir, _ := myCopyLogs(db, first)
			const one, two = `{"id":1,"kind":"cat;","name":"é"}`, `{"id":2,"kind":"cat;","name":"é"}`
			replay := func(flags ...string) *process { return watch(t, "binlog:"+dir, flags...) }

			replay().exits(1, db.name+".pets", "schema=FILE").prints("")
			var utf16 bytes.Buffer
			for _, r := range "\ufeff" + plain {
				utf16.Write([]byte{byte(r), byte(r >> 8)})
			}
			for _, content := range []string{plain, placed, "\ufeff" + strings.ReplaceAll(plain, "\n", " \r\n"), utf16.String()} {
				replay(with(save(content))...).exits(0).prints(one + " " + two)
			}
			replay(append(with(save(placed)), "--start", second)...).exits(0).prints(two)
			for _, late := range []string{dump(), dump("--master-data=2")} {
				replay(with(save(late))...).exits(2, db.name+".pets", "after the DDL").prints("")
				replay(append(with(save(late)), "--start", second)...).exits(0).prints(two)
			}
			replay(with(save("create table pets (id int);"))...).exits(2, "line 1", "USE")
			replay(with(save("-- empty"))...).exits(2, "no CREATE TABLE")
			replay(with(save("use "+db.name+"; create table pets (id int);"), "schema.position=start")...).exits(1, "do not fit")
		})
	}
}

func TestSchemasComeFromFullRowMetadata(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]func() (*testserver.Database, error){
		"mysql": func() (*testserver.Database, error) { return testserver.StartMySQL("--binlog-row-metadata=FULL") },
		"mysql80": func() (*testserver.Database, error) {
			return testserver.StartMySQLVersion("8.0", "--binlog-row-metadata=FULL")
		},
		"mariadb": func() (*testserver.Database, error) { return testserver.StartMariaDB("--binlog-row-metadata=FULL") },
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, own(server())(t))
			definitions, rows := myRandomTable(db, myRandom{rand.New(rand.NewPCG(9, 9))}, 20, func(sqlType string) bool {
				// The log has these under the types that they stand for.
				return !db.isMariaDB() || !slices.Contains([]string{"json", "uuid", "inet4", "inet6"}, sqlType)
			})
			db.exec("create table t ("+definitions+", y year, u int unsigned default 4000000000, s int default -1, primary key (u, id))", "flush binary logs")
			first, live := myLogFile(db), fileFeed(db).catchUp()
			db.exec("set sql_mode = ''", "insert into t values ("+strings.Join(rows, ", 2000, default, default), (")+", 2000, default, default)")
			dir, _ := myCopyLogs(db, first)
			live.catchUp().expectReplayed(dir, "--start", "earliest")
		})
	}
}
