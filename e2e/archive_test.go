package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func archiveTo(db *database, to string, flags ...string) *process {
	db.t.Helper()
	return tailrace(db.t, nil, append([]string{"archive", "--from", db.url(), "--to", to}, flags...)...)
}

func archiveAll(db *database, to string) {
	db.t.Helper()
	archiveTo(db, to, "--until", "caught-up").exits(0)
}

// client runs one of the server's own programs, and returns what it prints.
func (db *database) client(input, name string, arguments ...string) string {
	db.t.Helper()
	command, err := db.server.Client(name, arguments...)
	must(db.t, err)
	var log bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(input), &log
	printed, err := command.Output()
	if err != nil {
		db.t.Fatalf("%s: %v: %.1000s\nfrom %.3000s", name, err, &log, input)
	}
	return string(printed)
}

// myExpectArchived requires the server's closed files byte for byte.
func myExpectArchived(db *database, dir string) {
	db.t.Helper()
	files := db.query("show binary logs")
	for _, file := range files[:len(files)-1] {
		served := fileContent(db.t, filepath.Join(db.value("select @@datadir"), file[0]))
		served[21] &^= 1 // the mark of a file in use, which MariaDB leaves after a crash, and no server sends
		if !bytes.Equal(fileContent(db.t, filepath.Join(dir, file[0])), served) {
			db.t.Errorf("%s is not as the server has it", file[0])
		}
	}
}

func (r record) withoutTimes() string {
	return fmt.Sprint(r.Topic, " ", string(r.Key), " ", replayTimes.ReplaceAllString(string(r.Value), ""), r.Headers)
}

var replayTimes = regexp.MustCompile(`"ts_ms":\d+(,"ts_us":\d+,"ts_ns":\d+(\}|,"id")|,"databaseName")`)

// expectReplayed requires the same records from an archive as a live feed has given.
func (f *feed) expectReplayed(dir string, flags ...string) {
	f.t.Helper()
	replay := fileFeed(f.db, append(slices.Clone(f.flags), flags...)...)
	replay.name, replay.from = f.name, "binlog:"+dir
	replay.start("--tables", f.db.name+".*").exits(0)
	var got, want []string
	for _, r := range replay.allRecords() {
		got = append(got, r.withoutTimes())
	}
	for _, r := range f.allRecords() {
		want = append(want, r.withoutTimes())
	}
	expectSomeLines(f.t, got, want)
}

func TestAReplayGivesWhatTheLiveFeedGave(t *testing.T) {
	t.Parallel()
	myAllOwn(t, func(t *testing.T, db *database) {
		db.exec("create table pets (id int primary key, mood enum('?', '😀') default '😀', kg decimal(5,2) default 1.5, tame boolean)", "insert into pets (id) values (0)")
		myPurge(db)
		dir, start := t.TempDir(), myEnd(db)
		live := fileFeed(db, "--format", "debezium", "--with", "provide.transaction.metadata=true").catchUp()
		steps := [][]string{
			{"insert into pets values (1, '😀', 2, 1)", db.insertRange("t", 1, 3)},
			{"alter table pets add name varchar(9) character set latin1 default 'é' after id", "flush binary logs", "update pets set kg = 3"},
			{"create table copy like pets", "xa start 'x'", "insert into copy select * from pets", "xa end 'x'", "xa prepare 'x'"},
			{"flush binary logs", "xa commit 'x'"},
			{"alter table pets change kg grams bigint unsigned, drop tame", "delete from pets where id = 1", "truncate t", "drop table copy"},
			{"create table large (id int primary key, v longtext)", db.insertRange("large", 1, 12, "repeat('x', 500000)"), "create table few select id from large"},
		}
		if !db.isMariaDB() {
			steps = append(steps, []string{myCompress, "update large set v = 'y' where id < 3"})
		}
		for _, step := range steps {
			db.exec(step...)
			live.catchUp()
			archiveAll(db, dir)
		}
		must(t, db.server.Stop())
		must(t, db.server.Start())
		db.exec(myInsert(9), "flush binary logs")
		live.catchUp()
		archiveAll(db, dir)
		myExpectArchived(db, dir)
		logs, _ := filepath.Glob(filepath.Join(dir, "binlog.*"))
		if shown := db.client("", "mysqlbinlog", append(logs, "--verify-binlog-checksum")...); !strings.Contains(shown, "create table copy like pets") {
			t.Errorf("mysqlbinlog shows %.2000s", shown)
		}
		must(t, db.server.Stop())

		live.expectReplayed(dir, "--start", start)
		for i, path := range logs {
			compress(t, path, []string{".gz", ".zst"}[i%2])
		}
		live.expectReplayed(dir, "--start", "earliest")
	})
}

func compress(t *testing.T, path, suffix string) {
	var packed bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&packed)
	if suffix == ".zst" {
		w, _ = zstd.NewWriter(&packed)
	}
	_, err := w.Write(fileContent(t, path))
	must(t, errors.Join(err, w.Close(), os.WriteFile(path+suffix, packed.Bytes(), 0o600), os.Remove(path)))
}

func TestAnArchiveIsReadableFromTheLastRowsWithoutASchema(t *testing.T) {
	t.Parallel()
	db, dir := myOwn(t), t.TempDir()
	db.exec("create table u (id int primary key)")
	myPurge(db)
	start := myEnd(db)
	db.exec("insert into u values (1)", myInsert(2), "alter table t add v int")
	bound := myEnd(db)
	db.exec("insert into u values (3)", myInsert(4))
	archiveAll(db, dir)
	db.exec("alter table t rename column v to w", myInsert(5))
	archiveAll(db, dir)
	if offers := watch(t, "binlog:"+dir, "--start", start).exits(2, "too early", db.name+".t").offers(); offsetOf(offers[0]) >= offsetOf(bound) {
		t.Errorf("the bound is %s", offers[0])
	}
	again := t.TempDir()
	tailrace(t, nil, "archive", "--from", "binlog:"+dir, "--to", again).exits(0)
	for _, dir := range []string{dir, again} {
		watch(t, "binlog:"+dir).awaitLog("WARN", 1).exits(0).prints(`{"id":3} {"id":4,"v":null} {"id":5,"w":null}`)
	}
	watch(t, "binlog:"+dir, "--tables", "*.u").exits(0).prints(`{"id":1} {"id":3}`)
}

func TestTheArchiverOutlastsKillsAndACrashOfTheServer(t *testing.T) {
	t.Parallel()
	myAllOwn(t, func(t *testing.T, db *database) {
		dir, r, rows := t.TempDir(), rand.New(rand.NewPCG(7, 7)), 0
		db.exec("alter table t add v text", "set global max_binlog_size = 2000000")
		for round := range 8 {
			p := archiveTo(db, dir)
			db.exec(db.insertRange("t", rows+1, rows+100, "repeat('x', 9000)"), fmt.Sprintf("alter table t change v v text comment '%d'", round))
			rows += 100
			time.Sleep(time.Duration(r.IntN(150)) * time.Millisecond)
			if p.kill(); round == 4 {
				db.exec("flush engine logs")
				db.server.Kill()
				must(t, db.server.Start())
			}
		}
		db.exec("flush binary logs")
		running := archiveTo(db, dir).awaitLog("archiving", 1)
		archiveTo(db, dir).exits(1, "another process")
		running.signal(os.Interrupt)
		running.exits(0)
		archiveAll(db, dir)
		myExpectArchived(db, dir)
		f := fileFeed(db, "--start", "earliest")
		f.from = "binlog:" + dir
		f.catchUp().expect(inserted(1, rows)...)
	})
}

func TestAFeedReadsWhatTheServerHasPurgedFromTheArchive(t *testing.T) {
	t.Parallel()
	myAllOwn(t, func(t *testing.T, db *database) {
		dir, cut := t.TempDir(), t.TempDir()
		db.exec(myInsert(0), "flush binary logs")
		start := nextSecond()
		f, stranded := fileFeed(db).catchUp(), fileFeed(db).catchUp()
		db.exec(myInsert(1), "alter table t add v int", myInsert(2))
		archiveAll(db, cut)
		db.exec(myInsert(3), "flush binary logs")
		archiveAll(db, dir)
		eventually(t, "the purge", func() bool {
			db.exec("purge binary logs to '" + myLogFile(db) + "'")
			return len(db.query("show binary logs")) == 1
		})
		db.exec("alter table t drop v", myInsert(4))
		f.attempt().exits(1, "purged", "--with archive=DIR")
		p := f.start("--with", "archive="+dir)
		f.awaitRecords(4)
		db.exec(myInsert(5))
		f.awaitRecords(5)
		p.kill()
		f.catchUp("--with", "archive="+dir).expect(inserted(1, 5)...)

		watch(t, db.url(), "--start", start).exits(2, "too early")
		watch(t, db.url(), "--start", start, "--until", "caught-up", "--with", "archive="+dir).exits(0).prints(`{"id":1} {"id":2,"v":null} {"id":3,"v":null} ` + ids(4, 5))
		stranded.attempt("--with", "archive="+cut).exits(1, "gap", "stops at offset")
		stranded.expect(inserted(1, 2)...)
		stranded.catchUp("--with", "archive="+dir).expect(inserted(1, 5)...)
		archiveTo(db, cut, "--until", "caught-up").exits(1, "purged", "begin another")
	})
}

func TestAnArchiveThatLagsAFeedDoesNotHinderIt(t *testing.T) {
	t.Parallel()
	myAllOwn(t, func(t *testing.T, db *database) {
		dir := t.TempDir()
		current, behind := fileFeed(db, "--with", "archive="+dir).catchUp(), fileFeed(db, "--with", "archive="+dir).catchUp()
		archiveAll(db, dir)
		db.exec(myInsert(1), myInsert(2))
		behind.catchUp()
		db.exec(myInsert(3))
		current.catchUp()
		myPurge(db)
		db.exec(myInsert(4))
		behind.attempt().exits(1, "purged", "gap", "does not have every file")
		if db.isMariaDB() || db.value("select @@gtid_mode") == "ON" {
			current.catchUp().expect(inserted(1, 4)...)
		}
	})
}

func TestAnArchiveInABucket(t *testing.T) {
	t.Parallel()
	store, db := own(testserver.StartS3())(t), myOwn(t)
	url := store.URL("logs/shop")
	archive := func(env []string, flags ...string) *process {
		return tailrace(t, env, append([]string{"archive", "--from", db.url(), "--to", url, "--until", "caught-up"}, flags...)...)
	}
	db.exec(myInsert(1), "flush binary logs", "create table large (v longblob)", db.insertRange("t", 2, 2), "insert into large values (repeat('x', 3000000))")
	archive(store.Env()).exits(0)
	start := nextSecond()
	db.exec(myInsert(3), "flush binary logs", myInsert(4))
	archive(store.Env()).exits(0)
	replay := func(flags ...string) *process {
		return tailrace(t, store.Env(), append([]string{"run", "--from", "binlog:" + url, "--tables", "*.t", "--with", "include.schema.changes=false"}, flags...)...)
	}
	replay().exits(0).prints(ids(1, 4))
	replay("--start", start).exits(0).prints(ids(3, 4))
	archive(append(store.Env(), "AWS_SECRET_ACCESS_KEY=wrong")).exits(2, "permission")

	archive(store.Env(), "--with", "retention=1h").exits(0)
	replay().exits(0).prints(ids(1, 4))
	nextSecond()
	archive(store.Env(), "--with", "retention=1ms").exits(0)
	replay().exits(0).prints(ids(4, 4))
	replay("--start", start).exits(2, "too early", "archive")
}

func TestRetentionRemovesALogThatWasCompressedWhileOpen(t *testing.T) {
	t.Parallel()
	db, dir := mariaOwn(t), t.TempDir()
	if p := archiveTo(db, dir, "--start", "now", "--until", "caught-up").exits(0); strings.Contains(p.stderr.String(), "WARN") {
		t.Errorf("it says %s", p.stderr.String())
	}
	compress(t, filepath.Join(dir, myLogFile(db)), ".gz")
	db.exec(myInsert(1), "flush binary logs", myInsert(2), "flush binary logs", myInsert(3))
	archiveAll(db, dir)
	nextSecond() // MariaDB's times are whole seconds, so nothing of this one is known to be past
	archiveTo(db, dir, "--until", "caught-up", "--with", "retention=1ms").exits(0)
	watch(t, "binlog:"+dir).exits(0).prints(ids(3, 3))
}

func TestAnIncidentStopsOnlyTheFeedsThatReadIt(t *testing.T) {
	t.Parallel()
	small := []string{"--binlog-stmt-cache-size=4096", "--max-binlog-stmt-cache-size=4096"}
	for _, db := range []*database{myOwn(t, append(testserver.MySQLWithGTIDs(), small...)...), mariaOwn(t, small...)} {
		dir := t.TempDir()
		db.exec("create table m (v text) engine = MyISAM", myInsert(1))
		before := nextSecond()
		db.client("insert into "+db.name+".m values (repeat('x', 30000)), (repeat('y', 30000));", "mysql", "--force")
		after := myEnd(db)
		db.exec(myInsert(2))
		archiveAll(db, dir)
		for _, from := range []string{db.url(), "binlog:" + dir} {
			watch(t, from, "--until", "caught-up", "--start", before).exits(1, "incident").prints("")
			watch(t, from, "--until", "caught-up", "--start", after).exits(0).prints(ids(2, 2))
		}
	}
}

func TestTheArchiverKeepsToItsOwnFolderAndServer(t *testing.T) {
	t.Parallel()
	db, dir := myOwn(t), t.TempDir()
	archiveTo(db, db.value("select @@datadir"), "--until", "caught-up").exits(2, "has not put there")
	archiveAll(db, dir)
	other := myDatabase(t, myTable)
	archiveTo(other, dir, "--until", "caught-up").exits(2, "an archive of its own")
	fileFeed(other).attempt("--with", "archive="+dir).exits(2, "an archive of its own")
	fileFeed(other).attempt("--with", "archive="+dir+"/typo").exits(2, "typo", "no such file")
}

func TestAnEncryptedLogIsArchivedThroughItsServer(t *testing.T) {
	t.Parallel()
	keys := filepath.Join(t.TempDir(), "keys")
	must(t, os.WriteFile(keys, []byte("1;"+strings.Repeat("ab", 32)+"\n"), 0o600))
	db, dir := mariaOwn(t, "--plugin-load-add=file_key_management", "--file-key-management-filename="+keys, "--encrypt-binlog"), t.TempDir()
	db.exec(myInsert(1), "flush binary logs", myInsert(2))
	archiveAll(db, dir)
	db.exec(myInsert(3))
	archiveAll(db, dir)
	watch(t, "binlog:"+dir).exits(0).prints(ids(1, 3))
	watch(t, "binlog:"+db.value("select @@datadir")).exits(1, "binlog.000001", "at offset 256", "encrypted")
}
