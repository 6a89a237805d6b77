package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func pgThrowaway(db *database, flags ...string) *process {
	return tailrace(db.t, nil, append([]string{"run", "--from", db.url(), "--start", "now"}, flags...)...)
}

func pgAwaitNoSlot(db *database) {
	eventually(db.t, "the slot to go", func() bool { return !strings.Contains(pgObjects(db), "slot") })
}

func TestPostgresRunWithoutANameLeavesNothing(t *testing.T) {
	db := pgDatabase(t, pgTable)
	first := pgThrowaway(db).awaitStreaming()
	pgThrowaway(db, "--until", "caught-up").exits(0)
	db.exec("insert into t values (1)")
	eventually(t, "the first run to outlive the second", func() bool { return strings.Contains(first.stdout.String(), `"after":{"id":1}`) })
	first.signal(syscall.SIGTERM)
	first.exits(0)
	pgAwaitNoSlot(db)
	pgExpectObjects(db, "")

	pgThrowaway(db, "--with", "keyless.tables=inserts").awaitStreaming().kill()
	eventually(t, "the server to notice the kill", func() bool {
		return db.value("select count(*) from pg_stat_activity where datname = current_database() and application_name = 'tailrace'") == "0"
	})
	pgThrowaway(db, "--until", "caught-up").exits(0)
	pgAwaitNoSlot(db)
	pgExpectObjects(db, "")
}

func TestPostgresRunWithoutANameCleansUpAfterAClosedPipe(t *testing.T) {
	db := pgDatabase(t, pgTable)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	command := exec.Command(binary, "run", "--from", db.url(), "--start", "now")
	command.Stdout = writer
	run := startProcess(t, command).awaitStreaming()
	must(t, reader.Close())
	db.exec("insert into t values (1)")
	eventually(t, "the run to end", func() bool { return !run.running() })
	pgAwaitNoSlot(db)
	pgExpectObjects(db, "")
}

func TestPostgresRunWithoutANameReportsALostConnectionAsAGap(t *testing.T) {
	db := pgDatabase(t, pgTable)
	run := pgThrowaway(db).awaitStreaming()
	db.exec("select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and application_name = 'tailrace'")
	run.exits(1, "gap", "--name")
	pgExpectObjects(db, "")
}

func TestPostgresDropRemovesOnlyAStoppedFeed(t *testing.T) {
	db := pgDatabase(t, pgTable)
	f := fileFeed(db)
	run := f.start().awaitStreaming()
	f.drop().exits(1, "stop the feed first")
	db.exec("insert into t values (1)")
	f.awaitRecords(1)
	run.signal(os.Interrupt)
	run.exits(0)
	f.drop().exits(0)
	f.drop().exits(0)
	pgExpectObjects(db, "")
	db.exec("insert into t values (2)")
	f.catchUp()
	db.exec("insert into t values (3)")
	f.catchUp().expect(`c {"id":1}`, `c {"id":3}`)
}

func TestPostgresLeavesAnotherProgramsSlotAndPublicationAlone(t *testing.T) {
	db := pgDatabase(t, pgTable)
	f := fileFeed(db)
	db.exec("create publication " + f.name + " for table t")
	f.attempt().exits(2, "is not this feed's", "publication.name="+f.name)
	f.drop().exits(0)
	db.exec("select pg_create_logical_replication_slot('" + f.name + "', 'pgoutput')")
	f.attempt().exits(2, "no checkpoint for it", "another --name")
	f.drop().exits(2, "may be something else's", "pg_drop_replication_slot")
	f.from = db.server.URL("postgres")
	f.drop().exits(2, "another database")
	pgExpectObjects(db, "publication "+f.name+", slot "+f.name)
}

func TestPostgresKeepsFeedsWithSimilarNamesApart(t *testing.T) {
	db := pgDatabase(t, pgTable)
	plain, suffixed, respelt := fileFeed(db), fileFeed(db), fileFeed(db)
	suffixed.name, respelt.name = plain.name+"_inserts", plain.name+"-inserts"
	suffixed.catchUp()
	plain.catchUp().drop().exits(0)
	respelt.attempt().exits(2, "another --name")
	respelt.drop().exits(2, "something else's")
	db.exec("insert into t values (1)")
	suffixed.catchUp().expect(inserted(1, 1)...)
}
