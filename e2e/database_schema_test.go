package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestDatabaseFollowsSchemaChanges(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		db := r.db
		db.exec("create table t (id int primary key, a varchar(5), b varchar(5), n int not null, gone int)", "insert into t values (1, 'a1', 'b1', 1, 1), (2, 'a2', 'b2', 2, 2)")
		r.matchesQuietly("t")
		// PostgreSQL logs a schema change with the table's next row. The feed is behind all of these.
		const touch = "update t set id = id where id = 1"
		db.exec("alter table t add filled varchar(9) not null default 'it''s'", "alter table t alter filled set default 'later'", touch,
			"alter table t add blank int", "alter table t alter blank set default 5", touch,
			"alter table t rename column a to c", touch, "alter table t rename column b to a", "alter table t rename column c to b", touch,
			"alter table t drop gone", "alter table t add fresh text", touch, "alter table t rename column fresh to last_one", touch,
			db.pick("alter table t alter n type bigint, alter n drop not null, alter a type varchar(20)", "alter table t modify n bigint, modify a varchar(20)"),
			"insert into t (id, a, n) values (3, 'much longer', 9000000000), (4, '', null)")
		if !db.isPostgres() {
			db.exec("alter table t add zero int not null, add label enum('x', 'y') not null first, change a b varchar(20), change b a varchar(5)")
		}
		if log := r.matches("t").stderr.String(); strings.Contains(log, "level=WARN") || !db.isPostgres() && strings.Contains(log, "msg=copying") {
			t.Fatalf("the feed has warned, or copied the table again:\n%s", log)
		}

		db.exec("alter table t drop last_one", "alter table t add last_one varchar(9) default 'new'", touch)
		r.matchesQuietly("t")
		db.exec(db.pick("alter table t add k serial, drop constraint t_pkey, add primary key (k)", "alter table t drop primary key, add k int auto_increment primary key"),
			"update t set n = 5 where id = 2", db.pick("insert into t (id) values (2)", "insert into t (id, zero) values (2, 1)"))
		r.matches("t")
		r.target.has("select column_name from information_schema.key_column_usage where table_name = 't' and table_schema = '"+r.target.schema()+"'", "k")

		db.exec("alter table t rename to u", "delete from u where id = 3", "create table made (id int primary key, v text)", "insert into made values (1, 'v')")
		r.matchesQuietly("u", "made")
		if columns := r.target.columnsOf("t"); columns != "" {
			t.Fatalf("the table has stayed under its old name, with %s", columns)
		}
		if !db.isPostgres() {
			db.exec("rename table u to x, made to u, x to made")
			r.matchesQuietly("u", "made")
			db.exec("drop table u", "drop table made", "create table made (other int primary key)")
			r.matchesQuietly("made")
			r.target.has("select table_name from information_schema.tables where table_name = 'u' and table_schema = '"+r.target.schema()+"'", "")
		}
	}, "postgres-postgres", "postgres-mysql", "mysql-postgres", "mysql-mysql", "mariadb-mariadb")
}

// No copy would mend a renamed column of a feed that began without one.
func TestDatabaseRenamesColumnsWithTheirValues(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.flags = []string{"--start", "now"}
		r.db.exec("create table t (id int primary key, a int, b int, c int)")
		r.matchesQuietly()
		r.db.exec("insert into t values (1, 10, 11, 12)", "alter table t rename column c to d", "insert into t values (2, 20, 21, 22)",
			"alter table t rename column a to c", "alter table t rename column d to a", "alter table t drop b", "insert into t values (3, 30, 32)",
			"alter table t add e int default 5", "insert into t values (4, 40, 42, 43)", "alter table t rename column e to b", "insert into t values (5, 50, 52, 53)")
		r.matchesQuietly("t")
	})
}

func TestDatabaseKeepsValuesThatItCannotConvert(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, v text)", "insert into t values (1, 'one'), (2, 'three')")
		r.matchesQuietly("t")
		r.db.exec("alter table t alter v type int using length(v)", "insert into t values (3, 9)")
		r.attempt().exits(0).awaitLog("v_old1", 1)
		r.target.has("select id, v, v_old1 from t", `1|3|one 2|5|three 3|9|\N`)
	}, "postgres-postgres", "postgres-mysql")
}

func TestDatabaseFillsAColumnThatARewriteHasHidden(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, v text)", "insert into t values (1)")
		r.matchesQuietly("t")
		r.db.exec("alter table t add at timestamp(0) default now(), add tags text[] default '{a,\"b c\"}', add yes bool default true")
		r.matchesQuietly()
		r.db.exec("insert into t values (2)")
		r.matchesQuietly("t")
		r.db.exec("alter table t add n int default 5")
		r.matchesQuietly()
		r.db.exec("vacuum full t", "insert into t values (3)")
		r.matchesQuietly("t")
	}, "postgres-postgres")
}

func TestDatabaseNoticesWhatIsDroppedByHand(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, v int)", "insert into t values (1, 1)")
		r.matchesQuietly("t")
		for _, byHand := range []string{"alter table t drop v", "drop table t"} {
			r.target.exec(byHand)
			r.db.exec("insert into t select max(id) + 1, 2 from t")
			r.attempt().exits(2, "gone from the target", "tailrace recopy")
			tailrace(t, nil, r.arguments("recopy", r.db.schema()+".t")...).exits(0)
			r.matches("t")
		}
		r.db.exec("alter table t add w int", "update t set w = 1")
		r.attempt("--with", "schema.evolution=none").exits(2, "no column w")
		r.target.exec("alter table t add w bigint")
		r.attempt("--with", "schema.evolution=none").exits(0)
		r.matches("t")
	}, "postgres-postgres", "mysql-mysql")
}

func TestDatabaseKeepsItsRowsThroughAnOnlineMigration(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, was int)", "insert into t values (1, 10)")
		r.matchesQuietly("t")
		r.db.exec("create table _t_ghc (id int primary key)", "create table _t_gho like t", "alter table _t_gho rename column was to becomes", "insert into _t_gho select * from t",
			"rename table t to _t_del, _t_gho to t", "drop table _t_ghc, _t_del", "insert into t values (2, 20)")
		r.matches().awaitLog("column=was", 1)
		r.target.has("select id, was, becomes from t", `1|10|10 2|\N|20`)
	}, "mysql-postgres", "mysql-mysql")
}

func TestDatabaseTakesKafkasGuessesAndRepeats(t *testing.T) {
	for _, name := range []string{"postgres", "mysql"} {
		t.Run(name, func(t *testing.T) {
			r, target := newRelay(t, 1), newDatabase(t, replicaServers[name](t))
			r.to, r.flags = target.url(), []string{"--start", "earliest"}
			message := func(op string, id int, row string) string {
				return fmt.Sprintf(`{"id":%d}`+"\t"+`{"op":%q,%s,"source":{"connector":"postgresql","db":"shop","schema":"public","table":"t","ts_ms":1}}`, id, op, row)
			}
			first := message("c", 1, `"before":null,"after":{"id":1,"n":1}`)
			r.send(0, first, message("c", 2, `"before":null,"after":{"id":2,"n":2}`))
			r.catchUp()
			r.send(0, first, message("d", 1, `"before":{"id":1},"after":null`), message("u", 3, `"before":null,"after":{"id":3,"n":2.5,"more":"x"}`),
				message("u", 2, `"before":null,"after":{"id":2,"n":4}`))
			r.catchUp()
			target.has("select id, n, more from t", `2|4|\N 3|2.5|x`)
		})
	}
}

func TestAPostgresTargetMovesATableToASchemaThatHasItsIndexsName(t *testing.T) {
	db := pgDatabase(t, "create schema a", "create schema b", "create table a.t (id int primary key)", "create table b.t (id int primary key)",
		"insert into a.t values (1)", "insert into b.t values (2)")
	r := newReplica(db, newDatabase(t, db.server))
	r.catchUp()
	db.exec("alter table a.t rename to u", "alter index a.t_pkey rename to u_pkey", "alter table a.u set schema b", "insert into b.u values (3)")
	r.catchUp()
	r.target.has("select id from b.u", "1 3")
}

func TestARenamedTableTakesNoRowsAlongThatAreNotItsOwn(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		db := r.db
		db.exec("create table x (id int primary key)", "create table y (id int primary key)", "insert into x values (1)", "insert into y values (2)")
		r.catchUp()
		db.exec("drop table y", "alter table x rename to y", "insert into y values (3)", "alter table y rename to w", "insert into w values (4)")
		r.matches("w")
	}, "postgres-postgres", "mysql-postgres")
}

func TestATableThatIsRenamedWhileItsCopyWaitsIsStillReplaced(t *testing.T) {
	db := pgDatabase(t, pgTable, "insert into t values (1), (2)")
	r := newReplica(db, newDatabase(t, db.server))
	run, writer := r.catchUp().start().awaitStreaming(), db.connect()
	db.exec("alter publication " + r.name + " drop table t; delete from t where id = 1; alter publication " + r.name + " add table t")
	must(t, writer.Exec("begin", "insert into t values (3)", "alter table t rename to u"))
	run.awaitLog("msg=copying table=public.t", 1)
	must(t, writer.Exec("insert into u values (4)", "commit"))
	run.awaitLog("msg=copying table=public.u", 1).signal(syscall.SIGTERM)
	run.exits(0)
	r.matches("u")
}

// Its truncate event is the first that has the new name.
func TestATargetMovesARenamedTableBeforeItEmptiesIt(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec(pgTable, "insert into t values (1), (2)")
		r.catchUp()
		r.db.exec("alter publication "+r.name+" drop table t", "delete from t where id = 1", "alter table t rename to u", "alter publication "+r.name+" add table u")
		r.matches("u")
	}, "postgres-postgres", "postgres-mysql")
}

func TestATargetNeverMovesATableThatItsSourceHasLeftBehind(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		each := func(sql string) (names []string) {
			for n := range 4 { // the order in which a restart reads the two tables goes by their names' hashes
				r.db.exec(strings.ReplaceAll(sql, "N", fmt.Sprint(n)))
				names = append(names, fmt.Sprint("z", n))
			}
			return names
		}
		each("create table xN (id int primary key); create table yN (id int primary key); insert into xN values (1), (2); insert into yN values (3)")
		r.catchUp()
		each("drop table yN; alter table xN rename to yN; delete from yN where id = 1")
		r.catchUp()
		r.matches(each("alter table yN rename to zN")...)
	}, "postgres-postgres", "postgres-mysql")
}
