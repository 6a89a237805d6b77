package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// sparseLog is a way in which a log leaves columns out. Under each, a row of t (id, n, body) has its n updated, and then
// its key, and is then deleted.
type sparseLog struct {
	name   string
	server func(*testing.T) *testserver.Database
	// before and after list, for each of the four events, the columns that an image lacks; - is an absent image.
	before, after []string
	fix           string
}

var sparseLogs = []sparseLog{
	{"default", sharedPostgres, []string{"-", "body n", "-", "body n"}, []string{"body", "-", "body", "-"}, `ALTER TABLE "public"."t" REPLICA IDENTITY FULL`},
	{"MINIMAL", sharedMySQL, []string{"body n", "body n", "-", "body n"}, []string{"body", "-", "body n", "-"}, "binlog_row_image=FULL"},
	{"NOBLOB", sharedMariaDB, []string{"body", "body", "-", "body"}, []string{"body", "-", "body", "-"}, "binlog_row_image=FULL"},
}

func forEachSparseLog(t *testing.T, test func(t *testing.T, log sparseLog, db *database, change func(...string))) {
	for _, log := range sparseLogs {
		t.Run(log.name, func(t *testing.T) {
			db := newDatabase(t, log.server(t))
			db.exec("create table t (id int primary key, n int, body text not null)")
			session := "set binlog_row_image = " + log.name
			if db.isPostgres() {
				db.exec("alter table t alter body set storage external")
				session = "select"
			}
			db.exec("insert into t values (1, 0, repeat('x', 9000))")
			test(t, log, db, func(statements ...string) { db.exec(append([]string{session}, statements...)...) })
		})
	}
}

// notes is what an event says of its columns, in a field or in headers.
type notes struct {
	envelope
	Padding      struct{ Before, After []string } `json:"__tailrace.padding"`
	LookedUp     []string                         `json:"__tailrace.looked_up"`
	JSONLookedUp []string                         `json:"looked_up"`
}

// notedFeeds returns a feed for each format and layout, and a function that gives a feed's row events.
func notedFeeds(db *database, options ...string) (feeds []*feed, read func(*feed) []notes) {
	t := db.t
	for _, format := range []string{"json", "debezium"} {
		for _, layout := range []string{"records", "values"} {
			flags := with(append(options, "include.schema.changes=false", "schemas.enable=false", "lines="+layout)...)
			feeds = append(feeds, fileFeed(db, append(flags, "--format", format)...).catchUp())
		}
	}
	return feeds, func(f *feed) (events []notes) {
		data, err := os.ReadFile(f.catchUp().file)
		must(t, err)
		for line := range strings.Lines(string(data)) {
			r, n := record{Value: []byte(line)}, notes{}
			if slices.Contains(f.flags, "lines=values") {
				must(t, json.Unmarshal(r.Value, &n))
			} else if must(t, json.Unmarshal([]byte(line), &r)); !r.isTombstone() {
				must(t, json.Unmarshal(r.Value, &n))
				for name, list := range map[string]*[]string{"padding.before": &n.Padding.Before, "padding.after": &n.Padding.After, "looked_up": &n.LookedUp} {
					must(t, json.Unmarshal([]byte(cmp.Or(r.Headers["__tailrace."+name], "null")), list))
				}
			}
			if n.Op != "" {
				events = append(events, n)
			}
		}
		return events
	}
}

func TestEveryUnloggedColumnIsKnownAsSuch(t *testing.T) {
	forEachSparseLog(t, func(t *testing.T, log sparseLog, db *database, change func(...string)) {
		feeds, read := notedFeeds(db, `column.mask.with.2.chars=.*\.body`)
		change("update t set n = 1", "update t set id = 2", "delete from t")
		for _, f := range feeds {
			lacks := func(image map[string]json.RawMessage, padding []string) string {
				if image == nil {
					return "-"
				}
				if string(image["body"]) == `"**"` {
					return "a value for a column that was not logged"
				}
				if slices.Contains(f.flags, "json") {
					padding = slices.DeleteFunc([]string{"id", "n", "body"}, func(column string) bool { return image[column] != nil })
				}
				return strings.Join(slices.Sorted(slices.Values(padding)), " ")
			}
			var before, after []string
			for _, e := range read(f) {
				before, after = append(before, lacks(e.Before, e.Padding.Before)), append(after, lacks(e.After, e.Padding.After))
			}
			if !slices.Equal(before, log.before) || !slices.Equal(after, log.after) {
				t.Errorf("with %q, old rows lack %q and new ones %q; want %q and %q", f.flags, before, after, log.before, log.after)
			}
		}
	})
}

func TestLookedUpColumnsAreMarkedAndMasked(t *testing.T) {
	forEachSparseLog(t, func(t *testing.T, _ sparseLog, db *database, change func(...string)) {
		feeds, read := notedFeeds(db, "unlogged=lookup", `column.truncate.to.3.chars=.*\.body`)
		// The key would change with the value that is looked up.
		keyed := fileFeed(db, with("unlogged=lookup", `message.key.columns=.*\.t:body`)...).catchUp()
		dropped := fileFeed(db, with("unlogged=lookup", `column.exclude.list=.*\.body`)...).catchUp()
		change("update t set n = 1")
		db.exec("update t set body = 'newer'")
		for _, f := range feeds {
			e := read(f)[0]
			if got := fmt.Sprint(string(e.After["body"]), slices.Compact(append(e.LookedUp, e.JSONLookedUp...)), e.Padding.After); got != `"new"[body] []` {
				t.Errorf("with %q got %s", f.flags, got)
			}
			if slices.Contains(f.flags, "json") && (e.Before["body"] != nil || e.JSONLookedUp == nil) {
				t.Errorf("with %q got %+v", f.flags, e)
			}
		}
		if got := keyed.catchUp().summary()[0]; got != `u {"body":"newer"}` {
			t.Errorf("got %s", got)
		}
		if r := dropped.catchUp().records()[0]; len(r.Headers) > 0 {
			t.Errorf("only a dropped column was missing, yet %v", slices.Collect(maps.Keys(r.Headers)))
		}
	})
}

func TestUnloggedFailStopsJustBeforeTheChange(t *testing.T) {
	forEachSparseLog(t, func(_ *testing.T, log sparseLog, db *database, change func(...string)) {
		f, keyed := fileFeed(db).catchUp(), fileFeed(db).catchUp()
		change("begin", "insert into t values (5, 5, 'five')", "update t set n = 1 where id = 1", "commit")
		for range 2 {
			f.attempt(with("unlogged=fail")...).exits(1, db.schema()+".t in transaction", "column body is not logged in the new row", log.fix)
			f.expect(`c {"id":5}`)
		}
		f.catchUp().expect(`c {"id":5}`, `u {"id":1}`)

		// No choice lets a key be made of padding.
		keyed.attempt(with(`message.key.columns=.*\.t:body`)...).exits(1, db.schema()+".t in transaction", "column body", "message.key.columns")
		keyed.expect(`c {"body":"five"}`)
	})
}
