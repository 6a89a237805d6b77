package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

// repeatUntilStopped runs statements one after another, each made from its number.
func repeatUntilStopped(db *database, statement func(n int) string) (stop func()) {
	var stopped atomic.Bool
	var writer errgroup.Group
	conn := db.connect()
	writer.Go(func() (err error) {
		for n := 1; err == nil && !stopped.Load(); n++ {
			err = conn.Exec(statement(n), db.pick("select pg_sleep(0.002)", "do sleep(0.002)"))
		}
		return err
	})
	stop = func() {
		stopped.Store(true)
		must(db.t, writer.Wait())
	}
	db.t.Cleanup(stop)
	return stop
}

// Each update lacks the large value, so the target can get that only from the copy.
func TestACopySuppliesTheColumnsThatChangesToItsRowsLack(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, n int, big text"+r.db.pick(" storage external)", ")"), r.db.insertRange("t", 1, 60, "0", "repeat(md5(concat(i)), 100)"))
		stop := repeatUntilStopped(r.db, func(n int) string {
			return r.db.pick("", "set binlog_row_image = minimal; ") + fmt.Sprintf("update t set n = %d; delete from t where id = %d", n, n*7)
		})
		r.catchUp("--with", "snapshot.rows.per.second=100")
		stop()
		r.matches("t")
	}, "postgres-postgres", "mysql-postgres")
}

func TestACopyEndsThoughRowsAreAppendedFasterThanItReads(t *testing.T) {
	t.Parallel()
	onPostgresAndMySQL(t, func(t *testing.T, db *database) {
		const rows = 300
		db.exec(pgTable, db.insertRange("t", 1, rows))
		f := fileFeed(db, "--start", "snapshot")
		run := f.start("--with", "snapshot.rows.per.second=200").awaitStreaming()
		f.awaitRecords(1)
		db.exec(db.insertRange("t", rows+1, 10*rows))
		run.awaitLog("the copy is whole", 1).kill()
		got := f.catchUp().summary()
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(slices.Concat(copied(1, rows), inserted(rows+1, 10*rows))))) {
			t.Errorf("got %d events, of which %d are copied", len(got), strings.Count(strings.Join(got, ""), "r "))
		}
	})
}

func TestACopyOutlastsTheLogOfItsStart(t *testing.T) {
	t.Parallel()
	for _, db := range []*database{newDatabase(t, sharedPostgres(t)), mariaOwn(t)} {
		db.exec("create table if not exists t (id int primary key)", db.insertRange("t", 1, 2000))
		f := fileFeed(db, "--start", "snapshot")
		run := f.start(crawling).awaitStreaming()
		f.awaitRecords(1)
		if db.isPostgres() {
			db.exec("insert into t values (2001)")
			db.awaits("select confirmed_flush_lsn >= '"+db.value("select pg_current_wal_lsn()")+"' from pg_replication_slots where slot_name = '"+f.name+"'", "t")
		} else {
			db.exec("flush binary logs", "insert into t values (2001)")
			file := myLogFile(db)
			eventually(t, "a checkpoint in the next file", func() bool { return strings.Contains(f.status(0).Position, file) })
			eventually(t, "the purge", func() bool { return db.value("purge binary logs to '"+file+"'; show binary logs") == file })
		}
		if run.kill(); strings.Contains(run.stderr.String(), "the copy is whole") {
			t.Fatal("the copy has ended, so the test proves nothing")
		}
		got := f.catchUp().summary()
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(append(copied(1, 2000), inserted(2001, 2001)...)))) {
			t.Errorf("from %s came %d events", db.server.Kind, len(got))
		}
	}
}

func TestTheEndOfACopyIsMarkedAfterEveryReadersRows(t *testing.T) {
	t.Parallel()
	onPostgresAndMySQL(t, func(t *testing.T, db *database) {
		for table, rows := range map[string]int{"a": 3000, "b": 1, "c": 500} {
			db.exec("create table "+table+" (id int primary key)", db.insertRange(table, 1, rows))
		}
		records := fileFeed(db, append(with("snapshot.max.threads=6", "snapshot.rows.per.second=10000"), "--start", "snapshot")...).catchUp().records()
		ended := map[string]bool{}
		for i, r := range records {
			mark := string(r.envelope(t).Source["snapshot"])
			if ended[r.Topic] || (mark == `"last"`) != (i == len(records)-1) {
				t.Fatalf("row %d of %d, in %s, is marked %s after the ends of %v", i+1, len(records), r.Topic, mark, ended)
			}
			ended[r.Topic] = strings.HasPrefix(mark, `"last`)
		}
		if len(records) != 3501 {
			t.Errorf("got %d rows", len(records))
		}
	})
}
