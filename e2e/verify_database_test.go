package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestVerifyFindsAndMendsRowsChangedBehindABusyFeedsBack(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		verifyTables(r.db)
		r.catchUp()
		r.target.exec("delete from t where id = 500", "update t set big = 'forged' where id = 501", "insert into t values (5000, 0, '')", "insert into bag values (100)")
		running := r.start().awaitStreaming()
		verifyLoad(r.db)
		found := r.verify(0, "--repair").expect(t, "bag 0 1 0", "t 1 1 1")
		if named := found.Tables[1].named(); !slices.Equal(named, []string{`missing {"id":500}`, `different {"id":501} big`, `extra {"id":5000}`}) || !found.Equal {
			t.Errorf("named %q: %+v", named, found)
		}
		running.awaitLog("missing=1 extra=1 different=1 sent=2", 1)
		r.target.has("select id, length(big) from t where id in (500, 501, 5000)", "500|2500 501|2500")
	})
}

// verifyTypes makes a row of every value, and then moves the values up by one row in the source alone.
func verifyTypes(r *replica, settings string, types, literals []string) {
	var columns, names []string
	for i, sqlType := range types {
		names = append(names, fmt.Sprint("c", i))
		columns = append(columns, names[i]+" "+sqlType)
	}
	insert := func(id int) string {
		return fmt.Sprintf("insert into t values (%d, %s)", id, strings.Join(literals, ", "))
	}
	r.db.exec("create table t (id int primary key, "+strings.Join(columns, ", ")+")", settings, insert(1), "insert into t (id) values (2)")
	r.catchUp()
	r.db.exec(settings, insert(3))
	r.catchUp().verifyEqual()
	r.target.exec("delete from t where id = 2", "update t set id = 2 where id = 1")
	found := r.verify(0, "--repair").expect(r.t, "t 1 0 1")
	if differing := found.Tables[0].Differences[1].Columns; !slices.Equal(differing, names) || !found.Equal {
		r.t.Errorf("only these columns differ: %v", differing)
	}
}

func TestVerifyReadsBackEveryTypeOfMySQL(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		var types, literals []string
		values := myValues
		if r.db.isMariaDB() {
			values = append(slices.DeleteFunc(slices.Clone(values), func(v myValue) bool { return v.sqlType == "json" }), mariaValues...)
		}
		for _, v := range values {
			if !r.target.isPostgres() || !verifyBeyondPostgres(v) {
				types, literals = append(types, strings.TrimSuffix(v.sqlType, " unique")), append(literals, v.literal)
			}
		}
		verifyTypes(r, "set sql_mode = allow_invalid_dates, time_zone = '+05:30'", types, literals)
	}, "mysql-postgres", "mysql-mysql", "mariadb-mariadb")
}

// verifyBeyondPostgres reports whether a value has a NUL, or is a date that is not in the calendar.
func verifyBeyondPostgres(v myValue) bool {
	return strings.Contains(v.json, `\u0000`) || slices.ContainsFunc([]string{"-00-", "-00'", "-00 ", "-02-3"}, func(part string) bool {
		return strings.Contains(v.literal, part) && !strings.Contains(v.literal, "0000-00-00")
	})
}

func TestVerifyReadsBackEveryTypeOfPostgres(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		var types, literals []string
		for _, v := range pgValues {
			if r.target.isPostgres() || !verifyBeyondMySQL(v[0], v[1]) {
				types, literals = append(types, v[0]), append(literals, "'"+v[1]+"'")
			}
		}
		r.db.exec("create type mood as enum ('très, bien')")
		verifyTypes(r, "set timezone = 'Asia/Kathmandu'", types, literals)
	}, "postgres-postgres", "postgres-mysql")
}

func verifyBeyondMySQL(sqlType, text string) bool {
	year, _, _ := strings.Cut(text, "-")
	isMoment := (sqlType == "date" || strings.HasPrefix(sqlType, "timestamp")) && !strings.HasSuffix(sqlType, "]")
	return isMoment && (len(year) != 4 || strings.HasSuffix(text, "BC")) || strings.HasSuffix(text, "Infinity") || text == "NaN"
}

func TestVerifyGoesByTheFeedsOptionsAndTheTargetsOwnTypes(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		r.db.exec("create table t (name varchar(9), day date, n int, price decimal(6, 2), code char(4), secret text, hidden text, primary key (name, day))",
			"insert into t values ('a', '2024-01-01', 1, 1.5, 'x', 'hunter2', 'h'), ('b', '2024-01-02', 2, 2, 'y', 'hunter3', 'h'), ('c', '2024-01-03', 30, 3, 'z', '', 'h')")
		r.target.exec("create table t (name varchar(20), day date, n decimal(20, 2), price decimal(12, 4), code char(8), secret text, own int default 7, primary key (name, day))")
		r.flags = append(r.flags, "--with", "column.mask.hash.SHA-256.with.salt.pepper=.*secret", "--with", "column.exclude.list=.*hidden",
			"--with", `row-filters={matcher = ["*.t"], where = "n < 10"}`)
		r.catchUp().verifyEqual()
		r.target.exec("update t set secret = 'x' where n = 1", "update t set name = 'it''s' where n = 2")
		p := r.do("verify", "--repair").exits(0)
		for _, said := range []string{`different {"name":"a","day":"2024-01-01"} in secret`, `extra     {"name":"it's","day":"2024-01-02"}`, "t: equal, 2 rows"} {
			p.expectSaid(said)
		}
		if strings.Contains(p.stdout.String()+p.stderr.String(), "hunter") {
			t.Error("a masked value shows")
		}
	}, "postgres-mysql", "mysql-postgres")
}

func TestRecopyWithAConditionRemovesOnlyTheTargetsRowsThatMeetIt(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		idTable(r.db).insertIDs(1, 3)
		r.catchUp()
		r.target.exec("insert into t values (0, 'archived'), (9, 'stale')")
		r.do("recopy", "t", "--where", "id > 1").exits(0)
		r.catchUp()
		r.target.has("select id from t", "0 1 2 3")
		r.do("recopy", "t", "--with", "skipped.operations=t").exits(0)
		r.catchUp("--with", "skipped.operations=t")
		r.target.has("select id from t", "1 2 3")
	}, "postgres-mysql", "mysql-postgres")
}

func TestAGapIsMendedAcrossCrashesAtTheCostOfItsDifference(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		idTable(r.db).insertIDs(1, 300)
		r.catchUp()
		r.db.exec("delete from t where id = 1", "update t set v = 'new' where id = 2", "create table born (id int primary key)", "insert into born values (1)")
		r.do("seek", "now", "--repair").exits(0)
		r.start("--with", "snapshot.rows.per.second=1").awaitLog("to mend it", 1).kill()
		r.do("status").exits(0).expectSaid("Mending")
		r.matches("t", "born").awaitLog("missing=0 extra=1 different=1 sent=1", 1).awaitLog("the sink is mended", 1)
	}, "postgres-postgres", "mysql-mysql")
}

func TestVerifyRepairsATargetThatHasLostATableOrAColumn(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		idTable(r.db).insertIDs(1, 3)
		r.db.exec("create table u (id int primary key, v text)", "insert into u values (1, 'a'), (2, null)")
		r.catchUp()
		r.target.exec("drop table t", "alter table u drop column v")
		if found := r.verify(0, "--repair").expect(t, "t 3 0 0", "u 0 0 1"); !found.Equal {
			t.Errorf("%+v", found)
		}
	}, "postgres-mysql", "mysql-postgres")
}

func TestVerifyMendsTablesThatCascadesChange(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		tables := []string{"create table parent (id int primary key)", "create table t (id int primary key, foreign key (id) references parent (id) on delete cascade)"}
		r.db.exec(append(tables, "create table u (id int primary key, foreign key (id) references parent (id) on delete cascade)",
			"insert into parent values (1), (2)", "insert into t values (1), (2)", "insert into u values (1), (2)")...)
		r.target.exec(tables...) // whose own key cascades for t, as the feed does for u
		r.catchUp()
		r.db.exec("delete from parent where id = 1")
		r.catchUp()
		r.target.exec("insert into parent values (3)", "insert into t values (3)", "insert into u values (4)")
		if found := r.verify(0, "--repair").expect(t, "parent 0 1 0", "t 0 1 0", "u 0 1 0"); !found.Equal {
			t.Errorf("%+v", found)
		}
	}, "mysql-postgres", "mysql-mysql")
}
