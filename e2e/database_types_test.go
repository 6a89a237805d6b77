package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// changeEveryWay takes tables t and keyless through each statement that the sink has: copied, inserted, updated, moved and deleted.
func (r *replica) changeEveryWay(session string, compare func()) {
	r.t.Helper()
	r.db.exec(session, "insert into keyless select * from t where id < 20")
	r.matchesQuietly()
	compare()
	r.db.exec(session, "insert into keyless select * from t where id >= 10", "delete from keyless where id < 5", "update keyless set id = id + 100 where id < 15",
		"delete from t where id % 3 = 0", "update t set id = id + 100 where id % 3 = 1", "update t set n = 1")
	r.matchesQuietly()
	compare()
}

func TestDatabaseKeepsEveryMySQLType(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		definitions, rows := myRandomTable(r.db, myRandom{rand.New(rand.NewPCG(8, 8))}, 30, func(string) bool { return true })
		for i, v := range myValues {
			// The source shows a byte that is no character as a question mark, where the target has kept it.
			if v.sqlType == "json" && r.db.isMariaDB() || strings.ContainsFunc(v.json, func(c rune) bool { return c >= 0x10FE00 }) ||
				strings.Contains(v.literal, "time'") && v.sqlType == "json" { // which a copy turns into strings
				continue
			}
			definitions += fmt.Sprintf(", e%d %s", i, v.sqlType)
			for j := range rows {
				rows[j] += ", " + v.literal
			}
		}
		const lenient = "set sql_mode = allow_invalid_dates"
		r.db.exec(lenient, "create table t ("+definitions+", n int, primary key (id))", "create table keyless ("+definitions+", n int)",
			"insert into t values ("+strings.Join(rows, ", 0), (")+", 0)")
		r.changeEveryWay(lenient, func() {
			for _, table := range []string{"t", "keyless"} {
				expectSameCells(t, r.target.query("select * from "+table+" order by id"), r.db.query("select * from "+table+" order by id"))
			}
		})
	}, "mysql-mysql", "mariadb-mariadb")
}

func expectSameCells(t *testing.T, got, want [][]string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("the target has %d rows, want %d", len(got), len(want))
	}
	for i := range want {
		for j := range want[i] {
			if got[i][j] != want[i][j] {
				t.Fatalf("column %d of row %s is %.200q, want %.200q", j, want[i][0], got[i][j], want[i][j])
			}
		}
	}
}

func TestDatabaseKeepsEveryPostgresType(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		var columns, values string
		for i, c := range pgRandomTypes {
			columns, values = columns+fmt.Sprintf(", v%d %s, a%[1]d %s[]", i, c[0]), values+fmt.Sprintf(", case when n(9) > 0 then (%s)::%s end, array[(%[1]s)::%s]", c[1], c[0])
		}
		for i, c := range pgValues {
			columns, values = columns+fmt.Sprintf(", e%d %s", i, strings.Replace(c[0], "mood", "text", 1)), values+", '"+c[1]+"'"
		}
		r.db.exec(pgTypeSetup, pgRandomFunctions, "create table t (id int primary key, n int"+columns+")", "create table keyless (like t)",
			"alter table keyless replica identity full", "select setseed(0.5)", "insert into t select g, 0"+values+" from generate_series(1, 30) g")
		compare := func() {
			for _, table := range []string{"t", "keyless"} {
				sql := "set intervalstyle = iso_8601; select * from " + table + " order by id"
				expectSameCells(t, r.target.query(sql), r.db.query(sql))
			}
		}
		// A target without the source's own types and extensions holds their text.
		bare := newReplica(r.db, newDatabase(t, r.target.server))
		bare.matchesQuietly()
		r.target.exec(pgTypeSetup)
		r.changeEveryWay("select", compare)
		const types = "select attname, format_type(atttypid, atttypmod) from pg_attribute where attrelid = 't'::regclass and attnum > 0 and atttypid::regtype::text !~ '^reg'"
		if want, got := r.db.sorted(types), r.target.sorted(types+" and attname in ('"+strings.Join(slices.Concat(r.db.query(strings.Replace(types, ", format_type(atttypid, atttypmod)", "", 1))...), "', '")+"')"); got != want {
			t.Errorf("the target has the types\n%s\nwant\n%s", got, want)
		}
		r.target = bare.target
		bare.matchesQuietly()
		compare()
	}, "postgres-postgres")
}

// crossValue is a value in one kind of server, with the type and the text that it has in the other.
type crossValue struct{ sqlType, literal, becomes, text string }

func TestDatabaseCarriesValuesToTheOtherKindOfServer(t *testing.T) {
	fromMySQL := []crossValue{
		{"tinyint(1)", "2", "smallint", "2"}, {"smallint unsigned", "65535", "integer", "65535"}, {"int unsigned", "4294967295", "bigint", "4294967295"},
		{"bigint unsigned", "18446744073709551615", "numeric", "18446744073709551615"}, {"year", "0", "smallint", "0"},
		{"float", "0.1", "real", "0.1"}, {"double", "0.30000000000000004e0", "double precision", "0.30000000000000004"},
		{"decimal(65,30)", "-1.000000000000000000000000000001", "numeric", "-1.000000000000000000000000000001"}, {"bit(5)", "b'101'", "bit", "00101"},
		{"varchar(3) character set latin1", "'é  '", "character varying", "é  "}, {"binary(3)", "x'5c00'", "bytea", `\x5c0000`},
		{"enum('a','b')", "'b'", "text", "b"}, {"set('a','b')", "'b,a'", "text", "a,b"},
		{"json", `json_object('n', 12345678901234567890.5, 'd', date'2020-01-02')`, "jsonb", `{"d": "2020-01-02", "n": 12345678901234567890.5}`},
		{"date", "'0000-00-00'", "date", "-infinity"}, {"datetime(6)", "'9999-12-31 23:59:59.999999'", "timestamp without time zone", "9999-12-31 23:59:59.999999"},
		{"timestamp(3) null", "'2020-01-02 03:04:05.678+05:30'", "timestamp with time zone", "2020-01-01 21:34:05.678+00"},
		{"time(1)", "'-838:59:58.5'", "interval", "-838:59:58.5"}, {"point", "point(1, 2)", "bytea", `\x000000000101000000000000000000f03f0000000000000040`},
	}
	fromPostgres := []crossValue{
		{"bool", "true", "tinyint", "1"}, {"oid", "4294967295", "int", "4294967295"}, {"int8", "-9223372036854775808", "bigint", "-9223372036854775808"},
		{"float4", "0.1", "float", "0.1"}, {"float8", "0.30000000000000004", "double", "0.30000000000000004"},
		{"numeric(30,10)", "1844674407.3709551616", "decimal", "1844674407.3709551616"}, {"numeric(3,-2)", "12300", "decimal", "12300"},
		{"numeric", "1.250e-40", "longtext", "0.0000000000000000000000000000000000000001250"}, {"numeric", "'NaN'", "longtext", "NaN"},
		{"money", "'-92233720368547758.08'", "decimal", "-92233720368547758.08"}, {"char(3)", "'🙂'", "varchar", "🙂  "}, {"varchar(100000)", "'x'", "longtext", "x"},
		{"bytea", `'\x00ff5c27'`, "longblob", "\x00\xff\\'"}, {"jsonb", `'[12345678901234567890.12345678901234567890]'`, "longtext", "[12345678901234567890.12345678901234567890]"},
		{"uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "char", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{"date", "'0001-01-01'", "date", "0001-01-01"}, {"time", "'24:00'", "time", "24:00:00.000000"}, {"timetz", "'01:02:03.5+05:45'", "longtext", "01:02:03.5+05:45:00"},
		{"timestamptz", "'2100-01-02 03:04:05.678901+02'", "datetime", "2100-01-02 01:04:05.678901"}, {"interval", "'1 mon -2 days'", "longtext", "P1M-2D"},
		{"text[]", `'[0:1]={NULL,"a\\b"}'`, "longtext", `[0:1]={NULL,"a\\b"}`}, {"varbit", "'0010'", "longtext", "0010"}, {"point", "'(1,2)'", "longtext", "(1,2)"},
	}
	forEachPair(t, func(t *testing.T, r *replica) {
		values := fromMySQL
		if r.db.isPostgres() {
			values = fromPostgres
		}
		var columns, literals string
		var types, texts []string
		for i, v := range values {
			columns, literals = columns+fmt.Sprintf(", c%02d %s", i, v.sqlType), literals+", "+v.literal
			types, texts = append(types, fmt.Sprintf("c%02d|%s", i, v.becomes)), append(texts, v.text)
		}
		session := r.db.pick("select", "set sql_mode = ''")
		r.db.exec(session, "create table t (id int primary key, n int"+columns+")", "create table keyless (id int, n int"+columns+")")
		r.db.logWholeRows("keyless")
		for id := range 21 {
			r.db.exec(session, fmt.Sprint("insert into t values (", id, ", 0", literals, ")"))
		}
		r.db.exec(session, "insert into t select id + 1000, 0"+strings.Repeat(", null", len(values))+" from t where id = 2")
		r.changeEveryWay(session, func() {
			for _, table := range []string{"t", "keyless"} {
				want := r.db.query("select id, n from " + table + " order by id")
				for i := range want {
					if len(want[i][0]) < 4 {
						want[i] = append(want[i], texts...)
					} else {
						want[i] = append(want[i], slices.Repeat([]string{testserver.Null}, len(texts))...)
					}
				}
				expectSameCells(t, r.target.query("select * from "+table+" order by id"), want)
			}
		})
		r.target.has("select column_name, data_type from information_schema.columns where column_name like 'c%' and table_name = 't' and table_schema = '"+r.target.schema()+"'",
			strings.Join(types, " "))
	}, "mysql-postgres", "postgres-mysql", "postgres-mariadb")
}

// PostgreSQL gets the rows in binary if every column has a common type.
func TestDatabaseKeepsCommonPostgresTypes(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec(pgTypeSetup, pgRandomFunctions, "select setseed(0.75)", `create table t as select g id, n(2) = 0 a, (n(65536) - 32768)::int2 b, big() c, f()::float4 d, f() e,
			(big() % 1000000000000000 * 1e-15)::numeric(16,15) f, (big() % 1000000000000 * 0.001)::numeric(12,3) g, (big() / 10)::numeric(18,0) h, t() i, t()::char(30) j,
			convert_to(t(), 'UTF8') k, at()::date l, at() m, nullif(at(), at())::timestamptz(2) n, null::int o from generate_series(1, 300) g`, "alter table t add primary key (id)")
		r.matchesQuietly("t")
		r.db.exec("insert into t (id, g, l) values (0, 'NaN', 'infinity'), (-1, 0, '2000-01-01')")
		r.matchesQuietly("t")
	}, "postgres-postgres")
}

func TestDatabaseKeepsKeysApart(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		var columns string
		for i := range 70 {
			columns += fmt.Sprintf(", c%d varchar(255)", i)
		}
		r.db.exec("create table short (k varchar(9) primary key, n int)", "create table lengthy (k text primary key, n int)",
			"create table wide (k int primary key"+columns+")")
		r.matchesQuietly()
		for table, start := range map[string]string{"short": "''", "lengthy": "repeat('x', 2000)"} {
			r.db.exec("insert into "+table+" select "+start+" || k, 0 from unnest('{a,A,á,\"a \"}'::text[]) k", "insert into wide (k) values (length('"+table+"'))")
			r.matchesQuietly(table)
			r.db.exec("update "+table+" set n = 1 where k like '%A'", "delete from "+table+" where k like '%a'")
			r.matchesQuietly(table, "wide")
		}
		// A table that somebody else has made may not.
		r.target.exec("create table loose (k varchar(9) primary key, n int)")
		r.db.exec("create table loose (k varchar(9) primary key, n int)", "insert into loose values ('a', 1)")
		r.matchesQuietly("loose")
		r.db.exec("insert into loose values ('A', 2)")
		r.attempt().exits(1, "collation")
		r.target.has("select * from loose", "a|1")
	}, "postgres-mysql", "postgres-mariadb")
}
