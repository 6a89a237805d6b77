package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// pgHostileSettings change the text in which a server prints values and defaults.
var pgHostileSettings = []string{
	"datestyle = 'SQL, DMY'", "timezone = 'Asia/Kathmandu'", "bytea_output = escape", "extra_float_digits = -5",
	"quote_all_identifiers = on", "search_path = public, pg_catalog", "client_encoding = LATIN1", "intervalstyle = sql_standard",
}

// pgValues gives a type, a value's text, and what the formats json and debezium write; for the last, "" is the same.
var pgValues = [][4]string{
	{"bool", "t", "true"}, {"bool", "f", "false"},
	{"int2", "-32768", "-32768"}, {"int4", "2147483647", "2147483647"}, {"oid", "4294967295", "4294967295"},
	{"int8", "-9223372036854775808", "-9223372036854775808"}, {"int8", "9223372036854775807", "9223372036854775807"},
	{"float4", "0.1", "0.1"}, {"float4", "3.4028235e38", "3.4028235E38"}, {"float4", "NaN", `"NaN"`},
	{"float8", "0.30000000000000004", "0.30000000000000004"}, {"float8", "1.7976931348623157e308", "1.7976931348623157E308"},
	{"float8", "-0", "-0.0"}, {"float8", "-Infinity", `"-Infinity"`},
	{"numeric(10,2)", "-1.5", `"-1.50"`, `"/2o="`}, {"numeric(10,2)", "0", `"0.00"`, `"AA=="`},
	{"numeric(18,0)", "999999999999999999", `"999999999999999999"`, `"DeC2s6dj//8="`},
	{"numeric(30,10)", "1844674407.3709551616", `"1844674407.3709551616"`, `"AQAAAAAAAAAA"`},
	{"numeric(3,-2)", "12345", `"12300"`, `"ew=="`}, {"numeric(2,5)", "0.00012", `"0.00012"`, `"DA=="`},
	{"numeric(40,39)", "1e-39", `"0.000000000000000000000000000000000000001"`, `"AQ=="`}, {"numeric", "1.250", `"1.250"`, `{"scale":2,"value":"fQ=="}`},
	{"text", "", `""`}, {"text", "é\"\\\n\x01", `"é\"\\\n\u0001"`}, {"varchar(3)", "ÿes", `"ÿes"`}, {"char(3)", "a", `"a  "`},
	{"name", "n", `"n"`}, {`"char"`, "c", `"c"`},
	{"bytea", `\x`, `""`}, {"bytea", `\x00ff5c`, `"AP9c"`},
	{"json", "{\"a\": [1,\n 2.50]}", `{"a": [1,  2.50]}`, `"{\"a\": [1,\n 2.50]}"`}, {"jsonb", `{"b":1,"a":"é"}`, `{"a": "é", "b": 1}`, `"{\"a\": \"é\", \"b\": 1}"`},
	{"jsonb", "null", "null", `"null"`},
	{"uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`}, {"mood", "très, bien", `"très, bien"`},
	{"date", "2024-02-29", `"2024-02-29"`, "19782"}, {"date", "1582-10-10", `"1582-10-10"`, "-141432"},
	{"date", "0001-12-31 BC", `"0000-12-31"`, "-719163"}, {"date", "4714-11-24 BC", `"-4713-11-24"`, "-2440588"},
	{"date", "5874897-12-31", `"+5874897-12-31"`, "2145042905"}, {"date", "infinity", `"infinity"`, "2146033979"},
	{"time", "24:00:00", `"24:00:00.000000"`, "86400000000"}, {"time(3)", "01:02:03.004", `"01:02:03.004"`, "3723004"}, {"time(0)", "00:00:00", `"00:00:00"`, "0"},
	{"timetz", "01:02:03.5+05:45", `"19:17:03.5Z"`}, {"timetz", "23:00:00-02:00:30", `"01:00:30Z"`},
	{"timestamp", "1969-12-31 23:59:59.999999", `"1969-12-31T23:59:59.999999"`, "-1"},
	{"timestamp(3)", "1969-12-31 23:59:59.999", `"1969-12-31T23:59:59.999"`, "-1"},
	{"timestamp", "0001-12-31 00:00:00 BC", `"0000-12-31T00:00:00.000000"`, "-62135683200000000"},
	{"timestamp", "-infinity", `"-infinity"`, "-9223372036854775808"},
	{"timestamptz", "2024-03-31 02:30:00.25+02", `"2024-03-31T00:30:00.250000Z"`}, {"timestamptz(0)", "1800-01-01 00:00:00+00", `"1800-01-01T00:00:00Z"`},
	{"timestamptz", "10000-01-01 00:00:00+00", `"+10000-01-01T00:00:00.000000Z"`}, {"timestamptz", "infinity", `"infinity"`},
	{"timestamptz", "294276-12-31 23:59:59+00", `"+294276-12-31T23:59:59.000000Z"`},
	{"interval", "1 mon -2 days +8.2 s", `"P1M-2DT8.2S"`, "2457008200000"},
	{"money", "-92233720368547758.08", `"-92233720368547758.08"`, `"gAAAAAAAAAA="`},
	{"bit(1)", "1", `"1"`, "true"}, {"bit(12)", "001000000011", `"001000000011"`, `"AwI="`}, {"varbit", "", `""`},
	{"int[]", "{}", "[]"}, {"text[]", `{NULL,"NULL","","é\\"}`, `[null,"NULL","","é\\"]`}, {"jsonb[]", `{NULL,"null",[]}`, `[null,"null","[]"]`},
	{"date[]", "{infinity,1970-01-02}", `["infinity","1970-01-02"]`, "[2146033979,1]"}, {"int2vector", "1 2", "[1,2]"},
	{"point", "(1,2)", `{"x":1.0,"y":2.0}`, `{"x":1.0,"y":2.0,"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAABA","srid":null}`},
	{"int4multirange", "{[1,2]}", `"{[1,3)}"`}, {"jsonpath", "$.a", `"$.\"a\""`},
}

func TestPostgresWritesEveryTypeExactlyWhateverTheDatabasesSettings(t *testing.T) {
	t.Parallel()
	db := &database{t, sharedPostgres(t), uniqueName("db")}
	must(t, db.server.Exec("", "create database "+db.name+" encoding LATIN1 template template0"))
	for _, setting := range pgHostileSettings {
		db.exec("alter database " + db.name + " set " + setting)
	}
	var columns, values []string
	for i, c := range pgValues {
		columns, values = append(columns, fmt.Sprintf("é%d %s", i, c[0])), append(values, "'"+c[1]+"'")
	}
	const utf8 = "set client_encoding = UTF8"
	db.exec(utf8, "create type mood as enum ('très, bien')", "create table t (id serial primary key, "+strings.Join(columns, ", ")+")")
	feeds := []*feed{fileFeed(db).catchUp(), fileFeed(db, "--format", "debezium").catchUp()}
	db.exec(utf8, "insert into t values (1, "+strings.Join(values, ", ")+")", "insert into t values (2)")
	for format, f := range feeds {
		records := f.catchUp().records()
		filled, empty := records[0].envelope(t).After, records[1].envelope(t).After
		for i, c := range pgValues {
			name, want := fmt.Sprint("é", i), c[2]
			if format == 1 && c[3] != "" {
				want = c[3]
			}
			if string(filled[name]) != want || string(empty[name]) != "null" {
				t.Errorf("%v: %s %q is %s, want %s; its NULL is %s", f.flags, c[0], c[1], filled[name], want, empty[name])
			}
		}
		pgExpectCopyLikeLog(f)
		f.drop().exits(0)
	}
}

func TestPostgresSchemaDeclaresTypesAndDefaults(t *testing.T) {
	db := pgDatabase(t, "create type mood as enum ('calm', 'glad')", `create table t (id serial primary key, n int2 not null default -1,
		s text default 'it''s', d numeric(5,2) default 1.5, m mood default 'glad', day date default '1970-01-03', at timestamptz default now())`)
	for _, setting := range pgHostileSettings {
		db.exec("alter database " + db.name + " set " + setting)
	}
	f := fileFeed(db, "--format", "debezium").catchUp()
	db.exec("insert into t default values")
	value := string(f.catchUp().records()[0].Value)
	for _, want := range []string{
		`{"type":"int32","optional":false,"default":0,"field":"id"}`, `{"type":"int16","optional":false,"default":-1,"field":"n"}`,
		`{"type":"string","optional":true,"default":"it's","field":"s"}`, `{"scale":"2","connect.decimal.precision":"5"},"default":"AJY=","field":"d"}`,
		`{"allowed":"calm,glad"},"default":"glad","field":"m"}`, `"default":2,"field":"day"}`, `"default":"1970-01-01T00:00:00.000000Z","field":"at"}`,
	} {
		if !strings.Contains(value, want) {
			t.Errorf("the schema lacks %s:\n%.1500s", want, value)
		}
	}
}

func TestPostgresNaNNamesTheOptionThatCarriesIt(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, fixed numeric(5,2), free numeric)")
	f := fileFeed(db, "--format", "debezium", "--with", "schemas.enable=false").catchUp()
	db.exec("insert into t values (1, 'NaN', '-Infinity')")
	f.attempt().exits(1, "column fixed", "decimal.handling.mode=string")
	pgExpectChanges(f.catchUp("--with", "decimal.handling.mode=string"), `t c {"id":1} - fixed="NAN",free="NEGATIVE_INFINITY",id=1`)
}

func TestPostgresArraysKeepTheirDimensionsAndBounds(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, a int[])")
	readable, typed := fileFeed(db).catchUp(), fileFeed(db, "--format", "debezium").catchUp()
	db.exec("insert into t values (1, '{{1,2},{3,NULL}}'), (2, '[0:0][-2:-2]={{5}}')")
	pgExpectChanges(readable.catchUp(), `t c {"id":1} - a=[[1,2],[3,null]],id=1`, `t c {"id":2} - a={"lower_bounds":[0,-2],"elements":[[5]]},id=2`)
	typed.attempt().exits(1, "public.t", "column a", "several dimensions", "array.handling.mode=string")
	records := typed.catchUp("--with", "array.handling.mode=string").records()
	pgExpectAfter(t, records[0], map[string]string{"a": `"{{1,2},{3,NULL}}"`})
	pgExpectAfter(t, records[1], map[string]string{"a": `"[0:0][-2:-2]={{5}}"`})
}

func TestPostgresFindsTypesByOIDAndNotByName(t *testing.T) {
	db := pgDatabase(t, `create schema é; create extension hstore schema é; create type é.mood as enum ('ça'); create domain mood as int;
		create type hstore as (a int); create type public.int4 as enum ('x'); create domain geometry as text; create type brief as enum ('gone');
		create table t (id int primary key, a é.hstore, b hstore, c é.mood, d mood, e public.int4, f geometry, g brief)`)
	f := fileFeed(db).catchUp()
	db.exec("insert into t values (1, 'k=>v', '(1)', 'ça', 2, 'x', 'y', 'gone')", "drop type brief cascade")
	pgExpectChanges(f.catchUp(), `t c {"id":1} - a={"k":"v"},b="(1)",c="ça",d=2,e="x",f="y",g="gone",id=1`)
}

func TestPostgresLooksThroughDomains(t *testing.T) {
	db := pgDatabase(t, pgTypeSetup, "create table t (id net_price primary key, a prices, b prices[])")
	f := fileFeed(db, "--format", "debezium").catchUp()
	db.exec(`insert into t values (0.01, '{0.02,NULL}', '{"{0.03}",NULL,"{}"}')`)
	pgExpectAfter(t, f.catchUp().records()[0], map[string]string{"id": `"AQ=="`, "a": `["Ag==",null]`, "b": `[["Aw=="],null,[]]`})
}

func pgExpectAfter(t *testing.T, r record, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := string(r.envelope(t).After[name]); got != value {
			t.Errorf("column %s is %s, want %s", name, got, value)
		}
	}
}

func TestPostgresNullIsNotTheColumnsDefault(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, n int default 5, s text default 'x', i interval default '1 day', b bit(2) default '11')")
	f := fileFeed(db, "--format", "debezium").catchUp()
	db.exec("insert into t values (1, null, null, null, null)")
	pgExpectAfter(t, f.catchUp().records()[0], map[string]string{"n": "null", "s": "null", "i": "null", "b": "null"})
}

func TestPostgresMarksAnUntouchedLargeValueOfEveryType(t *testing.T) {
	const long, words = "repeat('12', 3000)", "(select string_agg('w' || g, '%s') from generate_series(1, 999) g)"
	large := map[string]string{
		"text": long, "bytea": long, "jsonb": long, "xml": long, "citext": long, "numeric": long, "varbit": "repeat('10', 20000)",
		"hstore": "hstore('k', " + long + ")", "pair": "row(1, " + long + ")", "numrange": "numrange(" + long + "::numeric, null)",
		"ltree": fmt.Sprintf(words, "."), "tsvector": fmt.Sprintf(words, " "), "path": "repeat('(1,2),', 300) || '(3,4)'",
		"vector": "array_fill(1, array[999])", "sparsevec": "array_fill(1, array[999])::vector", "prices": "array_fill(1, array[999])",
		"text[]": "array[" + long + "]", "int8[]": "array_fill(1, array[999])", "mood[]": "array_fill(''::mood, array[999])",
	}
	var columns, values []string
	for kind, value := range large {
		columns, values = append(columns, fmt.Sprintf(`"%s" %[1]s storage external`, kind)), append(values, "("+value+")::"+kind)
	}
	db := pgDatabase(t, pgTypeSetup, "create table t (id int primary key, n int, "+strings.Join(columns, ", ")+")")
	readable, typed := fileFeed(db).catchUp(), fileFeed(db, "--format", "debezium", "--with", "unavailable.value.placeholder=hex:3f21").catchUp()
	db.exec("insert into t values (1, 1, "+strings.Join(values, ", ")+")", "update t set n = 2", "alter table t replica identity full", "update t set n = 3")

	placeholders := map[string]string{"bytea": `"PyE="`, "hstore": `"{\"?!\":\"?!\"}"`, "text[]": `["?!"]`, "int8[]": "[63,33]"}
	for kind := range strings.FieldsSeq("text jsonb xml citext pair numrange ltree tsvector") {
		placeholders[kind] = `"?!"`
	}
	for _, f := range []*feed{readable, typed} {
		records := f.catchUp().records()
		inserted, untouched, completed := records[0].envelope(t).After, records[1].envelope(t).After, records[2].envelope(t).After
		for kind := range large {
			want, named := "", strings.Contains(records[1].Headers["__tailrace.padding.after"], `"`+kind+`"`)
			if f == typed {
				want = cmp.Or(placeholders[kind], "null")
			}
			if string(untouched[kind]) != want || named != (f == typed) {
				t.Errorf("%v: an untouched %s is %.40s, want %s; named as padding: %v", f.flags, kind, untouched[kind], want, named)
			}
			if len(inserted[kind]) < 999 || string(completed[kind]) != string(inserted[kind]) {
				t.Errorf("%v: a %s from the old row is %.40s, want %.40s", f.flags, kind, completed[kind], inserted[kind])
			}
		}
	}
}

func TestPostgresMoneyHasItsCurrencysDecimalPlaces(t *testing.T) {
	locales, err := os.MkdirTemp("", "tailrace-locales-") // the server's user must be able to read it
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(locales) })
	must(t, os.Chmod(locales, 0o755))
	if output, err := exec.Command("localedef", "-i", "ar_KW", "-f", "UTF-8", locales+"/dinar").CombinedOutput(); err != nil {
		t.Skipf("localedef cannot make a locale with three decimal places: %v: %s", err, output)
	}
	t.Setenv("LOCPATH", locales)
	db := pgOwnServer(t, "lc_monetary=dinar")
	db.exec("alter table t add m money, add ms money[]")
	readable, typed := fileFeed(db).catchUp(), fileFeed(db, "--format", "debezium").catchUp()
	db.exec("insert into t values (1, -0.001, array[1234.5::money])")
	pgExpectChanges(readable.catchUp(), `t c {"id":1} - id=1,m="-0.001",ms=["1234.500"]`)
	typed.attempt().exits(1, "column m", "money.fraction.digits=3")
	pgExpectAfter(t, typed.catchUp("--with", "money.fraction.digits=3").records()[0], map[string]string{"m": `"/w=="`})
}
