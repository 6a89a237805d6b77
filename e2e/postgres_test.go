package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const pgTable = "create table t (id int primary key)"

// pgDatabase makes a database on the shared server. These tests mostly wait, so they run side by side.
func pgDatabase(t *testing.T, statements ...string) *database {
	t.Helper()
	t.Parallel()
	db := newDatabase(t, sharedPostgres(t))
	db.exec(statements...)
	return db
}

// pgOwnServer makes a database with the table t, on a server of the test's own.
func pgOwnServer(t *testing.T, settings ...string) *database {
	t.Helper()
	db := newDatabase(t, own(testserver.StartPostgres(settings...))(t))
	db.exec(pgTable)
	return db
}

// pgObjects names the database's slots and publications.
func pgObjects(db *database) string {
	db.t.Helper()
	return db.value(`select coalesce(string_agg(name, ', ' order by name), '') from (
		select 'slot ' || slot_name from pg_replication_slots where database = current_database()
		union all select 'publication ' || pubname from pg_publication) o(name)`)
}

func pgExpectObjects(db *database, want string) {
	db.t.Helper()
	if got := pgObjects(db); got != want {
		db.t.Fatalf("the database has %q, want %q", got, want)
	}
}

func pgAwaitSlotFree(f *feed) {
	f.t.Helper()
	eventually(f.t, "the slot to be free", func() bool {
		return f.db.value("select active from pg_replication_slots where slot_name = '"+f.name+"'") == "f"
	})
}

// pgExpectChanges compares each event but the tombstones, as: table op key before after. Columns come by name.
func pgExpectChanges(f *feed, want ...string) {
	f.t.Helper()
	image := func(columns map[string]json.RawMessage) string {
		if columns == nil {
			return "-"
		}
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(columns)) {
			pairs = append(pairs, fmt.Sprintf("%s=%.40s", name, columns[name]))
		}
		return strings.Join(pairs, ",")
	}
	var got []string
	for _, r := range f.records() {
		if !r.isTombstone() {
			e := r.envelope(f.t)
			var table string
			must(f.t, json.Unmarshal(e.Source["table"], &table))
			got = append(got, fmt.Sprintf("%s %s %s %s %s", table, e.Op, r.Key, image(e.Before), image(e.After)))
		}
	}
	expectLines(f.t, got, want)
}

// pgInsert is how pgExpectChanges shows an insert into a table that has only the key id.
func pgInsert(table string, id int) string {
	return fmt.Sprintf(`%s c {"id":%d} - id=%[2]d`, table, id)
}

// pgColumns is how pgExpectChanges shows an image with these NAME=VALUE pairs.
func pgColumns(pairs ...string) string {
	return strings.Join(slices.Sorted(slices.Values(pairs)), ",")
}
