package e2e

import (
	"fmt"
	"testing"
)

// The account has connections for the log and for one reader.
func TestACopyMakesDoWithTheConnectionsThatItGets(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		const tables, rows = 4, 3000
		for i := range tables {
			db.exec(fmt.Sprintf("create table t%d (id int primary key)", i), db.insertRange(fmt.Sprint("t", i), 1, rows))
		}
		f := fileFeed(db, "--start", "snapshot", "--with", "snapshot.max.threads=4")
		if db.isPostgres() {
			role := pgRole(db, "replication connection limit 2")
			db.exec("grant select on all tables in schema public to "+role, "create publication p for all tables")
			f.from, f.flags = pgURLAs(db, role+":s3cret%2Fpw"), append(f.flags, "--with", "publication.name=p")
		} else {
			var user string
			user, f.from = myUser(db, "pw", "select, replication slave, replication client")
			db.exec("alter user " + user + " with max_user_connections 3")
		}
		f.attempt().exits(0).awaitLog("one reader less", 1)
		if got := len(f.records()); got != tables*rows {
			t.Errorf("%d rows were copied, want %d", got, tables*rows)
		}
	})
}

// The two tables' last chunks use up one turn of the copy, and the run ends before the next.
func TestACopyThatEndsWithItsTurnSaysThatItIsWhole(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table u (id int primary key)", "insert into t values (1)", "insert into u values (1)")
	fileFeed(db, "--start", "snapshot", "--with", "snapshot.max.threads=1").attempt().exits(0).awaitLog("the copy is whole", 1)
}
