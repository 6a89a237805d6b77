package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
)

// awaitLockWaits waits until so many sessions are waiting for a row of the database.
func (db *database) awaitLockWaits(count string) {
	db.t.Helper()
	db.awaits(db.pick("select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'",
		"select count(*) from performance_schema.data_locks where object_schema = database() and lock_status = 'WAITING'"), count)
}

// The gate holds the feed between its two rows until the rival has the second and waits for the first. The feed is then the
// victim: PostgreSQL's is the session that looks for the cycle, and MySQL's the one that has written less.
func TestDatabaseAppliesATransactionAgainAfterADeadlock(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		for _, table := range []string{"a", "gate", "b"} {
			r.db.exec("create table "+table+myPairs, "insert into "+table+" values (1, 0)")
		}
		r.db.exec("create table keyless (n int)")
		r.matchesQuietly()
		r.target.exec("create table ballast (n int)")
		gate, rival := r.target.connect(), r.target.connect()
		must(t, gate.Exec("begin", "update gate set v = 9 where id = 1"))
		must(t, rival.Exec(r.target.pick("set deadlock_timeout = '1h'", "do 0"), "begin", r.target.insertRange("ballast", 1, 500), "update b set v = 9 where id = 1"))

		r.db.exec("begin", "insert into keyless values (1)", "update a set v = 1", "update gate set v = 1", "update b set v = 1", "commit")
		run := r.attempt("--with", "timeout=80s")
		r.target.awaitLockWaits("1")
		var waiting errgroup.Group
		waiting.Go(func() error { return rival.Exec("update a set v = 9 where id = 1", "rollback") })
		r.target.awaitLockWaits("2")
		must(t, gate.Exec("rollback"))
		must(t, waiting.Wait())
		run.exits(0).awaitLog("eadlock", 1)
		r.matches("a", "gate", "b", "keyless")
	}, "mysql-postgres", "mysql-mysql")
}

func TestDatabaseWaitsForRoomOnAFullDisk(t *testing.T) {
	// Each makes a target in which the table big cannot grow, and returns what lets it.
	for name, fill := range map[string]func(*testing.T) (*database, func()){
		"postgres": func(t *testing.T) (*database, func()) {
			db := pgOwnServer(t, "autovacuum=off")
			db.exec("create table big (id int primary key, v text)", "checkpoint")
			file := filepath.Join(db.value("show data_directory"), db.value("select pg_relation_filepath('big')"))
			must(t, os.Rename(file, file+".aside"))
			must(t, os.Symlink("/dev/full", file))
			return db, func() { must(t, os.Rename(file+".aside", file)) }
		},
		"mysql": func(t *testing.T) (*database, func()) {
			db := myOwn(t, "--innodb-data-file-path=ibdata1:12M", "--skip-log-bin")
			db.exec("create table big (id int primary key, v text) tablespace innodb_system")
			return db, func() { db.exec("alter table big tablespace innodb_file_per_table") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target, makeRoom := fill(t)
			r := newReplica(myDatabase(t, "create table keyless (n int)", "create table big (id int primary key, v text)"), target)
			r.catchUp()
			r.db.exec("begin", "insert into keyless values (1)", r.db.insertRange("big", 1, 1800, "repeat('x', 7000)"), "commit")
			run := r.attempt().awaitLog("make room", 1)
			target.has("select n from keyless", "")
			makeRoom()
			run.exits(0)
			r.matches("keyless")
			target.has("select count(*) from big", "1800")
		})
	}
}

func TestDatabaseIsNotWrittenByAPausedProcessThatWakesAfterItsSuccessor(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (n int)", "insert into t values (1)")
		old := r.catchUp().start().awaitStreaming()
		old.signal(syscall.SIGSTOP)
		r.db.exec("insert into t values (2)") // it waits in the old process's socket
		r.matches("t")
		old.signal(syscall.SIGCONT)
		old.exits(1, "another process")
		r.matches("t")
	}, "mysql-mysql", "mysql-postgres")
}

func TestDatabaseHandsOnValuesThatOnlyACollationMakesEqual(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		if r.target.isPostgres() {
			r.target.exec("create collation blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
		}
		text := "varchar(9)" + r.target.pick(" collate blind", "")
		r.target.exec("create table t (k " + text + " primary key, seat " + text + " unique, n int)")
		r.db.exec("create table t (k varchar(9) primary key, seat varchar(9) unique, n int)", "insert into t values ('a', 'x', 1), ('b', 'y', 2), ('c', 'z', 3)")
		r.matchesQuietly("t")
		r.db.exec("update t set seat = null where k = 'a'", "update t set seat = 'X' where k = 'b'", "update t set seat = 'Ý' where k = 'a'",
			"update t set k = 'A' where k = 'a'", "delete from t where k = 'c'", "insert into t values ('Ç', 'Z', 4)", "update t set n = 5 where k = 'b'")
		r.matchesQuietly("t")
	}, "mysql-postgres", "mysql-mysql")
}

func TestDatabaseFindsARowByAKeyThatIsAFloat(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (k "+r.db.pick("real", "float")+" primary key, n int)", "insert into t values (0.1, 1), (1.0000001, 2), (1.0000002, 3), (16777216, 4)")
		r.matchesQuietly()
		r.db.exec("update t set n = 10 * n where n < 3", "delete from t where n = 3", "update t set k = 0.7 where n = 4")
		r.matchesQuietly()
		r.target.has("select n from t where k < 1", "10 4")
		r.target.has("select n from t where k > 1", "20")
	})
}

func TestDatabaseGetsTheSourcesValuesOfANewColumnWithAVolatileDefault(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec(pgTable, "insert into t values (1), (2)")
		r.matchesQuietly("t")
		column := "datetime(6) default now(6)" // MySQL refuses any other
		if r.db.isPostgres() || r.db.isMariaDB() {
			column = "varchar(40) default " + r.db.pick("gen_random_uuid()", "uuid()")
		}
		r.db.exec("alter table t add v " + column)
		r.matches("t")
	}, "postgres-postgres", "mysql-mysql", "mariadb-postgres")
}

func TestDatabaseEmptiesEachTableOfOneTruncateBetweenItsRows(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec(pgTable, "create table child (id int primary key references t)", "create table u (id int primary key)",
			"insert into t values (1); insert into child values (1); insert into u values (1)")
		r.matchesQuietly()
		r.db.exec("insert into t values (2); insert into u values (2); truncate t, u cascade; insert into t values (3); insert into child values (3)")
		r.matchesQuietly("t", "child", "u")
	}, "postgres-mysql")
}
