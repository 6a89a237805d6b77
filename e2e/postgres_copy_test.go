package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// pgCopying is a feed that begins with a copy.
func pgCopying(db *database, flags ...string) *feed {
	return fileFeed(db, append([]string{"--start", "snapshot"}, flags...)...)
}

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
	f := pgCopying(db, "--with", "snapshot.rows.per.second=10000", "--with", "snapshot.max.threads=16")
	seen := map[string]bool{}
	records := f.catchUp().records()
	for _, r := range records {
		seen[r.Topic+" "+string(r.envelope(t).After["n"])] = true
	}
	if want := rows * len(pgKeys); len(seen) != want || len(records) != want {
		t.Errorf("got %d events for %d rows, want %d", len(records), len(seen), want)
	}
}
