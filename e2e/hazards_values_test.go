package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// blankRows makes the table t, and returns the insert of rows that each differ from the first, which is all NULL, in one
// value that might pass for NULL. The last row is all NULL again.
func blankRows(db *database) (insert string, count int) {
	db.exec("create table t (id int primary key, s varchar(9) default 'usual', b " + db.pick("bytea", "varbinary(9)") + ", j " + db.pick("jsonb", "json") + ")")
	return `insert into t values (1, null, null, null), (2, '', null, null), (3, 'usual', null, null), (4, 'null', null, null),
		(5, null, '', null), (6, null, null, 'null'), (7, null, null, '""'), (8, null, null, '"null"'), (9, null, null, null)`, 9
}

func TestNullIsToldFromADefaultAnEmptyValueAndJSONsNullInEveryFormat(t *testing.T) {
	t.Parallel()
	// Ids, times and positions are in digits, some of them hexadecimal.
	incidental := regexp.MustCompile(`[0-9A-F]+|"(?:ce_)?id":"[^"]*"`)
	onPostgresAndMySQL(t, func(t *testing.T, db *database) {
		insert, count := blankRows(db)
		var feeds []*feed
		for _, format := range []string{"json", "debezium", "debezium --with flatten", "cloudevents", "ticdc", "canal", "cockroach"} {
			feeds = append(feeds, fileFeed(db, strings.Fields("--format "+format)...).catchUp())
		}
		db.exec(insert)
		for _, f := range feeds {
			var rows []string
			for line := range strings.Lines(string(fileContent(t, f.catchUp().file))) {
				rows = append(rows, incidental.ReplaceAllString(line, ""))
			}
			if len(rows) != count || rows[0] != rows[count-1] || len(slices.Compact(slices.Sorted(slices.Values(rows)))) != count-1 {
				t.Errorf("with %v only the first and the last of %d rows should be alike:\n%s", f.flags, count, strings.Join(rows, ""))
			}
		}
	})
}

func TestNullIsToldFromADefaultAnEmptyValueAndJSONsNullInTablesAndFiles(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		insert, count := blankRows(r.db)
		blankRows(r.target)
		r.catchUp()
		r.db.exec(insert)
		r.catchUp()
		const query = "select id, s, length(b), j from t"
		r.target.has(query, r.db.sorted(query))
		for _, format := range []string{"csv", "parquet"} {
			f := folderFeed(r.db, with("file_format="+format)...)
			f.catchUp("--start", "snapshot")
			if got := f.duck("t", "select distinct s, b, j::varchar, j is null from t"); len(got) != count-1 {
				t.Errorf("%s has the rows %q", format, got)
			}
		}
	}, "postgres-mysql", "mysql-postgres")
}

func TestATargetInAnotherTimeZoneGetsTheSameInstants(t *testing.T) {
	t.Parallel()
	inZone := func(server *testserver.Database) *database {
		db := newDatabase(t, server)
		if db.isPostgres() {
			db.exec("alter database " + db.name + " set timezone = 'America/New_York'")
		}
		return db
	}
	for _, servers := range [][2]*testserver.Database{{sharedPostgres(t), mariaFullMetadata(t)}, {mariaFullMetadata(t), sharedPostgres(t)}} {
		r := newReplica(inZone(servers[0]), inZone(servers[1]))
		r.env = []string{"TZ=Asia/Kathmandu"}
		for _, db := range []*database{r.db, r.target} {
			db.exec("create table t (id int primary key, instant " + db.pick("timestamptz(0), wall timestamp(0))", "timestamp null, wall datetime)"))
		}
		inUTC := func(db *database) string { return db.pick("set timezone = UTC; ", "set time_zone = '+00:00'; ") }
		// New York shows the first two instants alike, and skips the first time of day.
		for _, rows := range []string{"(1, '2024-11-03 05:30', '2024-03-10 02:30')", "(2, '2024-11-03 06:30', '2024-11-03 01:30')"} {
			r.db.exec(inUTC(r.db) + "insert into t values " + rows)
			r.catchUp()
		}
		r.target.has(inUTC(r.target)+"select id, cast(instant as "+r.target.pick("timestamp", "datetime")+"), wall from t",
			"1|2024-11-03 05:30:00|2024-03-10 02:30:00 2|2024-11-03 06:30:00|2024-11-03 01:30:00")
	}
}

func TestATimeThatItsUnitCannotHoldStopsTheFeed(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, at timestamp)")
	debezium := []string{"--format", "debezium", "--with", "schemas.enable=false"}
	micros, nanos := fileFeed(db, debezium...).catchUp(), fileFeed(db, append(debezium, with("time.precision.mode=nanoseconds")...)...).catchUp()
	db.exec("insert into t values (1, '2262-04-11')", "insert into t values (2, '2262-04-12')", "insert into t values (3, '294276-12-31')")
	nanos.attempt().exits(1, "column at", "time.precision.mode")
	nanos.expect(inserted(1, 1)...)
	micros.attempt().exits(1, "column at", "time.precision.mode")
	micros.expect(inserted(1, 2)...)
}
