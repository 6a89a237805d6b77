package e2e

import (
	"strings"
	"testing"
)

// An open transaction's log is not flushed, so each run has the server do that.
func TestPostgresHasTheLogFlushedWithoutAMessageAndWithoutTheRightToLogOne(t *testing.T) {
	db, user := pgDatabase(t, "create table t (id int primary key)"), uniqueName("flusher")
	db.exec("create role "+user+" login replication password 'p'", "grant create on database "+db.name+" to "+user, "alter table t owner to "+user)
	f := fileFeed(db, "--from", strings.Replace(db.url(), "postgres@", user+":p@", 1)).catchUp()
	writer := db.connect()
	must(t, writer.Exec("begin", "insert into t values (1)"))
	pgExpectChanges(f.catchUp())

	db.exec("revoke execute on function pg_logical_emit_message(boolean, text, text, boolean) from public")
	must(t, writer.Exec("insert into t values (2)"))
	pgExpectChanges(f.catchUp())
	must(t, writer.Exec("commit"))
	pgExpectChanges(f.catchUp(), pgInsert("t", 1), pgInsert("t", 2))
}
