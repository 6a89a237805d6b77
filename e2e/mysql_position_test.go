package e2e

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// A value that the format refuses ends the run at a known row, here in the middle of one large rows event.
func TestMySQLRestartInsideARowsEventRepeatsNothing(t *testing.T) {
	db := myOwn(t, "--binlog-row-event-max-size=16M")
	db.exec("alter table t add n bigint unsigned")
	f := fileFeed(db, "--format", "debezium", "--with", "schemas.enable=false").catchUp()
	db.exec(db.insertRange("t", 1, 20000, "if(i = 15000, ~0, 0)"))
	f.attempt().exits(1, "bigint.unsigned.handling.mode")
	if n := len(f.records()); n == 0 || n >= 15000 {
		t.Fatalf("%d rows were delivered before the stop", n)
	}
	f.catchUp("--with", "bigint.unsigned.handling.mode=precise").expect(inserted(1, 20000)...)
	records := f.records()
	if first, last := records[0].envelope(t).Source, records[19999].envelope(t).Source; string(first["pos"]) != string(last["pos"]) || string(last["row"]) != "19999" {
		t.Errorf("the rows are not those of one event: the last is row %s at %s", last["row"], last["pos"])
	}
}

func TestMySQLConnectionCutInsideATransactionLosesAndRepeatsNothing(t *testing.T) {
	myAll(t, func(_ *testing.T, db *database) {
		db.exec("create table t (id int primary key, v char(100))")
		f := fileFeed(db)
		proxy := f.interposeProxy()
		p := f.start().awaitStreaming()
		proxy.CutAfter(400_000)
		db.exec("begin", db.insertRange("t", 1, 3000, "repeat('x', 100)"), db.insertRange("t", 3001, 8000, "repeat('y', 100)"), "commit",
			"insert into t values (8001, '')")
		p.awaitLog("msg=streaming", 2)
		f.awaitRecords(8001)
		f.expect(inserted(1, 8001)...)
	})
}

func TestMySQLKillInsideATransactionLosesAndRepeatsNothing(t *testing.T) {
	myAll(t, func(_ *testing.T, db *database) {
		db.exec(myTable)
		f := fileFeed(db).catchUp()
		db.exec(db.insertRange("t", 1, 40000))
		myKillAtFirstRows(f, f.start())
		f.catchUp().expect(inserted(1, 40000)...)
	})
}

func TestMySQLSilentNetworkIsNoticedAndAnIdleOneIsNot(t *testing.T) {
	db := myDatabase(t, myTable)
	idle := fileFeed(db, "--with", "timeout=2s").start().awaitStreaming()
	f := fileFeed(db, "--with", "timeout=2s")
	proxy := f.interposeProxy()
	p := f.start().awaitStreaming()
	proxy.Freeze()
	p.awaitLog("msg=reconnecting", 2) // the second is for a handshake that got no answer
	db.exec("insert into t values (1)")
	proxy.Thaw()
	f.awaitRecords(1)
	f.expect(inserted(1, 1)...)
	if log := idle.stderr.String(); strings.Contains(log, "reconnecting") {
		t.Errorf("an idle feed reconnected:\n%s", log)
	}
}

func TestMySQLFollowsRotationRestartAndCrash(t *testing.T) {
	myAllOwn(t, func(t *testing.T, db *database) {
		t.Parallel() // a server that has a replica takes ten seconds to stop
		live, late := fileFeed(db), fileFeed(db).catchUp()
		live.start().awaitStreaming()
		db.exec("insert into t values (1)", "flush binary logs", "flush binary logs", "insert into t values (2)")
		must(t, db.server.Stop())
		must(t, db.server.Start())
		db.exec("insert into t values (3)")
		live.awaitRecords(3)
		db.exec("insert into t values (4)")
		must(t, db.connect().Exec("begin", "insert into t values (99)"))
		db.server.Kill()
		must(t, db.server.Start())
		db.exec("insert into t values (5)")
		live.awaitRecords(5)
		live.expect(inserted(1, 5)...)
		late.catchUp().expect(inserted(1, 5)...)
	})
}

func myPurge(db *database) {
	db.t.Helper()
	db.exec("flush binary logs")
	// The server keeps a file that the dump of an ended process still has open.
	eventually(db.t, "the purge", func() bool {
		db.exec("purge binary logs to '" + myLogFile(db) + "'")
		return len(db.query("show binary logs")) == 1
	})
}

func TestMySQLPurgedLogIsAGapUnlessGTIDsShowItHeldNothingNew(t *testing.T) {
	myAllOwn(t, func(_ *testing.T, db *database) {
		behind, current := fileFeed(db).catchUp(), fileFeed(db).catchUp()
		db.exec("insert into t values (1)")
		current.catchUp()
		myPurge(db)
		fresh := fileFeed(db).catchUp()
		db.exec("insert into t values (2)")
		for range 2 {
			behind.attempt().exits(1, "purged", "gap", "binlog_expire_logs_seconds")
		}
		behind.expect()
		fresh.catchUp().expect(inserted(2, 2)...)
		if !db.isMariaDB() && db.value("select @@gtid_mode") == "OFF" {
			current.attempt().exits(1, "purged", "gap")
			return
		}
		current.catchUp()
		db.exec("insert into t values (3)")
		current.catchUp().expect(inserted(1, 3)...)
	})
}

func TestMySQLResetLogIsAGap(t *testing.T) {
	myAllOwn(t, func(_ *testing.T, db *database) {
		// The same statements follow each reset, so that the old offset is again the end of a transaction.
		reset := "reset binary logs and gtids"
		if db.isMariaDB() {
			reset = "reset master"
		}
		db.exec(reset)
		f, live := fileFeed(db).catchUp(), fileFeed(db).start().awaitStreaming()
		db.exec("insert into t values (1)")
		f.catchUp()
		if db.isMariaDB() { // which does not reset a log that is being read
			live.kill()
			eventually(t, "the reset", func() bool { return db.server.Exec("", reset) == nil })
		} else {
			db.exec(reset)
			defer live.exits(1, "reset", "gap")
		}
		f.attempt().exits(1, "reset", "gap")
		db.exec("insert into t values (2)", "insert into t values (3)")
		f.attempt().exits(1, "reset", "gap")
		f.expect(inserted(1, 1)...)
	})
}

// The new log reuses the GTIDs that the feed has read, and no file is left to compare.
func TestMySQLResetLogIsAGapOnceItsFirstFileIsPurged(t *testing.T) {
	db := myOwn(t, testserver.MySQLWithGTIDs()...)
	f := fileFeed(db).catchUp()
	db.exec("reset binary logs and gtids", "insert into t values (1)")
	myPurge(db)
	db.exec("insert into t values (2)", "insert into t values (3)")
	f.attempt().exits(1, "reset", "gap")
}

func TestMySQLAnotherServerAtTheSameAddressIsRefused(t *testing.T) {
	db := myDatabase(t, myTable)
	other := sharedMySQLGTID(t)
	must(t, other.Exec("", "create database "+db.name))
	f := fileFeed(db)
	proxy := f.interposeProxy()
	p := f.start().awaitStreaming()
	proxy.Retarget(other.Addr())
	proxy.Cut()
	p.exits(1, "different server", "no GTIDs")
	proxy.Retarget(db.server.Addr())
	db.exec("insert into t values (1)")
	f.catchUp().expect(inserted(1, 1)...)
}

func TestMySQLReadsLogsWithAndWithoutChecksums(t *testing.T) {
	db := myOwn(t, "--binlog-checksum=NONE")
	stepwise, late := fileFeed(db).catchUp(), fileFeed(db).catchUp()
	for i, checksum := range []string{"NONE", "CRC32", "NONE"} {
		db.exec("set global binlog_checksum = "+checksum, db.insertRange("t", i+1, i+1))
		stepwise.catchUp().catchUp()
	}
	stepwise.expect(inserted(1, 3)...)
	late.catchUp().expect(inserted(1, 3)...)
}

func TestMySQLKeepsTaggedAndScatteredGTIDs(t *testing.T) {
	db := myOwn(t, testserver.MySQLWithGTIDs()...)
	f := fileFeed(db).catchUp()
	const far = "fedcba98-7654-3210-ff80-0123456789ab"
	ids := []string{far + ":blue:7", far + ":blue:300000000000", far + ":5", far + ":3", far + ":red:9223372036854775806"}
	for i, id := range ids {
		db.exec("set gtid_next = '"+id+"'", db.insertRange("t", i+1, i+1))
	}
	f.catchUp()
	myPurge(db)
	db.exec("set gtid_next = '"+far+":4'", "insert into t values (6)")
	f.catchUp().expect(inserted(1, 6)...)
	for i, id := range ids {
		if got := string(f.records()[i].envelope(t).Source["gtid"]); got != `"`+id+`"` {
			t.Errorf("GTID %s, want %s", got, id)
		}
	}
}

// myLastEvent returns the offset of the last event of a type in the current file.
func myLastEvent(db *database, kind string) (offset int) {
	db.t.Helper()
	for _, row := range db.query("show binlog events in '" + myLogFile(db) + "'") {
		if strings.HasPrefix(row[2], kind) {
			offset, _ = strconv.Atoi(row[1])
		}
	}
	return offset
}

// myRewriteEvent edits the header of the last event that holds a statement's text.
func myRewriteEvent(db *database, edit func(header []byte)) {
	db.t.Helper()
	offset := myLastEvent(db, "Rows_query")
	myRewriteLog(db, func(file []byte) { edit(file[offset:]) })
}

func TestMySQLUnknownEventStopsTheFeedUnlessItIsIgnorable(t *testing.T) {
	db := myOwn(t, "--binlog-checksum=NONE", "--binlog-rows-query-log-events=ON")
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (1)")
	myRewriteEvent(db, func(header []byte) { header[4] = 99 })
	db.exec("insert into t values (2)")
	myRewriteEvent(db, func(header []byte) {
		header[4] = 99
		header[17] = 0 // the flags
	})
	for range 2 {
		f.attempt().exits(1, "unknown type 99")
	}
	f.expect(inserted(1, 1)...)
}

func TestMySQLHoldsOneConnectionAndOutlivesItsKill(t *testing.T) {
	db := myDatabase(t, myTable)
	f := fileFeed(db)
	user, url := myUser(db, myPassword, myPrivileges)
	f.from = url
	p := f.start().awaitStreaming()
	for i, kill := range []string{"kill connection ", "kill query "} {
		var ids [][]string
		eventually(t, "the feed to hold one connection", func() bool {
			ids = db.query("select id from performance_schema.processlist where user = '" + user + "'")
			return len(ids) == 1
		})
		db.exec(kill+ids[0][0], db.insertRange("t", i+1, i+1))
		p.awaitLog("msg=streaming", i+2)
		f.awaitRecords(i + 1)
	}
	p.signal(syscall.SIGTERM)
	p.exits(0)
	f.expect(inserted(1, 2)...)
}

func TestMySQLSecondProcessOfAFeedIsRefusedOrTakesOver(t *testing.T) {
	for _, server := range []*testserver.Database{sharedMySQL(t), sharedMariaDB(t)} {
		db := newDatabase(t, server)
		db.exec(myTable)
		toFile, toKafka := fileFeed(db), kafkaFeed(db, sharedKafka(t).Addr())
		toFile.start().awaitStreaming()
		toFile.attempt().exits(1)
		first := toKafka.start().awaitStreaming()
		toKafka.start().awaitStreaming()
		first.exits(1, "another process")
		db.exec("insert into t values (1)")
		for _, f := range []*feed{toFile, toKafka} {
			f.awaitRecords(1)
			f.expect(inserted(1, 1)...)
		}
	}
}

func TestMySQLDamagedEventStopsTheFeedWithItsPosition(t *testing.T) {
	for _, db := range []*database{myOwn(t), mariaOwn(t)} {
		for cause, damage := range map[string]func(event []byte){
			"checksum":  func(event []byte) { event[30]++ },
			"truncated": func(event []byte) { event[10]++ }, // its length
		} {
			f := fileFeed(db).catchUp()
			db.exec("insert into t values (1)", "delete from t")
			file, offset := myLogFile(db), myLastEvent(db, "Delete_rows")
			myRewriteLog(db, func(file []byte) { damage(file[offset:]) })
			f.attempt().exits(1, cause, file+":")
			f.expect(inserted(1, 1)...)
		}
	}
}

// A file ends only between transactions, so one of over 4 GiB makes the 32-bit offsets in its events wrap.
func TestMySQLTransactionThatCrossesFourGiB(t *testing.T) {
	if os.Getenv("TAILRACE_LARGE_TESTS") == "" {
		t.Skip("it writes 9 GB for each server: set TAILRACE_LARGE_TESTS")
	}
	for name, start := range map[string]func(*testing.T, ...string) *database{"mysql": myOwn, "mariadb": mariaOwn} {
		t.Run(name, func(t *testing.T) {
			db := start(t)
			// Each update logs the large value twice, and rewrites none of it.
			db.exec("create table noise (n int, v longblob)", "insert into noise values (0, repeat('x', 4 << 20))")
			f := mySelect(fileFeed(db), "*.t").catchUp()
			db.exec(slices.Concat([]string{"begin", myInsert(1)}, slices.Repeat([]string{"update noise set n = n + 1"}, 515), []string{myInsert(2), "commit"})...)
			f.catchUp()
			db.exec(myInsert(3))
			f.catchUp().expect(inserted(1, 3)...)
			if offset, _ := strconv.ParseUint(string(f.records()[1].envelope(t).Source["pos"]), 10, 64); offset < 1<<32 {
				t.Errorf("the second row is at %d", offset)
			}
		})
	}
}

func TestMySQLFeedBeginsAtAnEmptyGTIDSet(t *testing.T) {
	for _, db := range []*database{myOwn(t, testserver.MySQLWithGTIDs()...), mariaOwn(t)} {
		if db.isMariaDB() {
			db.exec("reset master")
		} else {
			db.exec("reset binary logs and gtids")
		}
		f := fileFeed(db).catchUp()
		db.exec(myInsert(1))
		f.catchUp()
		myPurge(db)
		db.exec(myInsert(2))
		f.catchUp().expect(inserted(1, 2)...)
	}
}
