package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// narrowColumn is a type in the source, a narrower one in the target, a value that fits and one that does not.
type narrowColumn struct{ source, target, fits, misfits string }

func TestDatabaseNeverRoundsOrCutsAValue(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		moment := func(db *database, digits int) string {
			return fmt.Sprintf("%s(%d)", db.pick("timestamp", "datetime"), digits)
		}
		columns := []narrowColumn{
			{"varchar(9)", "varchar(3)", "'abc'", "'abcd'"}, {"varchar(9)", "varchar(3)", "'ab '", "'abc  '"}, {"varchar(9)", "char(3)", "'abc'", "'a '"},
			{"bigint", "smallint", "32767", "32768"}, {"decimal(9,3)", "decimal(9,2)", "1.25", "1.255"}, {"decimal(9,3)", "int", "2", "1.5"},
			{"double precision", r.target.pick("real", "float"), "0.5", "0.123456789012"}, {"bigint", "double precision", "1", "9007199254740993"},
			{"double precision", "decimal(9,2)", "0.25", "1e-7"}, {"varchar(9)", "int", "'12'", "'1.5'"},
			{moment(r.db, 6), moment(r.target, 3), "'2020-01-02 03:04:05.678'", "'2020-01-02 03:04:05.6789'"}, {moment(r.db, 0), "date", "'2020-01-02'", "'2020-01-02 03:04:05'"},
			{"time(6)", "time(0)", "'01:02:03'", "'01:02:03.5'"}, {"int", "int not null", "1", "null"}, {"int", "int check (c14 > 0)", "1", "0"},
		}
		switch {
		case r.db.isPostgres() && !r.target.isPostgres():
			columns = append(columns, narrowColumn{"float8", "double", "1", "'NaN'"}, narrowColumn{"numeric(9,2)", "decimal(9,2)", "1", "'NaN'"},
				narrowColumn{"date", "date", "'2020-01-02'", "'infinity'"}, narrowColumn{"date", "date", "'9999-12-31'", "'10000-01-01'"},
				narrowColumn{"jsonb", "json", `'[0.1, "1.00000000000000000001", 18446744073709551615]'`, "'[1.00000000000000000001]'"},
				narrowColumn{"text", "enum('a', 'b')", "'a'", "'A'"}, narrowColumn{"bytea", "binary(2)", `'\x0102'`, `'\x01'`},
				narrowColumn{"text", "text character set latin1", "'é'", "'🙂'"})
		case !r.db.isPostgres() && r.target.isPostgres():
			columns = append(columns, narrowColumn{"text", "text", "'a'", `'a\0b'`}, narrowColumn{"date", "date", "'2020-01-02'", "'2020-00-02'"}, narrowColumn{"int", "bool", "1", "2"})
		}
		var source, target string
		var fitting []string
		for i, c := range columns {
			source, target, fitting = source+fmt.Sprintf(", c%d %s", i, c.source), target+fmt.Sprintf(", c%d %s", i, c.target), append(fitting, c.fits)
		}
		r.db.exec("create table t (id int primary key" + source + ")")
		r.target.exec("create table t (id int primary key" + target + ")")
		r.matchesQuietly()
		insert := func(id int, values []string) string {
			return fmt.Sprintf("insert into t values (%d, %s)", id, strings.Join(values, ", "))
		}
		statements := []string{r.db.pick("select", "set sql_mode = ''"), insert(100, fitting)}
		for i, c := range columns {
			statements = append(statements, "begin", insert(200+i, fitting), insert(i, slices.Replace(slices.Clone(fitting), i, i+1, c.misfits)), "commit")
		}
		r.db.exec(statements...)
		r.attempt().exits(1, ".t ", "dead-letter")
		r.target.has("select id from t", "100")

		letters := filepath.Join(t.TempDir(), "letters.jsonl")
		r.attempt("--with", "dead-letter=file:"+letters).exits(0)
		r.target.has("select id from t where id < 100", "")
		r.target.has("select count(*) from t", fmt.Sprint(1+len(columns)))
		if parked := readDeadLetters(t, letters); len(parked) != len(columns) {
			t.Errorf("%d rows are parked, want %d", len(parked), len(columns))
		}
	}, "postgres-postgres", "postgres-mysql", "mysql-postgres", "mysql-mysql", "mysql-mariadb")
}

func (db *database) awaits(sql, want string) {
	db.t.Helper()
	eventually(db.t, sql+" to give "+want, func() bool {
		rows, err := db.server.Query(db.name, sql)
		return err == nil && len(rows) > 0 && rows[0][0] == want
	})
}

func TestDatabaseNoticesAColumnThatIsNarrowedWhileItRuns(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, v time(3))", "insert into t values (1, '01:02:03')")
		p := r.start()
		r.target.awaits("select count(*) from t", "1")
		r.target.exec(r.target.pick("alter table t alter v type time(0)", "alter table t modify v time(0)"))
		r.db.exec("insert into t values (2, '01:02:03.5')")
		p.exits(1, "column v", "01:02:03.5")
		r.target.has("select id from t", "1")
		r.target.exec(r.target.pick("alter table t alter v type text", "alter table t modify v text"))
		r.matchesQuietly()
		r.target.has("select v from t where id = 2", "01:02:03.5")
	}, "postgres-postgres", "mysql-mysql")
}

func TestDatabaseOutlastsOutagesAndLocks(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		proxy := own(testserver.StartProxy(r.target.server.Addr()))(t)
		r.to = r.target.urlVia(proxy.Addr())
		r.db.exec("create table t (n int)", "create table keyed (id int primary key, n int)", "insert into keyed values (1, 0)")
		r.db.logWholeRows("t")
		r.matchesQuietly("t")
		p := r.start("--with", "timeout=2s").awaitStreaming()
		proxy.Cut()
		r.db.exec("insert into t values (1)")
		r.target.awaits("select count(*) from t", "1")

		proxy.Freeze()
		r.db.exec("insert into t values (2)")
		p.awaitLog("has not answered", 1)
		proxy.Thaw()
		r.target.awaits("select count(*) from t", "2")

		holder := r.target.connect()
		must(t, holder.Exec("begin", "update keyed set n = 9"))
		r.db.exec("begin", "insert into t values (3)", "update keyed set n = 1", "commit")
		p.awaitLog("has locked it", 1)
		r.target.has("select count(*) from t", "2")
		must(t, holder.Exec("rollback"))
		r.target.awaits("select n from keyed", "1")
		r.target.has("select n from t", "1 2 3")
	}, "mysql-postgres", "postgres-mysql")
}

func TestDatabaseFencesTheEarlierProcess(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (n int)", "insert into t values (1)")
		first := r.start()
		r.target.awaits("select count(*) from t", "1")
		r.drop().exits(1, "running")
		second := r.start()
		first.exits(1, "another process") // the target says so, or the source first
		r.db.exec("insert into t values (2)")
		r.target.awaits("select count(*) from t", "2")
		r.target.exec("update " + r.target.pick("tailrace.", "") + `tailrace_state set value = '{"version":2}' where name = 'header'`)
		r.db.exec("insert into t values (3)")
		second.exits(1, "taken over")
		r.attempt().exits(1, "format version 2")
		r.target.has("select n from t", "1 2")
	}, "mysql-postgres", "mysql-mysql")
}

func TestDatabaseRefusesMistakes(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key)", "insert into t values (1)")
		r.attempt("--format", "debezium").exits(2, "--format")
		r.attempt("--with", "decimal.handling.mode=double").exits(2, "decimal.handling.mode", "rows")
		r.attempt("--with", "schema.map=public").exits(2, "FROM:TO")

		apart := r.to
		r.to = strings.Replace(r.db.url(), "127.0.0.1", "localhost", 1)
		r.attempt().exits(2, "one server")
		tailrace(t, nil, r.arguments("check")...).exits(2)

		user := uniqueName("reader")
		r.target.exec(r.target.pick("create user "+user+" password 'hunter2'", "create user "+user+" identified by 'hunter2'; grant select on "+r.target.name+".* to "+user))
		r.to = strings.Replace(apart, r.target.server.User+"@", user+":hunter2@", 1)
		for _, p := range []*process{r.attempt().exits(2, user, "CREATE"), tailrace(t, nil, r.arguments("check")...).exits(2)} {
			if said := p.stdout.String() + p.stderr.String(); strings.Contains(said, "hunter2") || !strings.Contains(said, "CREATE") {
				t.Errorf("it shows the password, or not the privilege:\n%s", said)
			}
		}
		r.target.exec(r.target.pick("grant create on database "+r.target.name+" to "+user+"; grant create on schema public to "+user, "grant all on "+r.target.name+".* to "+user))
		r.matchesQuietly("t")
	}, "postgres-postgres", "mysql-mysql")
}

func TestDatabaseMapsSchemas(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedPostgres(t))
	db.exec("create schema audit", "create table t (id int primary key)", "create table audit.t (id int primary key)", "insert into t values (1)", "insert into audit.t values (2)")

	merging := newReplica(db, newDatabase(t, sharedMySQL(t)))
	merging.attempt().exits(2, "audit.t", "public.t", "schema.map")
	other := uniqueName("db")
	merging.attempt("--with", "schema.map=audit:"+other).exits(0)
	merging.target.has("select id from t union all select id * 10 from "+other+".t", "1 20")

	within := newReplica(db, db, "--with", "schema.map=public:copy")
	within.attempt().exits(2, "one server")
	within.attempt("--tables", "public.*").exits(0)
	db.exec("insert into t values (3)")
	within.attempt("--tables", "public.*").exits(0)
	db.has("select id from copy.t", "1 3")
}
