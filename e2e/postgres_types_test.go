package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// pgHostileSettings change the text in which a server prints values and defaults.
var pgHostileSettings = []string{
	"datestyle = 'SQL, DMY'", "timezone = 'Asia/Kathmandu'", "bytea_output = escape", "extra_float_digits = -5",
	"quote_all_identifiers = on", "search_path = public, pg_catalog", "client_encoding = LATIN1",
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
	{"numeric", "1.250", `"1.250"`, `{"scale":2,"value":"fQ=="}`},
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

func TestPostgresStopsAtAnUnsupportedType(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table u (id int primary key, tags text[])")
	f := fileFeed(db)
	pgRefused(f, 2, "column tags of table public.u has type text[]", "--tables '!public.u'")
	f.catchUp("--tables", "public.t")
	db.exec("insert into t values (1)", "alter table t add span interval", "insert into t values (2, '1 day')")
	f.attempt("--tables", "public.t").exits(2, "column span of table public.t has type interval")
	f.expect(inserted(1, 1)...)
}

func TestPostgresNaNNamesTheOptionThatCarriesIt(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, fixed numeric(5,2), free numeric)")
	f := fileFeed(db, "--format", "debezium", "--with", "schemas.enable=false").catchUp()
	db.exec("insert into t values (1, 'NaN', '-Infinity')")
	f.attempt().exits(1, "column fixed", "decimal.handling.mode=string")
	pgExpectChanges(f.catchUp("--with", "decimal.handling.mode=string"), `t c {"id":1} - fixed="NaN",free="-Infinity",id=1`)
}

func TestPostgresRandomValuesComeBackAsWritten(t *testing.T) {
	type row struct {
		Whole                     int64
		Double                    float64
		Single                    float32
		Amount, Text, Data, Stamp string
	}
	db := pgDatabase(t, "create table t (id int primary key, whole int8, double float8, single float4, amount numeric(19,4), text text, data bytea, stamp timestamptz)")
	f := fileFeed(db).catchUp()
	random := rand.New(rand.NewPCG(1, 2))
	var rows []row
	var tuples []string
	for id := range 500 {
		text, data := make([]rune, random.IntN(40)), make([]byte, random.IntN(40))
		for i := range text {
			text[i] = 1 + random.Int32N(1<<(7+random.IntN(11)))
		}
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		r := row{
			Whole:  int64(random.Uint64()) >> random.IntN(64),
			Double: math.Ldexp(random.Float64()-0.5, random.IntN(2000)-1000), Single: float32(math.Ldexp(random.Float64()-0.5, random.IntN(200)-100)),
			Amount: fmt.Sprintf("%d.%04d", (random.Int64N(2e15-1)-1e15+1)>>random.IntN(50), random.IntN(10000)),
			Text:   string(text), Data: base64.StdEncoding.EncodeToString(data),
			Stamp: time.UnixMicro(random.Int64N(3e17) - 6e16).UTC().Format("2006-01-02T15:04:05.000000Z"),
		}
		rows = append(rows, r)
		tuples = append(tuples, fmt.Sprintf(`(%d, '%d', '%v', '%v', '%s', convert_from('\x%x', 'UTF8'), '\x%x', '%s')`, id, r.Whole, r.Double, r.Single, r.Amount, r.Text, data, r.Stamp))
	}
	db.exec("insert into t values " + strings.Join(tuples, ", "))
	f.catchUp().expect(inserted(0, len(rows)-1)...)
	for i, record := range f.records() {
		var got struct{ After row }
		must(t, json.Unmarshal(record.Value, &got))
		if got.After != rows[i] {
			t.Fatalf("got %#v, want %#v", got.After, rows[i])
		}
	}
}
