package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// duck has DuckDB run a query, in which t is a table's files.
func (f bucketFeed) duck(table, query string) [][]string {
	f.t.Helper()
	reader := "read_csv('%s/*/*.csv*', header = true, all_varchar = true, allow_quoted_nulls = false, union_by_name = true, delim = ',', quote = '\"', escape = '\"')"
	if slices.Contains(f.flags, "file_format=parquet") {
		reader = "read_parquet('%s/*/*.parquet', union_by_name = true)"
	}
	rows, err := testserver.DuckDB("create view t as from " + fmt.Sprintf(reader, filepath.Join(f.dir, f.db.schema(), table)) + "; " + query)
	must(f.t, err)
	return rows
}

func (f bucketFeed) expectRows(table, query string, want ...string) {
	f.t.Helper()
	var got []string
	for _, row := range f.duck(table, query) {
		got = append(got, strings.Join(row, "|"))
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("%s with %q:\n got: %q\nwant: %q", query, f.flags, got, want)
	}
}

// bucketValue is a column's type and value, then DuckDB's type and text for it in Parquet, and its text in CSV if that differs.
type bucketValue struct{ sqlType, literal, parquetType, text, csv string }

func bucketExpectValues(t *testing.T, db *database, values []bucketValue) {
	var columns, literals []string
	for i, v := range values {
		columns, literals = append(columns, fmt.Sprintf("c%d %s", i, v.sqlType)), append(literals, v.literal)
	}
	db.exec("create table t (id int primary key, "+strings.Join(columns, ", ")+")", "insert into t values (1, "+strings.Join(literals, ", ")+")")
	feeds := []bucketFeed{folderFeed(db, with("file_format=parquet")...), folderFeed(db, with("file_format=csv")...)}
	for _, f := range feeds {
		f.catchUp("--start", "snapshot")
	}
	db.exec("insert into t (id) values (2)", "insert into t values (3, "+strings.Join(literals, ", ")+")")
	for _, f := range feeds {
		f.catchUp()
	}
	const texts = "select columns('^c')::varchar from t order by id"
	parquet, csv, types := feeds[0].duck("t", texts), feeds[1].duck("t", texts), feeds[0].duck("t", "select typeof(columns('^c')) from t limit 1")
	for i, v := range values {
		if v.csv == "" {
			v.csv = v.text
		}
		got := []string{types[0][i], parquet[0][i], parquet[1][i], parquet[2][i], csv[0][i], csv[1][i], csv[2][i]}
		if want := []string{v.parquetType, v.text, "NULL", v.text, v.csv, "NULL", v.csv}; !slices.Equal(got, want) {
			t.Errorf("%s %s:\n got: %q\nwant: %q", v.sqlType, v.literal, got, want)
		}
	}
}

func TestBucketKeepsPostgresValues(t *testing.T) {
	bucketExpectValues(t, pgDatabase(t), []bucketValue{
		{"bool", "true", "BOOLEAN", "true", ""},
		{"smallint", "-32768", "INTEGER", "-32768", ""},
		{"bigint", "-9223372036854775808", "BIGINT", "-9223372036854775808", ""},
		{"real", "0.1", "FLOAT", "0.1", ""},
		{"float8", "'-infinity'", "DOUBLE", "-inf", "-Infinity"},
		{"float8", "'NaN'", "DOUBLE", "nan", "NaN"},
		{"float8", "1.5e300", "DOUBLE", "1.5e+300", "1.5e+300"},
		{"numeric(12,2)", "-0.05", "DECIMAL(12,2)", "-0.05", ""},
		{"numeric(18,0)", "-999999999999999999", "DECIMAL(18,0)", "-999999999999999999", ""},
		{"numeric(38,10)", "-1234567890123456789012345678.0123456789", "DECIMAL(38,10)", "-1234567890123456789012345678.0123456789", ""},
		{"numeric", "1.500000000000000000000000000000000000000001", "VARCHAR", "1.500000000000000000000000000000000000000001", ""},
		{"numeric(3,-2)", "12300", "VARCHAR", "12300", ""},
		{"money", "'-92233720368547758.08'", "DECIMAL(19,2)", "-92233720368547758.08", ""},
		{"text", "''", "VARCHAR", "", ""},
		{"text", `E'a,"b"\n\\N é'`, "VARCHAR", "a,\"b\"\n\\N é", ""},
		{"bytea", `'\x00ff'`, "BLOB", `\x00\xFF`, "AP8="},
		{"jsonb", `'{"a": [1]}'`, "JSON", `{"a": [1]}`, ""},
		{"uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "VARCHAR", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", ""},
		{"date", "'0044-03-15 BC'", "DATE", "0044-03-15 (BC)", "-0043-03-15"},
		{"time", "'24:00'", "VARCHAR", "24:00:00", ""},
		{"timetz", "'01:02:03.5-03:30'", "VARCHAR", "01:02:03.5-03:30", ""},
		{"timestamp", "'1969-12-31 23:59:59.999999'", "TIMESTAMP", "1969-12-31 23:59:59.999999", "1969-12-31T23:59:59.999999"},
		{"timestamptz", "'2024-03-01 12:00+02'", "TIMESTAMP WITH TIME ZONE", "2024-03-01 10:00:00+00", "2024-03-01T10:00:00Z"},
		{"interval", "'1 year -3 days 4.5 seconds'", "VARCHAR", "P1Y-3DT4.5S", ""},
		{"varbit", "B'0010'", "VARCHAR", "0010", ""},
		{"int[]", "'[0:1]={1,NULL}'", "VARCHAR", "[0:1]={1,NULL}", ""},
		{"point", "'(1,2.5)'", "VARCHAR", "(1,2.5)", ""},
		{"inet", "'10.0.0.1/8'", "VARCHAR", "10.0.0.1/8", ""},
	})
}

func TestBucketKeepsMySQLValues(t *testing.T) {
	t.Parallel()
	bucketExpectValues(t, newDatabase(t, sharedMySQL(t)), []bucketValue{
		{"int unsigned", "4294967295", "BIGINT", "4294967295", ""},
		{"bigint unsigned", "18446744073709551615", "UBIGINT", "18446744073709551615", ""},
		{"decimal(20,3)", "-1.5", "DECIMAL(20,3)", "-1.500", ""},
		{"decimal(65,30)", "0.5", "VARCHAR", "0.500000000000000000000000000000", ""},
		{"year", "2155", "INTEGER", "2155", ""},
		{"time(3)", "'-838:59:58.5'", "VARCHAR", "-838:59:58.5", ""},
		{"datetime", "'9999-12-31 23:59:59'", "TIMESTAMP", "9999-12-31 23:59:59", "9999-12-31T23:59:59"},
		{"enum('a','b')", "'b'", "VARCHAR", "b", ""},
		{"set('a','b')", "'a,b'", "VARCHAR", "a,b", ""},
		{"bit(5)", "5", "VARCHAR", "00101", ""},
		{"varbinary(4)", "''", "BLOB", "", ""},
		{"point", "st_srid(point(0, 0), 4326)", "BLOB", `\x01\x01\x00\x00 \xE6\x10\x00\x00` + strings.Repeat(`\x00`, 16), "0101000020e6100000" + strings.Repeat("00", 16)},
	})
}

func TestBucketRowsSayWhatChanged(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, n int, big text, __OP text)", "alter table t alter big set storage external",
		"create table keyless (n int)", "alter table keyless replica identity full")
	var feeds []bucketFeed
	for _, options := range [][]string{
		{"file_format=parquet", "compression=gzip"}, {"file_format=parquet", "compression=none", "output-raw-change-event"}, {"file_format=csv", "compression=zstd"},
	} {
		feeds = append(feeds, folderFeed(db, with(options...)...))
		feeds[len(feeds)-1].catchUp()
	}
	lines := folderFeed(db, with("lines=records")...)
	lines.catchUp()
	db.exec("insert into t values (1, 1, repeat('x', 9000), '')", "update t set n = null", "update t set id = 2, big = ''", "delete from t", "truncate t",
		"alter table t add added int", "insert into t (id, added) values (3, 7)", "insert into keyless values (1)", "update keyless set n = 2")
	lines.catchUp()
	var ids []string
	for _, r := range lines.asFile("t").records() {
		if !r.isTombstone() {
			ids = append(ids, r.envelope(t).ID)
		}
	}
	for _, f := range feeds {
		f.catchUp()
		const order = " from t order by ___clock::bigint, ___step::bigint"
		f.expectRows("t", "select ___op, id, n, length(big), added, ___not_logged"+order,
			"c|1|1|9000|NULL|NULL", `u|1|NULL|NULL|NULL|["big"]`, `d|1|NULL|NULL|NULL|["n","big","__op"]`, "c|2|NULL|0|NULL|NULL",
			`d|2|NULL|NULL|NULL|["n","big","__op"]`, "t|NULL|NULL|NULL|NULL|NULL", "c|3|NULL|NULL|7|NULL")
		f.expectRows("t", "select ___id"+order, ids...)
		f.expectRows("keyless", "select __op, n from t order by __clock::bigint, __step::bigint", "c|1", "d|1", "c|2")
	}
}

func TestBucketNeverShowsAMaskedKey(t *testing.T) {
	db := pgDatabase(t, "create table t (email text primary key, n int)", "insert into t values ('secret', 1)")
	f := folderFeed(db, with("file_format=csv", "compression=none", "column.mask.with.3.chars=public.t.email")...)
	f.catchUp("--start", "snapshot")
	db.exec("delete from t")
	f.catchUp()
	f.expectRows("t", "select columns('^[^_]') from t", "***|1", "***|NULL")
}

func TestParquetRejectsWhatItCannotHoldUnlessThatIsSetAside(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, d date, n numeric(5,2))")
	stopping, parking, letters := folderFeed(db, with("file_format=parquet")...), folderFeed(db, with("file_format=parquet")...), folderFeed(db)
	stopping.catchUp()
	parking.catchUp()
	db.exec("insert into t values (1, '2024-03-01', 1)", "insert into t values (2, 'infinity', 'NaN')", "insert into t values (3, null, 3)")
	stopping.attempt().exits(1, "column d holds infinity", "unfit_values=aside")
	stopping.expectRows("t", "select id from t", "1")
	stopping.catchUp(with("unfit_values=aside")...)
	stopping.expectRows("t", "select id, d, n, __unfit from t order by id", "1|2024-03-01|1.00|NULL", `2|NULL|NULL|{"d":"infinity","n":"NaN"}`, "3|NULL|3.00|NULL")

	parking.catchUp(with("dead-letter=" + letters.to)...)
	parking.expectRows("t", "select id from t order by id", "1", "3")
	if parked := letters.files("_topics"); len(parked) != 1 {
		t.Errorf("the dead letters are in %q", parked)
	}
}

func TestBucketFilesOfManyBlocksAreReadWhole(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, flag bool, filler text)",
		"insert into t select i, case when i % 7 > 0 then i % 3 = 0 end, repeat(md5(i::text), 8) from generate_series(1, 40000) i")
	const query = "select count(*), count(flag), sum(id::int) filter (where flag::bool), count(*) filter (where filler = repeat(md5(id::text), 8)) from t where id::int > 100"
	want := strings.Join(db.query(query)[0], "|")
	for _, options := range [][]string{{"file_format=parquet"}, {"file_format=csv"}, {"file_format=csv", "compression=zstd"}} {
		f := folderFeed(db, with(append(options, "commit_interval=1h")...)...)
		f.catchUp("--start", "snapshot")
		f.expectRows("t", query, want)
	}
}
