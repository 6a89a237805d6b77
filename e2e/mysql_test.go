package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const myTable = "create table t (id int primary key)"

// myDatabase returns a database on the shared server without GTIDs, in which the statements have run.
func myDatabase(t *testing.T, statements ...string) *database {
	t.Helper()
	db := newDatabase(t, sharedMySQL(t))
	db.exec(statements...)
	return db
}

// myOwn returns a database with the table t, on a server that the test may change.
func myOwn(t *testing.T, flags ...string) *database {
	t.Helper()
	db := newDatabase(t, own(testserver.StartMySQL(flags...))(t))
	db.exec(myTable)
	return db
}

// mariaOwn is myOwn for MariaDB.
func mariaOwn(t *testing.T, flags ...string) *database {
	t.Helper()
	db := newDatabase(t, own(testserver.StartMariaDB(flags...))(t))
	db.exec(myTable)
	return db
}

// myBoth runs a test on the shared MySQL servers, with and without GTIDs.
func myBoth(t *testing.T, test func(*testing.T, *database)) {
	t.Run("file", func(t *testing.T) { test(t, newDatabase(t, sharedMySQL(t))) })
	t.Run("gtid", func(t *testing.T) { test(t, newDatabase(t, sharedMySQLGTID(t))) })
}

// myAll runs a test on those, and on the shared MariaDB.
func myAll(t *testing.T, test func(*testing.T, *database)) {
	myBoth(t, test)
	t.Run("mariadb", func(t *testing.T) { test(t, newDatabase(t, sharedMariaDB(t))) })
}

// onBothFamilies runs a test on the shared MySQL and MariaDB.
func onBothFamilies(t *testing.T, test func(*testing.T, *database)) {
	t.Run("mysql", func(t *testing.T) { test(t, newDatabase(t, sharedMySQL(t))) })
	t.Run("mariadb", func(t *testing.T) { test(t, newDatabase(t, sharedMariaDB(t))) })
}

// myAllOwn runs a test on such servers of its own.
func myAllOwn(t *testing.T, test func(*testing.T, *database)) {
	t.Run("file", func(t *testing.T) { test(t, myOwn(t)) })
	t.Run("gtid", func(t *testing.T) { test(t, myOwn(t, testserver.MySQLWithGTIDs()...)) })
	t.Run("mariadb", func(t *testing.T) { test(t, mariaOwn(t)) })
}

// myLogFile returns the name of the file that the server is writing.
func myLogFile(db *database) string {
	db.t.Helper()
	files := db.query("show binary logs")
	return files[len(files)-1][0]
}

func myEnd(db *database) string {
	files := db.query("show binary logs")
	return files[len(files)-1][0] + ":" + files[len(files)-1][1]
}

// myExpectLogged fails unless the server's current file has an event whose type and text, joined by a space, hold each fragment.
func myExpectLogged(db *database, fragments ...string) {
	db.t.Helper()
	events := db.query("show binlog events in '" + myLogFile(db) + "'")
	for _, fragment := range fragments {
		if !slices.ContainsFunc(events, func(e []string) bool { return strings.Contains(e[2]+" "+e[5], fragment) }) {
			db.t.Fatalf("the server has not logged %q, so the test proves nothing", fragment)
		}
	}
}

// myExpectDistinctSources fails if two events have the same source block and operation.
func myExpectDistinctSources(f *feed) {
	f.t.Helper()
	seen := map[string]bool{}
	for _, r := range f.records() {
		if r.isTombstone() {
			continue
		}
		e := r.envelope(f.t)
		source := fmt.Sprintf("%s %s", e.Op, e.Source)
		if seen[source] {
			f.t.Fatalf("two events have the source %s", source)
		}
		seen[source] = true
	}
}

var myOffer = regexp.MustCompile(`--tables '([^']*)'`)

// myTakeOffer gives the feed the --tables that a failed run has offered as the fix.
func myTakeOffer(f *feed, failed *process) *feed {
	f.t.Helper()
	offer := myOffer.FindStringSubmatch(failed.stderr.String())
	if offer == nil {
		f.t.Fatalf("no --tables is offered:\n%s", &failed.stderr)
	}
	return mySelect(f, offer[1])
}

func mySelect(f *feed, tables string) *feed {
	f.flags = slices.DeleteFunc(f.flags, func(flag string) bool { return strings.HasPrefix(flag, "--tables=") })
	f.flags = append(f.flags, "--tables="+tables)
	return f
}

// myExpectImages compares each event's images, written as "id=1 v=2 > id=1 v=3" with the columns in name order.
func myExpectImages(f *feed, want ...string) {
	f.t.Helper()
	var got []string
	for _, r := range f.records() {
		if r.isTombstone() {
			continue
		}
		var words []string
		e := r.envelope(f.t)
		for _, name := range slices.Sorted(maps.Keys(e.Before)) {
			words = append(words, fmt.Sprintf("%s=%s", name, e.Before[name]))
		}
		words = append(words, ">")
		for _, name := range slices.Sorted(maps.Keys(e.After)) {
			words = append(words, fmt.Sprintf("%s=%s", name, e.After[name]))
		}
		got = append(got, strings.Join(words, " "))
	}
	expectLines(f.t, got, want)
}

func myKillAtFirstRows(f *feed, p *process) {
	f.t.Helper()
	eventually(f.t, "the first rows", func() bool {
		info, err := os.Stat(f.file)
		return err == nil && info.Size() > 0
	})
	p.kill()
}

// myUser makes an account, and returns the database's URL for it.
func myUser(db *database, password, privileges string) (name, url string) {
	db.t.Helper()
	name = uniqueName("user")
	db.exec(fmt.Sprintf("create user %s identified by '%s'", name, password), "grant "+privileges+" on *.* to "+name)
	return name, fmt.Sprintf("mysql://%s:%s@%s/%s", name, password, db.server.Addr(), db.name)
}

// myRewriteLog closes the current log file and edits it, for what a server cannot be made to write.
func myRewriteLog(db *database, edit func(file []byte)) {
	db.t.Helper()
	path := filepath.Join(db.value("select @@datadir"), myLogFile(db))
	db.exec("flush binary logs")
	file, err := os.ReadFile(path)
	must(db.t, err)
	edit(file)
	must(db.t, os.WriteFile(path, file, 0o600))
}
