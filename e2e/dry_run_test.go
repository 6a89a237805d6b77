package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// dryRunState describes all that a feed keeps on a PostgreSQL server.
func dryRunState(db *database) string {
	return fmt.Sprint(
		db.query("select slot_name, failover, restart_lsn, confirmed_flush_lsn from pg_replication_slots where database = current_database() and not temporary order by 1"),
		db.query("select oid, pubname, array(select (r.oid, prrelid::regclass) from pg_publication_rel r where prpubid = p.oid order by 1) from pg_publication p order by 1"))
}

func TestVerbsThatOnlyLookLeaveAPostgresSourceAsItIs(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres17(t))
	db.exec(pgTable, "create table other (id int primary key)")
	f := fileFeed(db)
	// The slot is as Debezium makes one.
	db.exec("create publication theirs for all tables", "select pg_create_logical_replication_slot('"+f.name+"_theirs', 'pgoutput')")
	f.catchUp()
	pgAwaitSlotFree(f)
	db.exec("select pg_drop_replication_slot('"+f.name+"')", "select pg_copy_logical_replication_slot('"+f.name+"_theirs', '"+f.name+"')",
		myInsert(1), "create table fresh (id int primary key)")
	leavesAlone := func(verb string, more ...string) *process {
		t.Helper()
		before := dryRunState(db)
		p := f.do(verb, more...)
		eventually(t, verb+" to end", func() bool { return !p.running() })
		if after := dryRunState(db); after != before {
			t.Errorf("%s %v has changed %s to %s", verb, more, before, after)
		}
		return p
	}
	leavesAlone("check").exits(0)
	leavesAlone("status")
	for _, where := range []string{"next", "now", db.value("select pg_current_wal_insert_lsn()")} {
		pgAwaitSlotFree(f)
		leavesAlone("seek", where, "--dry-run").exits(0).says("skips 1 change")
	}
	pgAwaitSlotFree(f)
	leavesAlone("seek", "now", "--dry-run", "--tables", "public.t").exits(0).says("skips 1 change")

	pgAwaitSlotFree(f)
	db.exec("select pg_drop_replication_slot('" + f.name + "')")
	for _, more := range [][]string{{"now"}, {"earliest"}, {"earliest", "--with", "start.slot=" + f.name + "_theirs", "--with", "publication.name=theirs"}} {
		leavesAlone("seek", append(more, "--dry-run")...).exits(0).says("would move")
	}
	db.exec("select pg_drop_replication_slot('" + f.name + "_theirs')")
}

// Nothing tells a seek that a feed from MySQL to Kafka is running, and the server ends one of two readers that share an id.
func TestADryRunLeavesARunningMySQLFeedItsConnection(t *testing.T) {
	t.Parallel()
	db := myDatabase(t, myTable)
	f := kafkaFeed(db, sharedKafka(t).Addr())
	p := f.start().awaitStreaming()
	db.exec(myInsert(1))
	f.awaitRecords(1)
	dry := f.do("seek", "now", "--dry-run")
	eventually(t, "the dry run to end", func() bool { return !dry.running() })
	db.exec(myInsert(2))
	if f.awaitRecords(2); strings.Contains(p.stderr.String(), "same server_uuid") {
		t.Errorf("the feed was displaced:\n%s", &p.stderr)
	}
}
