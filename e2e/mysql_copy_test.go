package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// myCopyFeed begins with a copy, under an account that can only read and replicate.
func myCopyFeed(db *database, flags ...string) *feed {
	f := fileFeed(db, append([]string{"--start", "snapshot"}, flags...)...)
	_, f.from = myUser(db, "secret", "select, replication slave, replication client")
	return f
}

// myRebuild plays a table's events, and returns the rows that they leave, in order, each as its values in the order of
// their columns' names.
func myRebuild(f *feed, table string) (rows []string) {
	f.t.Helper()
	text := func(image map[string]json.RawMessage) string {
		var values []string
		for _, name := range slices.Sorted(maps.Keys(image)) {
			values = append(values, strings.Trim(string(image[name]), `"`))
		}
		return strings.Join(values, " ")
	}
	keyed := map[string]string{}
	for _, r := range f.records() {
		if r.Topic != f.name+"."+f.db.name+"."+table || r.isTombstone() {
			continue
		}
		switch e := r.envelope(f.t); {
		case e.Op == "t":
			rows, keyed = nil, map[string]string{}
		case string(r.Key) != "null" && e.After != nil:
			keyed[string(r.Key)] = text(e.After)
		case string(r.Key) != "null":
			delete(keyed, string(r.Key))
		default:
			if e.Before != nil {
				i := slices.Index(rows, text(e.Before))
				if i < 0 {
					f.t.Fatalf("%s loses the row %s, which it does not have", table, text(e.Before))
				}
				rows = slices.Delete(rows, i, i+1)
			}
			if e.After != nil {
				rows = append(rows, text(e.After))
			}
		}
	}
	return slices.Sorted(slices.Values(slices.AppendSeq(rows, maps.Values(keyed))))
}

// myExpectRebuilt compares a table with its events. The columns are in the order of their names.
func myExpectRebuilt(f *feed, table, columns string) {
	f.t.Helper()
	var want []string
	for _, row := range f.db.query("select " + columns + " from " + table) {
		want = append(want, strings.Join(row, " "))
	}
	slices.Sort(want)
	if got := myRebuild(f, table); !slices.Equal(got, want) {
		f.t.Fatalf("the events of %s give %d rows, and it has %d:\n got: %.300s\nwant: %.300s", table, len(got), len(want), strings.Join(got, ", "), strings.Join(want, ", "))
	}
}

// myOps counts each table's events, as in "t:r=2 t:t=1".
func myOps(f *feed) string {
	f.t.Helper()
	counts := map[string]int{}
	for _, r := range f.records() {
		if !r.isTombstone() {
			counts[r.Topic[strings.LastIndex(r.Topic, ".")+1:]+":"+r.envelope(f.t).Op]++
		}
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		words = append(words, fmt.Sprint(name, "=", counts[name]))
	}
	return strings.Join(words, " ")
}

func myExpectOps(f *feed, want string) {
	f.t.Helper()
	if got := myOps(f); got != want {
		f.t.Fatalf("got the events %s, want %s", got, want)
	}
}

func TestMySQLCopyGivesEachRowOnce(t *testing.T) {
	t.Parallel()
	myAll(t, func(t *testing.T, db *database) {
		tables := map[string]string{
			"keyed":    "(id int primary key, v int)",
			"keyless":  "(id int, v int)",
			"nullable": "(id int unique, v int)",
			"uniq":     "(id int not null unique, v int)",
			"hidden":   "(id int default 0 invisible primary key, v int)",
			"parts":    "(id int primary key, v int) partition by hash (id) partitions 3",
			"isam":     "(id int primary key, v int) engine myisam",
			"isamless": "(id int, v int) engine myisam",
			"heap":     "(id int primary key, v int) engine memory",
		}
		if db.isMariaDB() {
			tables["aria"] = "(id int primary key, v int) engine aria"
			db.exec("create sequence s")
		}
		want := []string{"keyed:c=1"}
		for name, definition := range tables {
			db.exec("create table "+name+definition, db.insertRange(name+" (id, v)", 1, 2500, "i % 7"))
			want = append(want, name+":r=2500")
		}
		db.exec("create table nothing (id int primary key)", "create view seen as select * from keyed")
		f := myCopyFeed(db).catchUp()
		db.exec("insert into keyed values (0, 0)")
		slices.Sort(want)
		myExpectOps(f.catchUp(), strings.Join(want, " "))
		for name := range tables {
			myExpectRebuilt(f, name, "id, v")
		}
	})
}
