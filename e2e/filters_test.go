package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func rowFilter(table, where string) []string {
	return with(fmt.Sprintf(`row-filters={matcher = ["*.%s"], where = '''%s'''}`, table, where))
}

func (db *database) logWholeRows(table string) {
	if db.isPostgres() {
		db.exec("alter table " + table + " replica identity full")
	}
}

func TestARowFilterChoosesTheRowsThatSQLDoes(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(t *testing.T, db *database) {
		unsigned, moment := "bigint unsigned", "datetime(6)"
		if db.isPostgres() {
			unsigned, moment = "numeric(20)", "timestamp"
		}
		cases := [][2]string{
			{`n > 9007199254740992`, `n > 9007199254740992`},
			{`u >= 18446744073709551615 || u < n`, `u >= 18446744073709551615 or u < n`},
			{`price <= 0.1 && wide != 0.100000000000000000001`, `price <= 0.1 and wide <> 0.100000000000000000001`},
			{`!(code in ["eu", "x"]) || code == nil && n == nil`, `not (code in ('eu', 'x')) or code is null and n is null`},
			{`at > "2024-03-01 12:00:00" && at >= born`, `at > '2024-03-01 12:00:00' and at >= born`},
			{`!(ok && born == "2024-03-01")`, `not (ok and born = '2024-03-01')`},
		}
		var flags []string
		fill := func(table string, from int) string {
			return fmt.Sprintf(`insert into %s values
				(%d1, 9007199254740993, 18446744073709551615, 0.10, 0.1, 'eu', '2024-03-01 12:00:00.000001', '2024-03-01', true),
				(%[2]d2, 9007199254740992, 18446744073709551614, 0.11, 0.1, 'us', '2024-03-01 12:00:00', '2024-03-01', false),
				(%[2]d3, -1, 0, -5, 0.100000000000000000001, '', '2024-03-01 23:00:00', '2024-03-02', null),
				(%[2]d4, null, null, null, null, null, null, null, true)`, table, from)
		}
		for i, c := range cases {
			table := fmt.Sprint("t", i)
			db.exec("create table "+table+" (id int primary key, n bigint, u "+unsigned+", price decimal(6,2), wide decimal(40,25), code char(4), at "+moment+
				", born date, ok boolean)", fill(table, 1))
			flags = append(flags, rowFilter(table, c[0])...)
		}
		f := fileFeed(db, append(flags, with(`column.mask.with.2.chars=.*\.code`)...)...).catchUp("--start", "snapshot")
		for i := range cases {
			db.exec(fill(fmt.Sprint("t", i), 2))
		}
		got := map[string][]string{}
		for _, r := range f.catchUp().records() {
			got[r.Topic] = append(got[r.Topic], string(r.envelope(t).After["id"]))
		}
		for i, c := range cases {
			want := slices.Concat(db.query(fmt.Sprintf("select id from t%d where %s order by id", i, c[1]))...)
			if ids := got[fmt.Sprint(f.topic(), i)]; !slices.Equal(ids, want) || len(want) == 0 {
				t.Errorf("%s gives %s, want %s", c[0], ids, want)
			}
		}
	})
}

func TestAFilterThatCannotDecideStopsTheFeedAndLosesNothing(t *testing.T) {
	t.Parallel()
	for _, db := range []*database{newDatabase(t, sharedPostgres(t)), newDatabase(t, sharedMySQL(t))} {
		db.exec("create table t (id int primary key, zone text)")
		f, eu := fileFeed(db).catchUp(), rowFilter("t", `zone == "eu"`)
		f.attempt(rowFilter("t", `zone = "eu"`)...).exits(2, "row filter 1", "does not compile")
		f.attempt(rowFilter("t", `zoen == "eu"`)...).exits(2, ".t: its row filter", `did you mean "zone"`)
		f.attempt(rowFilter("u", `zone == "eu"`)...).exits(0).awaitLog("a row filter matches no table", 1)
		minimal, fix := "set binlog_row_image = minimal", "binlog_row_image=FULL"
		if db.isPostgres() {
			minimal, fix = "select 1", `ALTER TABLE "public"."t" REPLICA IDENTITY FULL`
		}
		db.exec(minimal, "begin", "insert into t values (1, 'eu'), (2, 'us')", "update t set zone = 'us' where id = 1", "insert into t values (3, 'eu')", "commit")
		for range 2 {
			f.attempt(eu...).exits(1, "column zone", "not logged in the old row", fix, "!logged(zone) ||")
			f.expect(`c {"id":1}`)
		}
		want := []string{`c {"id":1}`, `d {"id":1}`, `tombstone {"id":1}`, `c {"id":3}`}
		f.catchUp(rowFilter("t", `!logged(zone) || zone == "eu"`)...).expect(want...)

		running := f.start(eu...).awaitStreaming()
		db.exec("alter table t rename column zone to area", "insert into t values (4, 'eu'), (5, 'us')")
		running.exits(2, "has no column zone", "exists(zone)")
		f.catchUp(rowFilter("t", `exists(zone) && zone == "eu" || exists(area) && area == "eu"`)...).expect(append(want, `c {"id":4}`)...)
	}
}

// A value that cannot be encoded stops the feed at the second half of a split update, deep inside a transaction.
func TestFilteredAndSplitRowsResumeInsideATransaction(t *testing.T) {
	t.Parallel()
	const rows = 6000
	for _, db := range []*database{newDatabase(t, sharedPostgres(t)), newDatabase(t, sharedMySQLGTID(t))} {
		unsigned, bad, mend := "bigint unsigned", "18446744073709551615", "bigint.unsigned.handling.mode=precise"
		if db.isPostgres() {
			unsigned, bad, mend = "numeric(5)", "'NaN'", "decimal.handling.mode=string"
		}
		db.exec("create table t (id int primary key, code int unique, odd int, v " + unsigned + ")")
		db.logWholeRows("t")
		flags := slices.Concat(rowFilter("t", "odd == 1"), with("output-raw-change-event=false", "provide.transaction.metadata", "schemas.enable=false"), []string{"--format", "debezium"})
		feeds := []*feed{fileFeed(db, flags...).catchUp(), kafkaFeed(db, sharedKafka(t).Addr(), flags...).catchUp()}
		db.exec("begin", db.insertRange("t", 1, rows, "i code", "i % 2", "0"), "update t set odd = 0 where id = 1", "update t set odd = 1 where id = 2",
			"update t set code = -3, v = "+bad+" where id = 3", "update t set id = -5 where id = 5", "delete from t where id in (6, 7)", "commit")
		var want []string
		for id := 1; id <= rows; id += 2 {
			want = append(want, inserted(id, id)...)
		}
		want = append(want, `d {"id":1}`, `c {"id":2}`)
		for _, f := range feeds {
			expect := func(want ...string) (end string) {
				t.Helper()
				var got []string
				for _, r := range f.records() {
					var v struct {
						Status, Op  string
						Count       int `json:"event_count"`
						Transaction struct {
							Order int `json:"total_order"`
						}
					}
					if must(t, json.Unmarshal(r.Value, &v)); v.Status != "" {
						end += fmt.Sprint(v.Status, v.Count)
					} else if !r.isTombstone() {
						if got = append(got, v.Op+" "+string(r.Key)); v.Transaction.Order != len(got) {
							t.Fatalf("event %d is %s", len(got), r.Value)
						}
					}
				}
				if !slices.Equal(got, want) {
					t.Fatalf("%s has %d events, want %d; the last are %s", f.to, len(got), len(want), got[max(0, len(got)-8):])
				}
				return end
			}
			f.attempt().exits(1, "column v")
			expect(want...)
			f.catchUp(with(mend)...)
			if end := expect(append(want, `d {"id":3}`, `c {"id":3}`, `d {"id":5}`, `c {"id":-5}`, `d {"id":7}`)...); end != fmt.Sprint("BEGIN0END", len(want)+5) {
				t.Errorf("the transaction's bounds are %s", end)
			}
		}
	}
}

func TestEventFiltersAndSplitsApplyToEveryFormat(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMySQL(t))
	db.exec("create table t (id int primary key, code int unique, seen int, secret text)", "create table log (id int primary key)")
	flags := with(`event-filters=[{matcher = ["*.log"], ignore-event = ["insert", "drop table"]}, {matcher = ["*.*"], ignore-sql = ["(?i)add index"]},
		{matcher = ["*.t"], ignore-update-only-columns = ["seen"]}]`, "skipped.operations=t", `column-selectors={matcher = ["*.t"], columns = ["*", "!sec*"]}`)
	// Each message is known by the first of these that it has.
	signs := []string{`op":"c"`, "c", `"INSERT"`, "c", `op":"u"`, "u", `"UPDATE"`, "u", `op":"d"`, "d", `"DELETE"`, "d", "add note", "s", `"after": {`, "+", `"after": null`, "d"}
	feeds := map[*feed]string{}
	for format, want := range map[string]string{
		"json": "cudcs", "debezium": "cudcs", "cloudevents": "cudcs", "ticdc": "cdcdcs", "canal": "cdcdcs", "cockroach": "++d+",
		"json output-raw-change-event=false": "cdcdcs", "json output-raw-change-event": "cuus", "canal output-raw-change-event": "cuus",
	} {
		words := strings.Fields(format)
		feeds[fileFeed(db, slices.Concat(flags, with(words[1:]...), []string{"--format", words[0]})...).catchUp()] = want
	}
	db.exec("insert into t values (1, 1, 1, 'hidden')", "insert into log values (1)", "update t set seen = 2", "update t set code = 2", "update t set id = 2",
		"truncate t", "alter table t add index (seen)", "drop table log", "alter table t add note int")
	for f, want := range feeds {
		got := ""
		for _, r := range f.catchUp().allRecords() {
			sign := "?"
			for i := len(signs) - 2; i >= 0; i -= 2 {
				if strings.Contains(string(r.Value), signs[i]) {
					sign = signs[i+1]
				}
			}
			if !r.isTombstone() && !strings.Contains(string(r.Value), "hidden") {
				got += sign
			}
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", f.flags[len(flags)+2:], got, want)
		}
	}
}

func TestASelectorMustKeepTheColumnsThatChooseThePartition(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMySQL(t))
	db.exec("create table t (id int primary key, note text, site text)")
	f := kafkaFeed(db, sharedKafka(t).Addr(), with("topic.creation.default.partitions=6",
		`dispatchers={matcher = ["*.t"], partition = "columns", columns = ["site"]}`)...).catchUp()
	db.exec(db.insertRange("t", 1, 12, "i note", "'elm'"))
	selecting := func(columns string) []string {
		return with(`column-selectors={matcher = ["*.t"], columns = [` + columns + `]}`)
	}
	f.attempt(selecting(`"site"`)...).exits(2, "leaves out id")
	f.attempt(selecting(`"id"`)...).exits(1, "partitions by the column site")
	records := f.catchUp(selecting(`"id", "site"`)...).records()
	if len(records) != 12 || records[0].Partition != records[11].Partition || len(records[0].envelope(t).After) != 2 {
		t.Errorf("got %+v", records)
	}
}
