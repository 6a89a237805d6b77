package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// pgStandby returns the same database on a new standby of its server.
func pgStandby(db *database, settings ...string) *database {
	db.t.Helper()
	return &database{db.t, own(db.server.StartStandby(settings...))(db.t), db.name}
}

// pgSyncSlot waits until the standby has a copy of the feed's slot that would outlast a promotion.
func pgSyncSlot(f *feed, standby *database) {
	f.t.Helper()
	eventually(f.t, "the slot to be synchronised", func() bool {
		synced, err := standby.server.SyncSlots()
		must(f.t, err)
		return synced
	})
}

// pgDetach cuts a standby off from its primary.
func pgDetach(standby *database) {
	standby.exec("alter system set primary_conninfo = ''", "select pg_reload_conf()")
	eventually(standby.t, "the standby to stop receiving", func() bool { return standby.value("select count(*) from pg_stat_wal_receiver") == "0" })
}

// pgStartOnStandby prods the idle primary until the feed has its slot.
func pgStartOnStandby(f *feed, primary *database) *process {
	run := f.start()
	eventually(f.t, "the slot", func() bool {
		primary.exec("select pg_log_standby_snapshot()")
		return !run.running() || strings.Contains(run.stderr.String(), "msg=streaming")
	})
	return run.awaitStreaming()
}

func TestPostgresRidesThroughAFailover(t *testing.T) {
	for address, version := range map[string]string{"one address": "17", "two hosts": "18"} {
		t.Run(address, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t, own(testserver.StartPostgresVersion(version))(t))
			db.exec(pgTable)
			standby, f := pgStandby(db), fileFeed(db)
			proxy := f.interposeProxy()
			if address == "two hosts" {
				f.from = db.urlVia(standby.server.Addr()+","+db.server.Addr()) + "?target_session_attrs=primary"
			}
			run := f.start().awaitStreaming()
			pgSyncSlot(f, standby)
			db.exec(db.insertRange("t", 1, 100))
			f.awaitRecords(100)
			must(t, standby.server.CatchUp())

			// The feed moves on, idle, over log that the standby never gets.
			pgDetach(standby)
			must(t, db.server.Exec("", "create table lost (id int)"))
			end := db.value("select pg_current_wal_lsn()")
			eventually(t, "the feed to pass the fork", func() bool {
				return db.value("select confirmed_flush_lsn >= '"+end+"' from pg_replication_slots where slot_name = '"+f.name+"'") == "t"
			})
			proxy.Retarget(standby.server.Addr())
			db.server.Kill()
			run.awaitLog(map[string]string{"one address": "the server is a standby", "two hosts": "msg=reconnecting"}[address], 1)
			standby.exec("select pg_promote()", db.insertRange("t", 101, 200))
			f.awaitRecords(200)
			run.kill()
			standby.exec("insert into t values (201)")
			f.catchUp().expect(inserted(1, 201)...)
		})
	}
}

func TestPostgresCatchesUpThoughAFailoverLosesTheEndThatItNoted(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t)
	standby, f := pgStandby(db), fileFeed(db)
	proxy := f.interposeProxy()
	run := f.start().awaitStreaming()
	pgSyncSlot(f, standby)
	run.kill()
	db.exec("insert into t values (1)")
	must(t, standby.server.CatchUp())
	pgDetach(standby)
	// The primary holds the feed back, and writes more than the standby ever will.
	db.exec("select pg_create_physical_replication_slot('absent')", "alter system set synchronized_standby_slots = 'absent'", "select pg_reload_conf()")
	eventually(t, "the setting", func() bool { return db.value("show synchronized_standby_slots") == "absent" })
	db.exec(db.insertRange("t", 2, 50000))
	run = f.attempt().awaitStreaming()
	standby.exec("select pg_promote()")
	proxy.Retarget(standby.server.Addr())
	db.server.Kill()
	run.exits(0)
	f.expect(inserted(1, 1)...)
}

func TestPostgresStopsAfterAFailoverThatLostChangesOrTheSlot(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t)
	standby, ahead := pgStandby(db), fileFeed(db)
	run := ahead.start().awaitStreaming()
	pgSyncSlot(ahead, standby)
	unsynced := fileFeed(db).catchUp()
	must(t, standby.server.CatchUp())
	unsynced.from = standby.url()
	unsynced.drop().exits(2, "connect to the primary")
	pgDetach(standby)
	db.exec("insert into t values (1)")
	ahead.awaitRecords(1)
	run.signal(os.Interrupt)
	run.exits(0)
	standby.exec("select pg_promote()", db.insertRange("t", 2, 1000))

	ahead.from = standby.url()
	ahead.attempt().exits(1, "changes already delivered no longer exist", "synchronized_standby_slots")
	unsynced.attempt().exits(1, "did not come along", "gap", "sync_replication_slots")
	ahead.expect(inserted(1, 1)...)
	unsynced.expect()
}

func TestPostgresOlderSlotGetsFailoverUnlessThatWouldHoldTheFeedBack(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t)
	olderFeed := func() *feed {
		f := fileFeed(db).catchUp()
		pgAwaitSlotFree(f)
		db.exec("select pg_copy_logical_replication_slot('"+f.name+"', 'copy')", "select pg_drop_replication_slot('"+f.name+"')",
			"select pg_copy_logical_replication_slot('copy', '"+f.name+"')", "select pg_drop_replication_slot('copy')")
		return f
	}
	failover := func(f *feed) string {
		return db.value("select failover from pg_replication_slots where slot_name = '" + f.name + "'")
	}
	upgraded, spared := olderFeed(), olderFeed()
	if before, after := failover(upgraded), failover(upgraded.catchUp()); before != "f" || after != "t" {
		t.Fatalf("the slot's failover went from %s to %s", before, after)
	}
	db.exec("select pg_create_physical_replication_slot('absent')", "alter system set synchronized_standby_slots = 'absent'", "select pg_reload_conf()")
	eventually(t, "the setting", func() bool { return db.value("show synchronized_standby_slots") == "absent" })
	db.exec("insert into t values (1)")
	spared.attempt().exits(0).awaitLog("ALTER_REPLICATION_SLOT", 1)
	spared.expect(inserted(1, 1)...)

	run := upgraded.start().awaitLog("synchronized_standby_slots", 1)
	upgraded.expect()
	db.exec("alter system reset synchronized_standby_slots", "select pg_reload_conf()")
	upgraded.awaitRecords(1)
	run.signal(os.Interrupt)
	run.exits(0)
}

func TestPostgresReadsAStandbyThroughItsPromotion(t *testing.T) {
	for _, version := range []string{"16", "18"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t, own(testserver.StartPostgresVersion(version))(t))
			db.exec(pgTable)
			standby := pgStandby(db)
			f := fileFeed(standby)
			_, advice, _ := strings.Cut(f.attempt().exits(2, "standby", "publication.name="+f.name).stderr.String(), "on the primary: run ")
			statement, _, _ := strings.Cut(advice, "; then")
			db.exec(statement)
			must(t, standby.server.CatchUp())

			f.flags = append(f.flags, "--with", "publication.name="+f.name)
			run := pgStartOnStandby(f, db)
			db.exec(db.insertRange("t", 1, 100))
			f.awaitRecords(100)
			run.kill()
			db.exec(db.insertRange("t", 101, 200))
			must(t, standby.server.CatchUp())
			run = f.catchUp().start().awaitStreaming()
			standby.exec("select pg_promote()", db.insertRange("t", 201, 300))
			f.awaitRecords(300)
			run.signal(os.Interrupt)
			run.exits(0)
			standby.exec("insert into t values (301)")
			f.catchUp().expect(inserted(1, 301)...)
		})
	}
}

func TestPostgresReportsAStandbysSlotThatAConflictInvalidated(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t, "bgwriter_delay=10s")
	db.exec("create publication p for table t")
	standby := pgStandby(db, "hot_standby_feedback=off", "max_standby_streaming_delay=0")
	f := fileFeed(standby, "--with", "publication.name=p")
	run := f.start().awaitLog("run SELECT pg_log_standby_snapshot() there", 1)
	db.exec("select pg_log_standby_snapshot()")
	run.awaitStreaming().awaitLog("hot_standby_feedback", 1).kill()
	db.exec("create table brief (id int)", "drop table brief", "vacuum pg_class, pg_attribute", "insert into t values (1)")
	must(t, standby.server.CatchUp())
	f.attempt().exits(1, "invalidated", "gap", "hot_standby_feedback = on")
	f.drop().exits(0)
	pgExpectObjects(standby, "publication p")
}

func TestPostgresRefusesAStandbyBeforeVersion16(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, own(testserver.StartPostgresVersion("15"))(t))
	pgRefused(fileFeed(pgStandby(db)), 2, "standby", "from PostgreSQL 16")
}

func TestPostgresNoticesAServerPutBackToAnEarlierCopy(t *testing.T) {
	t.Parallel()
	db := pgOwnServer(t)
	f, data, backup := fileFeed(db).catchUp(), filepath.Join(db.server.Dir, "data"), filepath.Join(db.server.Dir, "backup")
	must(t, db.server.Stop())
	must(t, exec.Command("cp", "-a", data, backup).Run())
	must(t, db.server.Start())
	db.exec(db.insertRange("t", 1, 5000))
	f.catchUp()
	must(t, db.server.Stop())
	must(t, errors.Join(os.RemoveAll(data), os.Rename(backup, data), db.server.Start()))
	f.attempt().exits(1, "restored to an earlier time", "already delivered")
}
