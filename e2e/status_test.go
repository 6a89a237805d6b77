package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"
)

type status struct {
	State, Position string
	Lag             *struct {
		Bytes   int64
		Seconds float64
		AtMost  bool `json:"seconds_at_most"`
	}
	Earliest *struct {
		Position string
		Time     time.Time
	}
	Copying *struct {
		Left   int
		Active []struct {
			Table string
			Rows  int64
		}
	}
	Requests []struct {
		Tables []string
		Where  string
	}
	Failed   []struct{ Table, Where, Cause string } `json:"failed_copies"`
	Problems []problem
}

func (f *feed) status(code int) (s status) {
	f.t.Helper()
	must(f.t, json.Unmarshal([]byte(f.do("status", "--json").exits(code).stdout.String()), &s))
	return s
}

// forEachFeed runs a test on each server, to a file and to Kafka, with the table t.
func forEachFeed(t *testing.T, test func(*testing.T, *feed)) {
	for sink, feedOf := range map[string]func(*database) *feed{
		"file":  func(db *database) *feed { return fileFeed(db) },
		"kafka": func(db *database) *feed { return kafkaFeed(db, sharedKafka(db.t).Addr()) },
	} {
		t.Run(sink, func(t *testing.T) {
			forEachSource(t, func(t *testing.T, db *database) {
				db.exec(pgTable)
				test(t, feedOf(db))
			})
		})
	}
}

func TestStatusFollowsAFeedWithoutDisturbingIt(t *testing.T) {
	forEachFeed(t, func(t *testing.T, f *feed) {
		running, stopped := "running", "stopped"
		if f.file == "" && !f.db.isPostgres() {
			running, stopped = "unknown", "unknown"
		}
		if s := f.status(0); s.State != "new" || s.Lag != nil || !f.db.isPostgres() && s.Earliest.Time.IsZero() {
			t.Errorf("before its first run: %+v", s)
		}
		f.catchUp()
		if f.db.isPostgres() {
			pgAwaitSlotFree(f)
			f.db.exec("checkpoint") // log that holds no change
		}
		time.Sleep(time.Second) // nor is idle time any lag
		first := f.status(0)
		if first.State != stopped || first.Lag.Bytes != 0 || first.Lag.Seconds != 0 || first.Earliest == nil {
			t.Errorf("caught up: %+v, lag %+v", first, first.Lag)
		}

		before := time.Now()
		f.db.exec(f.db.insertRange("t", 1, 1000))
		time.Sleep(time.Second)
		f.db.exec("insert into t values (1001)")
		lag, most := f.status(0).Lag, time.Since(before).Seconds()
		if !f.db.isPostgres() { // its times are whole seconds
			most++
		}
		if lag.Bytes < 5000 || lag.Seconds < 1 || lag.Seconds > most || lag.AtMost {
			t.Errorf("the lag is %+v, want 1 to %.1f s", lag, most)
		}

		run := f.start().awaitStreaming()
		eventually(t, "no lag", func() bool {
			s := f.status(0)
			return s.State == running && s.Lag.Bytes == 0 && s.Position != first.Position
		})
		f.expectProblems()
		if text := f.do("status").exits(0).stdout.String(); !strings.Contains(text, "Lag       none") {
			t.Errorf("the status is:\n%s", text)
		}
		f.db.exec("insert into t values (1002)")
		f.awaitRecords(1002)
		if log := run.stderr.String(); !run.running() || strings.Contains(log, "reconnecting") {
			t.Errorf("the feed was disturbed:\n%s", log)
		}
		if f.db.isPostgres() {
			pgExpectObjects(f.db, "publication "+f.name+", slot "+f.name)
		}
	})
}

func TestStatusBoundsTheLagWhenPostgresHasNoSlotToSpare(t *testing.T) {
	t.Parallel()
	f := fileFeed(pgOwnServer(t, "max_replication_slots=2")).catchUp()
	f.db.exec("insert into t values (1)")
	if lag := f.status(0).Lag; lag.Bytes == 0 || lag.Seconds == 0 || !lag.AtMost {
		t.Errorf("the lag is %+v", lag)
	}
}

func TestStatusAndCheckReadAStandby(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t)
	db.exec("create publication p for table t")
	standby := pgStandby(db)
	f := fileFeed(standby, "--with", "publication.name=p")
	run := pgStartOnStandby(f, db)
	run.signal(os.Interrupt)
	run.exits(0)
	db.exec("insert into t values (1)")
	must(t, standby.server.CatchUp())
	if lag := f.status(0).Lag; lag.Bytes == 0 || lag.AtMost {
		t.Errorf("the lag is %+v", lag)
	}
	f.do("check").exits(0)
}
