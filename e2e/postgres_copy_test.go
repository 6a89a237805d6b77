package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// pgRebuild plays a feed's events, and returns each table's rows as sorted text. An event that repeats a row of a table
// without a key adds it again.
func pgRebuild(f *feed) map[string][]string {
	f.t.Helper()
	tables := map[string]map[string]string{}
	for i, r := range f.records() {
		if r.isTombstone() {
			continue
		}
		e, key := r.envelope(f.t), string(r.Key)
		table := strings.Trim(string(e.Source["table"]), `"`)
		if tables[table] == nil || e.Op == "t" {
			tables[table] = map[string]string{}
		}
		if key == "null" {
			key = fmt.Sprint(i)
			for old, row := range tables[table] {
				if row == pgImage(e.Before) {
					key = old
				}
			}
		}
		if delete(tables[table], key); e.After != nil {
			tables[table][key] = pgImage(e.After)
		}
	}
	rebuilt := map[string][]string{}
	for table, rows := range tables {
		for _, row := range rows {
			rebuilt[table] = append(rebuilt[table], row)
		}
		slices.Sort(rebuilt[table])
	}
	return rebuilt
}

func pgImage(columns map[string]json.RawMessage) string {
	text, _ := json.Marshal(columns)
	return string(text)
}

// pgExpectRows compares what the events give a table with a query's rows, whose types must look the same in JSON.
func pgExpectRows(f *feed, table, query string) {
	f.t.Helper()
	var want []string
	for _, row := range f.db.query("select row_to_json(q) from (" + query + ") q") {
		var columns map[string]json.RawMessage
		must(f.t, json.Unmarshal([]byte(row[0]), &columns))
		want = append(want, pgImage(columns))
	}
	if slices.Sort(want); !slices.Equal(pgRebuild(f)[table], want) {
		got := pgRebuild(f)[table]
		f.t.Errorf("the events give %s %d rows, want %d:\n got: %.500s\nwant: %.500s", table, len(got), len(want), strings.Join(got, " "), strings.Join(want, " "))
	}
}

// pgExpectCopyLikeLog copies the tables of a feed that has had only their inserts, and compares all but the events' origins.
func pgExpectCopyLikeLog(logged *feed) {
	logged.t.Helper()
	copied := fileFeed(logged.db)
	copied.flags = append(slices.Clone(logged.flags), "--start", "snapshot")
	var sides [2][]string
	for i, f := range []*feed{logged, copied.catchUp()} {
		for _, r := range f.records() {
			var value struct{ Schema json.RawMessage }
			must(f.t, json.Unmarshal(r.Value, &value))
			e := r.envelope(f.t)
			if want := "cr"[i : i+1]; e.Op != want {
				f.t.Fatalf("an event's op is %s, want %s", e.Op, want)
			}
			sides[i] = append(sides[i], strings.ReplaceAll(fmt.Sprintf("%s %s %s %s", r.Topic, r.Key, pgImage(e.After), value.Schema), f.name, ""))
		}
		slices.Sort(sides[i])
	}
	copied.drop().exits(0)
	if len(sides[0]) != len(sides[1]) || len(sides[0]) == 0 {
		logged.t.Fatalf("the log gave %d rows, and the copy %d", len(sides[0]), len(sides[1]))
	}
	for i, row := range sides[0] {
		if row != sides[1][i] {
			logged.t.Fatalf("%v:\n log: %s\ncopy: %s", logged.flags, row, sides[1][i])
		}
	}
}

// pgKeys gives a key's columns, their values for the row i, and the index if it is no primary key.
var pgKeys = [][3]string{
	{"a int8", "i * i * i * 1000 - 5000000"},
	{"a uuid", "md5(i::text)::uuid"},
	{"a bytea", "substr(decode(md5(i::text), 'hex'), 1, i % 3) || int4send(i)"},
	{`a text collate "und-x-icu"`, `(array['a', 'B', 'é', '_', ' ', '''', '\'])[i % 7 + 1] || i`},
	{"a text collate blind", "case when i > 1 then (array['a', 'A', 'b', 'B'])[i % 4 + 1] || i else '' end"},
	{"a citext", "(array['a', 'B', 'c', 'D'])[i % 4 + 1] || i"},
	{"a float8", "case i when 1 then 'NaN' when 2 then '-Infinity' else 1 + i * 2.3e-16::float8 end"},
	{"a timestamptz, b numeric", "timestamptz '2020-01-01' + i % 5 * interval '1 us', i / 7.0"},
	{"a int, b varchar(9), c int", "(i > 10)::int, (i % 2)::text, -i"},
	{"a int, b citext, c int", "i % 2, (array['a', 'B', 'c'])[i % 3 + 1], i"},
	{"a feeling, b char(6)", "(enum_range(null::mood))[i % 2 + 1], i"},
	{"a int[], b bit(16)", "array[i % 3, null], i::bit(16)"},
	{"a int not null, b text not null", "i % 3, (array['a', 'B'])[i % 2 + 1] || i", `a desc, b collate "C" nulls first`},
	{"a text not null, b int not null", "(array['a', 'B'])[i % 2 + 1], i", "a text_pattern_ops desc, b desc"},
}

func TestPostgresCopiesEachRowOnceUnderEveryKindOfKey(t *testing.T) {
	const rows = 2500
	db := pgDatabase(t, "create extension citext", "create collation blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
		"create type mood as enum ('sad', 'calm')", "create domain humour as mood", "create domain feeling as humour")
	for i, key := range pgKeys {
		var names []string
		for column := range strings.SplitSeq(key[0], ", ") {
			names = append(names, column[:1])
		}
		index := fmt.Sprintf("alter table t%d add primary key (%s)", i, strings.Join(names, ", "))
		if key[2] != "" {
			index = fmt.Sprintf("create unique index i%d on t%[1]d (%s); alter table t%[1]d replica identity using index i%[1]d", i, key[2])
		}
		db.exec(fmt.Sprintf("create table t%d (n int, %s) with (autovacuum_enabled = off)", i, key[0]), index,
			fmt.Sprintf("insert into t%d select i, %s from generate_series(1::int8, %d) j, lateral (select j::int) _(i) order by md5(i::text)",
				i, strings.Replace(key[1], "i * i * i", "j * j * j", 1), rows))
	}
	// The limit keeps chunks small, and so many readers make each table be split.
	f := copyingFeed(db, "--with", "snapshot.rows.per.second=10000", "--with", "snapshot.max.threads=16")
	seen := map[string]bool{}
	records := f.catchUp().records()
	for _, r := range records {
		seen[r.Topic+" "+string(r.envelope(t).After["n"])] = true
	}
	if want := rows * len(pgKeys); len(seen) != want || len(records) != want {
		t.Errorf("got %d events for %d rows, want %d", len(records), len(seen), want)
	}
}

func TestPostgresCopiesWhatEachVersionWouldLog(t *testing.T) {
	for version, server := range map[string]func(*testing.T) *testserver.Database{"14": sharedPostgres14, "18": sharedPostgres} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t, server(t))
			db.exec("create domain sure as timestamp not null", `create table "odd ""t"" '\" ("k ey" int, b int, g int generated always as (b * 2) stored, primary key (b, "k ey"))`,
				"create table limits (id int primary key, d date, s sure, z timestamptz, f float4, g float8)",
				"create table parent (id int primary key, v text) partition by list (id)", "create table p1 (v text, id int not null)",
				"alter table parent attach partition p1 default", pgTable, "create table child (n int, primary key (id)) inherits (t)",
				"create publication p for all tables with (publish_via_partition_root)")
			if version == "18" {
				db.exec("alter table t add v int generated always as (id + 1) virtual")
			}
			const virtual = "--with=enable_output_virtual_generated_column=true"
			feeds := []*feed{fileFeed(db, virtual), fileFeed(db, virtual, "--with", "publication.name=p", "--with", "unlogged=lookup"),
				fileFeed(db, virtual, "--with", "publication.name=p", "--format", "debezium", "--tables", "!public.limits")}
			for _, f := range feeds {
				f.catchUp()
			}
			db.exec(`insert into "odd ""t"" '\" values (1, 2)`, "insert into parent values (1, 'a')", "insert into t values (1)", "insert into child (id) values (1)",
				`insert into limits select row_number() over (), d, s::timestamp, s::timestamptz, f::float4, f::float8 from (values
				(date 'infinity', 'infinity', 'NaN'), ('-infinity', '-infinity', '-0'), ('4714-11-24 BC', '4714-11-24 00:00:00+00 BC', 'Infinity'),
				('5874897-12-31', '294276-12-31 23:59:59.999999+00', '1e-45'), ('0001-12-31 BC', '294247-01-09 00:00:00.5+00', '-Infinity'),
				('1999-12-31', '200000-01-01 00:00:00+00', '0.1')) v(d, s, f)`)
			for _, f := range feeds {
				pgExpectCopyLikeLog(f.catchUp())
			}
		})
	}
}

func TestPostgresCopiesNullsThatAConstraintSeemsToRuleOut(t *testing.T) {
	db := pgDatabase(t, "create domain sure as int not null", "create table t (id int primary key, s sure, v int)",
		"insert into t values (1, (select 1::sure where false), null)", "alter table t add not null v not valid")
	f := copyingFeed(db, "--format", "debezium").catchUp()
	pgExpectRows(f, "t", "select * from t")
	if value := string(f.records()[0].Value); strings.Contains(value, `"optional":false,"field":"s"`) || strings.Contains(value, `"optional":false,"field":"v"`) {
		t.Errorf("the schema rules out the row: %s", value)
	}
}

func TestPostgresCopiesThroughAFilterAndAColumnListWithTheLeastPrivileges(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, hidden text, v int)", "insert into t select i, 'secret', i from generate_series(1, 3000) i",
		"create schema whole", "create table whole.u (id int primary key)", "insert into whole.u values (1), (2)",
		"create publication p for table t (id, v) where (id % 2 = 0)", "create publication q for table whole.u where (id > 1), tables in schema whole")
	role := pgRole(db, "replication")
	db.exec("grant select (id, v) on t to "+role, "alter role "+role+" set default_transaction_read_only = on")
	f := copyingFeed(db, "--with", "publication.name=p")
	f.from = pgURLAs(db, role+":s3cret%2Fpw")
	pgExpectRows(f.catchUp(), "t", "select id, v from t where id % 2 = 0")
	// The server ignores a filter on a table whose schema is published too.
	pgExpectRows(copyingFeed(db, "--with", "publication.name=q").catchUp(), "u", "select * from whole.u")
}

// pgSlowly makes a copy of some thousand rows last for seconds.
const pgSlowly = "--with=snapshot.rows.per.second=500"

func TestPostgresNamesWhatKeepsItFromReadingAndGoesOnAfterwards(t *testing.T) {
	db := pgDatabase(t, pgTable, "insert into t select generate_series(1, 3000)", "create publication p for table t")
	role := pgRole(db, "replication")
	db.exec("grant select on t to " + role)
	f := copyingFeed(db, "--with", "publication.name=p", "--with", "snapshot.max.threads=1")
	f.from = pgURLAs(db, role+":s3cret%2Fpw")
	run := f.attempt(crawling).awaitStreaming()
	f.awaitRecords(1)
	db.exec("revoke select on t from " + role)
	run.exits(2, "public.t", "permission denied", `GRANT SELECT ON "public"."t"`)
	db.exec("grant select on t to "+role, "alter table t enable row level security", "create policy few on t using (id < 2000)")
	f.attempt().exits(2, "public.t", "row security", "BYPASSRLS")
	db.exec("alter role " + role + " bypassrls")
	f.catchUp().expect(copied(1, 3000)...)
}

func TestPostgresCopyOutlastsSchemaChangesAndNamesADroppedTable(t *testing.T) {
	for name, change := range map[string]string{
		"dropped": "drop table t", "rewritten": "alter table t alter v type int using -v", "clustered": "cluster t using t_pkey",
		"rekeyed": "alter table t drop constraint t_pkey, add primary key (v)", "relabelled": "alter type mood rename value 'sad' to 'blue'",
		"replaced": "create table u (like t including all); insert into u values ('sad', 1, 1); drop table t; alter table u rename to t",
	} {
		t.Run(name, func(t *testing.T) {
			db := pgDatabase(t, "create type mood as enum ('sad')", "create table t (m mood, id int, v int not null, primary key (m, id))",
				"insert into t select 'sad', i, 2000 - i from generate_series(1, 1000) i")
			f := copyingFeed(db, "--with", "snapshot.max.threads=1")
			pace := pgSlowly
			if name == "dropped" {
				pace = crawling
			}
			run := f.attempt(pace).awaitStreaming()
			f.awaitRecords(1)
			if db.exec(change); name == "dropped" {
				run.exits(1, "public.t", "dropped")
				return
			}
			run.exits(0)
			pgExpectRows(f.catchUp(), "t", "select * from t")
		})
	}
}

func TestPostgresCopyWaitsForALockWithoutHoldingUpTheLogOrAStop(t *testing.T) {
	db := pgDatabase(t, pgTable, "create table locked (id int primary key, v int)", "insert into locked values (1, 1)", "create publication p for all tables")
	role, locker := pgRole(db, "replication"), db.connect()
	db.exec("grant select on t to "+role, "grant select (id, v) on locked to "+role)
	owner, partial := fileFeed(db, "--with", "publication.name=p"), fileFeed(db, "--with", "publication.name=p")
	partial.from = pgURLAs(db, role+":s3cret%2Fpw")
	for _, f := range []*feed{owner, partial} {
		f.catchUp().do("recopy", "locked").exits(0)
	}
	// To a snapshot from before its commit, this makes the table look empty.
	must(t, locker.Exec("begin", "alter table locked alter v type int8"))
	db.exec("insert into t values (1)")
	stopped := owner.start().awaitLog("another connection's lock", 1)
	owner.awaitRecords(2)
	stopped.signal(os.Interrupt)
	stopped.exits(0)
	eventually(t, "the stopped reader to go", func() bool {
		return db.value("select count(*) from pg_locks where not granted and relation = 'locked'::regclass") == "0"
	})
	runs := []*process{owner.attempt(), partial.attempt()}
	eventually(t, "both readers", func() bool {
		return db.value("select count(*) from pg_locks where not granted and relation = 'locked'::regclass") == "2"
	})
	must(t, locker.Exec("commit"))
	for i, f := range []*feed{owner, partial} {
		if runs[i].exits(0); !slices.Contains(f.summary(), `r {"id":1}`) {
			t.Errorf("the copy lacks the row: %q", f.summary())
		}
	}
}

func TestPostgresConditionCannotLeaveItsBrackets(t *testing.T) {
	db := pgDatabase(t, pgTable, "insert into t values (1), (2)", "create sequence s")
	f := fileFeed(db).catchUp()
	for _, where := range []string{"true; commit; drop table public.t", "false) or (true", "false) union select 7 where (true", "id = $1", "nextval('public.s') > 0"} {
		// The verb may refuse it, or else the feed does.
		if request := f.do("recopy", "t", "--where", where); <-request.done == struct{}{} && request.command.ProcessState.Success() {
			f.attempt().exits(1, "public.t", "was given up")
		}
	}
	f.catchUp().expect()
	if got := db.value("select count(*) || ' ' || (select is_called from s) from t"); got != "2 false" {
		t.Errorf("a condition has written: %s", got)
	}
}

func TestPostgresCopiesRowsThatSuddenlyGrow(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, v text)", "insert into t select i, repeat('x', case when i > 5 then 1000000 else 1 end) from generate_series(1, 40) i")
	copyingFeed(db, "--with", "snapshot.max.threads=1").catchUp().expect(copied(1, 40)...)
}

func TestPostgresCopyAloneLeavesNothingBehind(t *testing.T) {
	db := pgDatabase(t, pgTable, "insert into t values (1)")
	if out := tailrace(t, nil, "run", "--from", db.url(), "--until", "caught-up").exits(0).stdout.String(); !strings.Contains(out, `"op":"r"`) {
		t.Errorf("a run without a name printed %s", out)
	}
	f := copyingFeed(db, "--with", "snapshot.mode=initial_only")
	f.start().exits(0)
	f.catchUp().expect(copied(1, 1)...)
	eventually(t, "the slots and publications to go", func() bool { return pgObjects(db) == "" })
}
