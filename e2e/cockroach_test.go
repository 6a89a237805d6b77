package e2e

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// changefeedValue is a wrapped value. Its timestamps are of one length, so they compare as text.
type changefeedValue struct {
	After, Before     json.RawMessage
	Updated, Resolved string
}

func (r record) changefeed(t *testing.T) (v changefeedValue) {
	t.Helper()
	must(t, json.Unmarshal(r.Value, &v))
	return v
}

func changefeedToFile(db *database, options ...string) *feed {
	f := fileFeed(db, "--format", "cockroach")
	for _, option := range options {
		f.flags = append(f.flags, "--with", option)
	}
	return f
}

// expectAfters compares each row's message as its key and its new row.
func (f *feed) expectAfters(want ...string) {
	f.t.Helper()
	var got []string
	for _, r := range f.records() {
		if v := r.changefeed(f.t); v.Resolved == "" {
			got = append(got, string(r.Key)+" "+string(v.After))
		}
	}
	expectLines(f.t, got, want)
}

// The consumer drops what is not above its key's timestamp, and applies only what every partition has resolved.
func TestAChangefeedConsumerEndsWithTheTablesRows(t *testing.T) {
	t.Parallel()
	const partitions, rows = 5, 20000
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec("create table t (id int primary key, n int)", "create table u (id int primary key)", "create table idle (id int primary key)",
			"insert into t values (-1, 0), (-2, 0), (-3, 0)")
		f := kafkaFeed(db, sharedKafka(t).Addr(), "--format", "cockroach", "--start", "snapshot", "--with", "updated", "--with", "resolved=20ms",
			"--with", fmt.Sprint("topic.creation.default.partitions=", partitions), "--with", `extra_headers={"region": "eu"}`)
		f.flags = append(f.flags, "--with", "topic_prefix="+f.name+".")
		f.catchUp()
		running := f.start().awaitStreaming()
		db.exec("begin", "insert into t values (-4, 0), (-5, 0)", "insert into u values (1)", "commit",
			"begin", "update t set n = 1 where id = -1", "update t set n = 2 where id = -1", "delete from t where id = -2", "insert into t values (-2, 9)",
			"update t set id = -6 where id = -3", "update t set id = -3, n = 7 where id = -6", "commit",
			"begin", db.insertRange("t", 1, rows, "0"), "update t set n = id where id > 0", "delete from t where id % 3 = 0 and id > 0", "commit")
		running.kill()
		db.exec("update t set n = -1 where id = 1")

		resolved, latest, state := map[string]string{}, map[string]string{}, map[string]string{}
		for _, r := range f.catchUp().records() {
			v, partition, key := r.changefeed(t), fmt.Sprint(r.Topic, r.Partition), strings.TrimPrefix(r.Topic, f.name+".")+string(r.Key)
			if max(v.Updated, v.Resolved) < resolved[partition] || r.Headers["region"] != "eu" {
				t.Fatalf("%s with %v follows resolved %s", r.Value, r.Headers, resolved[partition])
			}
			if v.Resolved != "" {
				resolved[partition] = v.Resolved
				continue
			}
			hash := fnv.New32a()
			_, _ = hash.Write(r.Key)
			if want := int32(hash.Sum32()) % partitions; r.Partition != max(want, -want) {
				t.Fatalf("%s is in partition %d", r.Key, r.Partition)
			}
			if v.Updated > latest[key] {
				if latest[key], state[key] = v.Updated, string(v.After); state[key] == "null" {
					delete(state, key)
				}
			}
		}
		want := map[string]string{"u[1]": `{"id": 1}`}
		for _, row := range db.query("select id, n from t") {
			want["t["+row[0]+"]"] = fmt.Sprintf(`{"id": %s, "n": %s}`, row[0], row[1])
		}
		if !maps.Equal(state, want) {
			t.Errorf("the consumer has %d rows, which are not the tables' %d:\n%.300s\n%.300s", len(state), len(want), fmt.Sprint(state), fmt.Sprint(want))
		}
		if len(resolved) != 3*partitions || slices.Min(slices.Collect(maps.Values(resolved))) < slices.Max(slices.Collect(maps.Values(latest))) {
			t.Errorf("not every partition has resolved every change: %v", resolved)
		}
		if latest["t[-4]"] != latest["t[-5]"] || latest["t[-4]"] != latest["u[1]"] {
			t.Errorf("one transaction has the timestamps %s, %s and %s", latest["t[-4]"], latest["t[-5]"], latest["u[1]"])
		}
	})
}

func TestAChangefeedBackfillsAsItsPolicySays(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec("create table t (id int primary key)")
		usual, never := changefeedToFile(db).catchUp(), changefeedToFile(db, "schema_change_policy=nobackfill").catchUp()
		always := changefeedToFile(db, "schema_change_events=column_changes").catchUp()
		var wants [3][]string
		// PostgreSQL shows a change only with the table's next row.
		step := func(backfills [3]bool, logged, other string, statements ...string) {
			t.Helper()
			db.exec(statements...)
			for i, f := range []*feed{usual, never, always} {
				if wants[i] = append(wants[i], logged); backfills[i] {
					wants[i] = append(wants[i], other, logged)
				}
				f.catchUp().expectAfters(wants[i]...)
			}
		}
		step([3]bool{}, `[1] {"id": 1}`, "", "insert into t values (1)")
		step([3]bool{2: true}, `[2] {"a": 1, "id": 2}`, `[1] {"a": null, "id": 1}`, "alter table t add a int default null", "insert into t values (2, 1)")
		step([3]bool{true, false, true}, `[2] {"a": 2, "b": 5, "id": 2}`, `[1] {"a": null, "b": 5, "id": 1}`,
			"alter table t add b int default (2 + 3)", "update t set a = 2 where id = 2")
		step([3]bool{true, false, true}, `[2] {"b": 6, "id": 2}`, `[1] {"b": 5, "id": 1}`, "alter table t drop a", "update t set b = 6 where id = 2")
	})
}

func TestAChangefeedStopsAtASchemaChangeAndGoesOn(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec("create table t (id int primary key)")
		f := changefeedToFile(db, "schema_change_policy=stop", "updated", "resolved").catchUp()
		db.exec("insert into t values (1)", "create index i on t (id)", "alter table t add n int generated always as (id * 2) stored",
			"insert into t (id) values (2)", "alter table t add m int default 3", "insert into t (id) values (3)")
		stop := func(more ...string) string {
			t.Helper()
			log := f.attempt(more...).exits(1, "schema change occurred at ", db.schema()+".t").stderr.String()
			return regexp.MustCompile(`schema_change_accepted=(\d+\.\d{10})`).FindStringSubmatch(log)[1]
		}
		at := stop()
		f.expectAfters(`[1] {"id": 1}`)
		records := f.records()
		row := records[slices.IndexFunc(records, func(r record) bool { return string(r.Key) == "[1]" })].changefeed(t)
		if last := records[len(records)-1].changefeed(t); last.Resolved < row.Updated || last.Resolved >= at {
			t.Errorf("the last message is %+v, after a row at %s and before a change at %s", last, row.Updated, at)
		}
		if again := stop(); again != at {
			t.Errorf("a second run stops at %s, and the first at %s", again, at)
		}
		at = stop("--with", "schema_change_accepted="+at)
		f.expectAfters(`[1] {"id": 1}`, `[2] {"id": 2, "n": 4}`)
		f.catchUp("--with", "schema_change_accepted="+at).catchUp().expectAfters(`[1] {"id": 1}`, `[2] {"id": 2, "n": 4}`, `[3] {"id": 3, "m": 3, "n": 6}`)
	})
}

func TestAChangefeedHasNoMessageForATruncateOrAKeylessUpdate(t *testing.T) {
	db := myDatabase(t, "create table t (id int primary key)", "create table k (n int)")
	f := changefeedToFile(db).catchUp()
	db.exec("insert into t values (1)", "truncate t", "insert into t values (2)")
	f.attempt().exits(1, `"t" was truncated`, "skipped.operations=t")
	f.expectAfters(`[1] {"id": 1}`)
	f.catchUp("--with", "skipped.operations=t").expectAfters(`[1] {"id": 1}`, `[2] {"id": 2}`)

	db.exec("insert into k values (7), (7)", "update k set n = 8 limit 1")
	f.attempt().exits(1, "has no key", "message.key.columns")
	if twins := f.catchUp("--with", "skipped.operations=u,d").records()[2:]; len(twins) != 2 || string(twins[0].Key) == string(twins[1].Key) {
		t.Errorf("two equal rows give %s", fmt.Sprint(twins))
	}
}

func TestAChangefeedGivesWholeRowsOrStops(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, n int, big text)", "alter table t alter big set storage external")
	f, diff := changefeedToFile(db).catchUp(), changefeedToFile(db, "diff").catchUp()
	big := strings.Repeat("x", 9000)
	db.exec("insert into t values (1, 0, '"+big+"')", "select pg_logical_emit_message(true, 'p', 'text')", "update t set n = 1")
	want := []string{`[1] {"big": "` + big + `", "id": 1, "n": 0}`, `[1] {"big": "` + big + `", "id": 1, "n": 1}`}
	f.catchUp().expectAfters(want...)
	if got := f.records()[1].Headers["__tailrace.looked_up"]; got != `["big"]` {
		t.Errorf("looked up: %s", got)
	}
	diff.attempt().exits(1, "diff needs the whole old row", "REPLICA IDENTITY FULL", "unlogged=lookup")
	diff.catchUp("--with", "unlogged=lookup").expectAfters(want...)
	if got := diff.records()[1].changefeed(t).Before; string(got) != "{}" {
		t.Errorf("an old row that was not logged is %s", got)
	}
}

func TestAChangefeedsVirtualColumns(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(_ *testing.T, db *database) {
		db.exec("create table t (id int primary key, n int, v int generated always as (n * 2) virtual)")
		omitted, null := changefeedToFile(db).catchUp(), changefeedToFile(db, "virtual_columns=null").catchUp()
		db.exec("insert into t (id, n) values (1, 2)")
		omitted.catchUp().expectAfters(`[1] {"id": 1, "n": 2}`)
		null.catchUp().expectAfters(`[1] {"id": 1, "n": 2, "v": null}`)
	})
}

// changefeedValues holds, for each kind of server, a column's type, a value in SQL, and its JSON.
var changefeedValues = map[bool][][3]string{
	true: {
		{"bool", "true", "true"}, {"int8", "-9223372036854775807", "-9223372036854775807"}, {"oid", "4294967295", "4294967295"},
		{"float4", "0.1", "0.1"}, {"float8", "1500", "1.5E+3"}, {"float8", "'-infinity'", `"-Infinity"`},
		{"numeric(6,2)", "12.5", "12.50"}, {"numeric", "0.0000001", "1E-7"}, {"numeric", "'NaN'", `"NaN"`}, {"money", "1.5", "1.50"},
		{"text", `e'<é\b\n\x1f/'`, `"<é\u0008\n\u001f/"`}, {"bytea", `'\x00ff41'`, `"\\x00ff41"`}, {"varbit", "b'0101'", `"0101"`},
		{"date", "'2030-03-04'", `"2030-03-04"`}, {"date", "'0044-03-15 BC'", `"0044-03-15 BC"`}, {"date", "'infinity'", `"infinity"`},
		{"time", "'05:06:07.12'", `"05:06:07.12"`}, {"timetz", "'05:06:00-03:30'", `"05:06:00-03:30"`}, {"timetz", "'05:00:00+00'", `"05:00:00+00"`},
		{"timestamp", "'12030-03-04 05:06:07.12'", `"12030-03-04T05:06:07.12"`}, {"timestamptz", "'2030-03-04 05:06:07+01'", `"2030-03-04T04:06:07Z"`},
		{"interval", "'14 mons 3 days 4:05:06.5'", `"1 year 2 mons 3 days 04:05:06.5"`}, {"interval", "'0'", `"00:00:00"`},
		{"interval", "'-1 year 1 day -0:00:00.5'", `"-1 years +1 day -00:00:00.5"`},
		{"uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`}, {"inet", "'10.0.0.1/8'", `"10.0.0.1/8"`},
		{"jsonb", `'{"b":[1,{}],"aa":null}'`, `{"aa": null, "b": [1, {}]}`}, {"json", `'{"a":1, "a":1e2}'`, `{"a": 1E+2}`},
		{"int[]", "'{{1,NULL},{3,4}}'", "[[1, null], [3, 4]]"}, {"jsonb[]", `array['{"a":1}', 'null']::jsonb[]`, `[{"a": 1}, null]`},
		{"hstore", "'bb=>1, a=>NULL, c=>2'", `{"a": null, "bb": "1", "c": "2"}`}, {"point", "'(1,2)'", `"(1,2)"`}, {"xml", "'<a/>'", `"<a/>"`},
		{"int4range", "'[1,3)'", `"[1,3)"`}, {"tsvector", "'a b'", `"'a' 'b'"`},
	},
	false: {
		{"bool", "2", "2"}, {"bigint unsigned", "18446744073709551615", "18446744073709551615"}, {"year", "2030", "2030"},
		{"float", "0.1", "0.1"}, {"double", "10", "1E+1"}, {"decimal(40,2)", "-12.5", "-12.50"}, {"bit(4)", "b'0101'", `"0101"`},
		{"varbinary(3)", "x'00ff41'", `"\\x00ff41"`}, {"enum('a','b')", "'b'", `"b"`}, {"set('a','b')", "'b,a'", `"a,b"`},
		{"time(3)", "'-838:00:00.12'", `"-838:00:00.12"`}, {"datetime(6)", "'2030-03-04 05:06:07'", `"2030-03-04T05:06:07"`},
		{"timestamp(3) null", "from_unixtime(1.5)", `"1970-01-01T00:00:01.5Z"`}, {"date", "'0000-00-00'", `"0000-00-00"`},
		{"json", `'{"b":[1.5],"aa":"\\u00e9"}'`, `{"aa": "é", "b": [1.5]}`},
		{"point", "point(1, 2.5)", `{"coordinates": [1, 2.5], "type": "Point"}`},
		{"geometry", "st_geomfromtext('multipolygon(((0 0,1 0,0 1,0 0)))', 3857)", `{"coordinates": [[[[0, 0], [1, 0], [0, 1], [0, 0]]]], ` +
			`"crs": {"properties": {"name": "EPSG:3857"}, "type": "name"}, "type": "MultiPolygon"}`},
		{"geometry", "st_geomfromtext('geometrycollection(linestring(0 0,1 1))')",
			`{"geometries": [{"coordinates": [[0, 0], [1, 1]], "type": "LineString"}], "type": "GeometryCollection"}`},
	},
}

func TestAChangefeedsValuesAreTheSameLoggedOrCopied(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(_ *testing.T, db *database) {
		var columns, values, members string
		for i, c := range changefeedValues[db.isPostgres()] {
			columns, values, members = columns+fmt.Sprintf(", c%02d %s", i, c[0]), values+", "+c[1], members+fmt.Sprintf(`"c%02d": %s, `, i, c[2])
		}
		setUp := "set sql_mode = ''"
		if db.isPostgres() {
			setUp = "create extension if not exists hstore"
		}
		db.exec(setUp, "create table t (id int primary key"+columns+")", "insert into t values (1"+values+")")
		f := changefeedToFile(db).catchUp("--start", "snapshot")
		db.exec(setUp, "insert into t values (2"+values+")")
		f.catchUp().expectAfters(`[1] {`+members+`"id": 1}`, `[2] {`+members+`"id": 2}`)
	})
}
