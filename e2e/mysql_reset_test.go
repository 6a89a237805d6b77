package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// resetHoldSender stops a process, and leaves the server's sender behind in a file that is whole. No socket holds that much.
func resetHoldSender(db *database, p *process, rotate ...string) {
	p.signal(syscall.SIGSTOP)
	db.exec("insert into noise values (0, repeat('x', 4 << 20))", "begin", "update noise set n = 1", "update noise set n = 2",
		"delete from noise", myInsert(1), "commit")
	db.exec(rotate...)
	db.exec(myInsert(2))
}

func resetRotateAt(seconds string) []string {
	return []string{"set timestamp = " + seconds, "flush binary logs"}
}

func TestMySQLResetIsAGapThoughTheSenderGoesOnIntoTheNewLog(t *testing.T) {
	t.Parallel()
	const reset = "reset binary logs and gtids"
	for name, flags := range map[string][]string{"file": nil, "gtid": testserver.MySQLWithGTIDs()} {
		t.Run(name, func(t *testing.T) {
			db := myOwn(t, flags...)
			db.exec("create table noise (n int, v longblob)")
			for _, first := range []string{"", " to 7"} {
				db.exec(reset, "truncate t")
				f := mySelect(fileFeed(db), "*.t")
				p := f.start("--with", "timeout=5m").awaitStreaming()
				resetHoldSender(db, p, resetRotateAt("1000000000")...)
				db.exec(reset+first, myInsert(3), myInsert(4), myInsert(5))
				db.exec(append(resetRotateAt("1000000000"), myInsert(6))...)
				p.signal(syscall.SIGCONT)
				p.exits(1, "reset", "gap")
				f.attempt().exits(1, "gap")
				f.expect(inserted(1, 1)...)
			}
		})
	}
}

func TestMySQLFilesOfTwoLogsAreNotReadAsOne(t *testing.T) {
	t.Parallel()
	db := myOwn(t)
	db.exec(append([]string{myInsert(1)}, resetRotateAt("1000000000")...)...)
	dir, names := myCopyLogs(db, "")
	last := names[len(names)-1]
	must(t, os.Remove(filepath.Join(dir, last)))
	db.exec(myInsert(2), "reset binary logs and gtids to "+filepath.Ext(names[len(names)-2])[1:], myInsert(3))
	myPurge(db)
	db.exec(myInsert(4))
	later, _ := myCopyLogs(db, "")
	watch(t, db.url(), "--with", "archive="+dir, "--start", "earliest", "--until", "caught-up").exits(1, "reset", "gap")
	must(t, os.Rename(filepath.Join(later, last), filepath.Join(dir, last)))
	watch(t, "binlog:"+dir, "--tables", "*.t").exits(1, last, "reset").prints(ids(1, 1))
}

// The file that was left is gone by the time that the feed gets to its end, and the times are not the clock's.
func TestMySQLRotationsAndPurgesUnderARunningFeedAreNoGap(t *testing.T) {
	t.Parallel()
	myAllOwn(t, func(_ *testing.T, db *database) {
		f := fileFeed(db)
		p := f.start("--with", "timeout=5m").awaitStreaming()
		p.signal(syscall.SIGSTOP)
		db.exec(append(resetRotateAt("2000000000"), myInsert(1))...)
		db.exec(append(resetRotateAt("1000000000"), myInsert(2))...)
		myPurge(db)
		p.signal(syscall.SIGCONT)
		db.exec("set global max_binlog_size = 4096")
		for id := 3; id <= 60; id++ {
			db.exec(myInsert(id))
		}
		f.awaitRecords(60)
		f.expect(inserted(1, 60)...)
	})
}
