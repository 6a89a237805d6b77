package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// replica is a feed from one database to another.
type replica struct {
	*feed
	target *database
}

func newReplica(source, target *database, flags ...string) *replica {
	f := fileFeed(source)
	f.to, f.file, f.flags = target.url(), "", append([]string{"--start", "snapshot"}, flags...)
	return &replica{f, target}
}

type serverOf = func(*testing.T) *testserver.Database

var replicaServers = map[string]serverOf{"postgres": sharedPostgres, "mysql": sharedMySQL, "mariadb": sharedMariaDB}

// forEachPair runs a test from each kind of source to each kind of target, or for the pairs that it names.
func forEachPair(t *testing.T, test func(*testing.T, *replica), pairs ...string) {
	t.Parallel()
	if pairs == nil {
		pairs = []string{"postgres-postgres", "postgres-mysql", "mysql-postgres", "mysql-mysql"}
	}
	for _, pair := range pairs {
		t.Run(pair, func(t *testing.T) {
			t.Parallel()
			from, to, _ := strings.Cut(pair, "-")
			test(t, newReplica(newDatabase(t, replicaServers[from](t)), newDatabase(t, replicaServers[to](t))))
		})
	}
}

// pick returns the one of two texts that is in the database's dialect.
func (db *database) pick(postgres, mysql string) string {
	if db.isPostgres() {
		return postgres
	}
	return mysql
}

// sorted returns a query's rows as one text.
func (db *database) sorted(sql string) string {
	db.t.Helper()
	var lines []string
	for _, row := range db.query(sql) {
		lines = append(lines, strings.Join(row, "|"))
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

func (db *database) has(sql, want string) {
	db.t.Helper()
	if got := db.sorted(sql); got != want {
		db.t.Fatalf("%s gives\n%.2000s\nwant\n%.2000s", sql, got, want)
	}
}

func (db *database) columnsOf(table string) string {
	db.t.Helper()
	return db.sorted(fmt.Sprintf("select column_name from information_schema.columns where table_schema = '%s' and table_name = '%s'", db.schema(), table))
}

// matches catches up, and compares tables by the names of their columns. A quiet feed must have warned of nothing.
func (r *replica) matches(tables ...string) *process {
	r.t.Helper()
	p := r.attempt().exits(0)
	for _, table := range tables {
		columns := r.db.columnsOf(table)
		if got := r.target.columnsOf(table); got != columns {
			r.t.Fatalf("the target's %s has the columns %q, want %q\n%s", table, got, columns, &p.stderr)
		}
		sql := "select " + strings.ReplaceAll(columns, " ", ", ") + " from " + table
		r.target.has(sql, r.db.sorted(sql))
	}
	return p
}

func (r *replica) matchesQuietly(tables ...string) {
	r.t.Helper()
	if log := r.matches(tables...).stderr.String(); strings.Contains(log, "level=WARN") {
		r.t.Fatalf("the feed has warned:\n%s", log)
	}
}

func TestDatabaseCopiesAndFollows(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, v varchar(20), n decimal(8,2) not null)", "insert into t values (1, 'a', 1), (2, null, 2.5), (3, 'it''s', -3)",
			"create table pairs (a varchar(5), b int, v text, primary key (b, a))", "insert into pairs values ('x', 1, 'one'), ('y', 1, 'two')",
			"create table vacant (id int primary key)")
		r.matchesQuietly("t", "pairs", "vacant")
		r.db.exec("insert into t values (4, 'd', 4), (5, 'e', 5)", "update t set v = 'changed' where id in (1, 3, 4)", "delete from t where id in (2, 5)",
			"insert into t values (2, 'again', 0)", "update pairs set v = 'three' where a = 'y'", "delete from pairs where a = 'x'")
		r.matchesQuietly("t", "pairs")
		r.db.exec("insert into t values (6, 'f', 6)", "truncate table t", "insert into t values (7, 'g', 7)")
		r.matchesQuietly("t")

		r.target.exec("update t set v = 'by hand'", "insert into t values (8, 'h', 8)")
		tailrace(t, nil, r.arguments("recopy", r.db.schema()+".t")...).exits(0)
		r.matchesQuietly("t")
		tailrace(t, nil, r.arguments("check")...).exits(0)
		tailrace(t, nil, r.arguments("status")...).exits(0)
		r.drop().exits(0)
		r.target.has("select count(*) from "+r.target.pick("tailrace.", "")+"tailrace_state", "0")
		r.target.has("select id from t", "7")
	}, "postgres-postgres", "postgres-mysql", "mysql-postgres", "mysql-mysql", "mariadb-mariadb")
}

func TestDatabaseSwapsKeys(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		const create = "create table t (id int primary key, seat int not null unique, guest varchar(9))"
		r.db.exec(create, "insert into t values (1, 1, 'Ana'), (2, 2, 'Bo'), (3, 3, 'Cy')")
		r.target.exec(create)
		r.matchesQuietly("t")
		r.db.exec("begin", "update t set id = 9 where id = 1", "update t set id = 1 where id = 2", "update t set id = 2 where id = 9", "commit")
		r.matchesQuietly("t")
		r.db.exec("begin", "update t set seat = 9 where seat = 1", "update t set seat = 1 where seat = 3", "update t set seat = 3 where seat = 9", "commit")
		r.matchesQuietly("t")

		// Another row's unique value is not that row's key.
		r.target.exec("insert into t values (50, 5, 'own')")
		r.db.exec("insert into t values (5, 5, 'Di')")
		r.attempt().exits(1, "unique index")
		r.target.has("select id, guest from t where seat = 5", "50|own")
	}, "postgres-postgres", "mysql-mysql", "postgres-mariadb")
}

func TestDatabaseShiftsDeferrableKeys(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		for _, table := range []string{"t", "made"} {
			r.db.exec("create table "+table+" (id int primary key deferrable, v text)", "alter table "+table+" replica identity full",
				"insert into "+table+" select g, 'v' || g from generate_series(1, 50) g")
		}
		r.target.exec("create table made (id int primary key" + r.target.pick(" deferrable", "") + ", v text)")
		r.matchesQuietly("t", "made")
		r.db.exec("update t set id = id + 1", "update made set id = id + 1", "update t set id = 60 - id", "delete from t where id < 15", "update t set v = 'w' where id > 40")
		r.matchesQuietly("t", "made")
	}, "postgres-postgres", "postgres-mysql")
}

func TestDatabaseChangesOneOfIdenticalRows(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (n int, s varchar(9), f " + r.db.pick("real", "float") + ", j " + r.db.pick("jsonb", "json") + ")")
		r.db.logWholeRows("t")
		r.db.exec(`insert into t values (1, 'a', 0.1, '[1]'), (1, 'a', 0.1, '[1]'), (1, 'a', 0.1, '[1]'), (2, 'A', null, null), (2, 'a', null, null), (2, 'a ', null, null)`)
		r.matchesQuietly()
		one := func(where string) string {
			return r.db.pick(" where ctid = (select ctid from t where "+where+" limit 1)", " where "+where+" limit 1")
		}
		r.db.exec("delete from t"+one("n = 1"), "update t set n = 3"+one("n = 1"), "delete from t"+one("n = 2 and length(s) = 2"), "delete from t"+one("n = 2 and ascii(s) = 97"),
			"insert into t (n) values (4), (4)", "delete from t"+one("n = 4"))
		r.matchesQuietly("t")
	})
}

func TestDatabaseKeepsUnloggedColumns(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, n int default 7, big text)")
		if r.db.isPostgres() {
			r.db.exec("alter table t alter big set storage external")
		}
		r.db.exec("insert into t values (1, 1, repeat('a', 9000)), (2, 2, repeat('b', 9000)), (3, 3, repeat('c', 9000))")
		r.matchesQuietly("t")
		r.db.exec(r.db.pick("select", "set binlog_row_image = MINIMAL"), "update t set n = n + 1", "update t set n = n + 1 where id = 1", "update t set id = 20 where id = 2",
			"insert into t (id, big) values (4, repeat('d', 9000))", "update t set n = n + 1 where id = 4", "update t set id = 40 where id = 4", "insert into t (id) values (5)")
		r.matchesQuietly("t")
	})
}

func TestDatabaseReportsAndMendsDrift(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, n int)", "insert into t values (1, 1), (2, 2), (3, 3)")
		r.matchesQuietly("t")
		for _, c := range []struct{ byHand, change, warning string }{
			{"delete from t where id = 1", "update t set n = n + 1", "lacks a row"},
			{"delete from t where id = 2", "update t set n = 0 where id = 2", "lacks a row"},
			{"delete from t where id = 3", "delete from t where id = 3", "lacks a row"},
			{"insert into t values (4, 0)", "insert into t values (4, 4)", "already has a row"},
		} {
			r.target.exec(c.byHand)
			r.db.exec(c.change)
			if log := r.matches("t").stderr.String(); !strings.Contains(log, c.warning) {
				t.Fatalf("after %s the feed does not say %q:\n%s", c.byHand, c.warning, log)
			}
		}
	}, "postgres-postgres", "mysql-mysql", "mysql-mariadb")
}

func TestDatabaseCascadesOnce(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		for _, db := range []*database{r.db, r.target} {
			db.exec("create table parent (id int primary key, v int)",
				"create table child (id int primary key, p int, foreign key (p) references parent (id) on delete cascade on update cascade)",
				"create table audit (id int primary key)")
		}
		for _, db := range []*database{r.db, r.target} {
			if db.isPostgres() {
				db.exec("create function note() returns trigger language plpgsql as 'begin insert into audit values (new.id); return null; end'",
					"create trigger noted after insert on child for each row execute function note()")
			} else {
				db.exec("create trigger noted after insert on child for each row if @tailrace is null then insert into audit values (new.id); end if")
			}
		}
		r.db.exec("insert into parent values (1, 0), (2, 0), (3, 0)", "insert into child values (1, 1), (2, 2), (3, 3)")
		r.matches("parent", "child", "audit")
		r.db.exec("insert into child values (4, 1), (5, 2)", "update parent set v = 1", "delete from parent where id = 1", "update parent set id = 20 where id = 2",
			"insert into parent values (1, 5)", "insert into child values (6, 1)")
		if !r.db.isPostgres() {
			r.db.exec("set foreign_key_checks = 0", "delete from parent where id = 3")
		}
		if log := r.matches("parent", "child", "audit").stderr.String(); strings.Contains(log, "verify --repair` finds") {
			t.Fatal(log)
		}
		if !r.target.isPostgres() {
			r.target.exec("create trigger unguarded before update on parent for each row set new.v = 9")
			r.db.exec("update parent set v = 2")
			r.attempt().exits(2, "unguarded", "@tailrace")
		}
	})
}

func TestDatabaseWritesIdentitiesAndNotGeneratedColumns(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		for _, db := range []*database{r.db, r.target} {
			db.exec("create table t (id int " + db.pick("generated always as identity", "auto_increment") + " primary key, n int, twice int generated always as (2 * n) stored)")
		}
		r.target.exec("alter table t add own int default 5")
		r.db.exec("insert into t (n) values (1), (2)")
		r.matchesQuietly()
		r.target.exec("update t set own = 6")
		r.db.exec("insert into t (n) values (3)", "update t set n = n + 10")
		r.matchesQuietly()
		r.target.exec("insert into t (n) values (0)")
		r.target.has("select id, n, twice, own from t", "1|11|22|6 2|12|24|6 3|13|26|5 4|0|0|5")
	})
}

func TestDatabaseTakesNamesAndValuesAsData(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		quote := func(db *database, name string) string {
			mark := db.pick(`"`, "`")
			return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
		}
		const table, key, column = "o'd\"d`; %s $1\\", "fr`om\" $oid", "%d?;--\\'"
		r.db.exec(fmt.Sprintf("create table %s (%s varchar(40) primary key, %s text)", quote(r.db, table), quote(r.db, key), quote(r.db, column)))
		r.matchesQuietly()
		text := r.db.pick("E", "") + `'\'); --\\\t\n\r\\N\\. 🙂"{,}'`
		r.db.exec(fmt.Sprintf("insert into %s values (%s, %[2]s), ('', ''), ('NULL', 'x'), (concat(%[2]s, '2'), null)", quote(r.db, table), text))
		r.matchesQuietly()
		r.db.exec(fmt.Sprintf("update %s set %s = concat(%s, 'y')", quote(r.db, table), quote(r.db, column), text), fmt.Sprintf("delete from %s where %s like '%%2'", quote(r.db, table), quote(r.db, key)))
		r.matchesQuietly()
		r.target.has("select * from "+quote(r.target, table), r.db.sorted("select * from "+quote(r.db, table)))
	})
}

func TestDatabaseAppliesColumnOptionsAndFilters(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, card varchar(3), secret text)", "insert into t values (1, '123', 's')")
		r.flags = append(r.flags, "--with", `column.mask.with.5.chars=.*\.card`, "--with", `column.exclude.list=.*\.secret.*`)
		r.matchesQuietly()
		r.db.exec("alter table t add secret2 varchar(9) default 'hidden', add n int default 3", "insert into t values (2, '456', 's', 's', 4)")
		r.matchesQuietly()
		r.target.has("select * from t", "1|*****|3 2|*****|4")

		r.db.exec("create table keyed (card varchar(9) primary key)", "insert into keyed values ('789')")
		r.start().exits(2, "card", "message.key.columns")
	}, "postgres-mysql", "mysql-postgres")
}
