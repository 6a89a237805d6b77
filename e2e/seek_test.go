package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// watch starts a run without a name, which prints the changes to rows.
func watch(t *testing.T, from string, flags ...string) *process {
	t.Helper()
	return tailrace(t, nil, slices.Concat([]string{"run", "--from", from, "--with", "include.schema.changes=false"}, flags)...)
}

// printedImages gives each printed event's new row, or else its old one.
func (p *process) printedImages() string {
	p.t.Helper()
	var images []string
	for line := range strings.Lines(p.stdout.String()) {
		var e struct{ Before, After json.RawMessage }
		if must(p.t, json.Unmarshal([]byte(line), &e)); string(e.After) == "null" {
			e.After = e.Before
		}
		images = append(images, string(e.After))
	}
	return strings.Join(images, " ")
}

func (p *process) prints(want string) *process {
	p.t.Helper()
	if got := p.printedImages(); got != want {
		p.t.Fatalf("%v printed %.600s, want %.600s\n%s", p.command.Args[1:], got, want, &p.stderr)
	}
	return p
}

func ids(first, last int) string { return strings.Join(numbered(`{"id":%d}`, first, last), " ") }

// nextSecond waits for a time that is past all commits so far, also to a server that logs only seconds.
func nextSecond() string {
	next := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(next) + 20*time.Millisecond)
	return next.UTC().Format(time.RFC3339)
}

var offeredStart = regexp.MustCompile(`--start ([^\s,]+)`)

// offers returns the starts that a refusal names as the earliest.
func (p *process) offers() (starts []string) {
	_, offer, _ := strings.Cut(p.stderr.String(), "the earliest start is")
	for _, m := range offeredStart.FindAllStringSubmatch(offer, -1) {
		starts = append(starts, m[1])
	}
	return starts
}

func TestMySQLStartsAndStopsAtAnyPoint(t *testing.T) {
	t.Parallel()
	myAllOwn(t, func(t *testing.T, db *database) {
		t.Parallel()
		var times, places []string
		for id := 1; id < 9; id += 2 {
			times, places = append(times, nextSecond()), append(places, myEnd(db))
			db.exec(myInsert(id), "flush binary logs", "flush binary logs", myInsert(id+1))
		}
		for _, points := range [][]string{times, places} {
			watch(t, db.url(), "--start", points[1], "--until", points[3]).exits(0).prints(ids(3, 6))
			watch(t, db.url(), "--start", points[3], "--until", "caught-up").exits(0).prints(ids(7, 8))
			watch(t, db.url(), "--start", "earliest", "--until", points[1]).exits(0).prints(ids(1, 2))
			watch(t, db.url(), "--start", points[2], "--until", points[1]).exits(2, "the other way round")
		}
		var fourth struct {
			Source struct {
				GTID, File string
				Pos        int
			}
		}
		must(t, json.Unmarshal([]byte(strings.Split(watch(t, db.url(), "--start", places[1], "--until", places[2]).exits(0).stdout.String(), "\n")[1]), &fourth))
		if id := fourth.Source.GTID; id != "" {
			watch(t, db.url(), "--start", id, "--until", id).exits(0).prints(ids(4, 4))
			watch(t, db.url(), "--start", id+"99").exits(2, "no transaction")
		}
		watch(t, db.url(), "--start", fmt.Sprint(fourth.Source.File, ":", fourth.Source.Pos)).exits(2, "inside the transaction from "+fourth.Source.File)
		watch(t, db.url(), "--start", fourth.Source.File+":99999").exits(2, "past the end")
		watch(t, db.url(), "--start", "other.000001:4").exits(2, "there is no log")
		watch(t, db.url(), "--start", "0/15456D0").exits(2, "no place in this log")

		// A feed with a name stops between transactions, and goes on from there.
		f := fileFeed(db, "--start", times[0])
		f.start("--until", times[2]).exits(0)
		f.expect(inserted(1, 4)...)
		f.catchUp().expect(inserted(1, 8)...)

		db.exec("purge binary logs to '" + fourth.Source.File + "'")
		for _, start := range []string{times[0], places[0]} {
			offers := watch(t, db.url(), "--start", start).exits(2, "too early", "oldest log is "+fourth.Source.File).offers()
			watch(t, db.url(), "--start", offers[0], "--until", "caught-up").exits(0).prints(ids(4, 8))
			watch(t, db.url(), "--start", offers[1], "--until", "caught-up").exits(0).prints(ids(5, 8))
		}
	})
}

func TestAWindowInTheFutureIsWaitedFor(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(t *testing.T, db *database) {
		t.Parallel()
		db.exec(myTable)
		start := time.Now().Add(10 * time.Second).Truncate(time.Second)
		f := fileFeed(db, "--start", start.Format(time.RFC3339)).catchUp()
		db.exec(myInsert(1))
		if time.Now().After(start) {
			t.Skip("the machine is too busy")
		}
		f.catchUp()
		time.Sleep(time.Until(start) + 50*time.Millisecond)
		db.exec(myInsert(2))
		f.start("--until", time.Now().Add(time.Second).Format(time.RFC3339Nano)).exits(0)
		f.expect(inserted(2, 2)...)
	})
}

func TestMySQLPastRowsNeverGetTodaysSchema(t *testing.T) {
	t.Parallel()
	for name, db := range map[string]func(*testing.T, ...string) *database{"mysql": myOwn, "mariadb": mariaOwn} {
		t.Run(name, func(t *testing.T) {
			db := db(t)
			db.exec("create table pets (id int primary key, kind enum('cat', 'dog'))", "flush binary logs")
			start, file := myEnd(db), myLogFile(db)
			db.exec("insert into pets values (1, 'cat')", "delete from pets")
			between := myEnd(db)
			db.exec(myInsert(1), "alter table pets change kind sort enum('dog', 'cat')", "insert into pets values (2, 'cat')")
			const old, rest = `{"id":1,"kind":"cat"} {"id":1,"kind":"cat"} `, `{"id":1} {"id":2,"sort":"cat"}`
			since := func(start string, flags ...string) *process {
				return watch(t, db.url(), append(flags, "--start", start, "--until", "caught-up")...)
			}
			since(start).exits(0).prints(old + rest) // an older log has the CREATE TABLE

			eventually(t, "the purge", func() bool {
				db.exec("purge binary logs to '" + file + "'")
				return db.value("show binary logs") == file
			})
			if offers := since(start).exits(2, "too early", db.name+".pets", "schema=FILE").prints("").offers(); offers[0] != between {
				t.Errorf("the bound is %s, want %s", offers[0], between)
			}
			since(between).exits(0).prints(rest)
			since("earliest").exits(0).prints(rest)
			since(start, "--tables", db.name+".t").exits(0).prints(`{"id":1}`)
			f := fileFeed(db).catchUp()
			for _, verb := range []string{"status", "check"} {
				if said := f.do(verb).exits(0).stdout.String(); !strings.Contains(said, between) || !strings.Contains(said, ".pets") {
					t.Errorf("%s does not give the bound %s:\n%s", verb, between, said)
				}
			}
			fileFeed(db).do("check", "--start", start).exits(2, "1 problem")
		})
	}
}

func TestPostgresBeginsAsFarBackAsASlotGoes(t *testing.T) {
	db := pgDatabase(t, pgTable)
	watch(t, db.url(), "--start", "-1h").exits(2, "too early", "no history", "--start now")
	keeper := fileFeed(db).catchUp()
	before := db.value("select pg_current_wal_lsn() - 1000000")
	var times, places []string
	for id := 1; id <= 4; id++ {
		times, places = append(times, time.Now().Format(time.RFC3339Nano)), append(places, db.value("select pg_current_wal_insert_lsn()"))
		db.exec(myInsert(id))
		time.Sleep(20 * time.Millisecond)
	}
	from := func(flags ...string) *process {
		return watch(t, db.url(), append(flags, "--with", "start.slot="+keeper.name)...)
	}
	for _, points := range [][]string{times, places} {
		from("--start", points[1], "--until", points[3]).exits(0).prints(ids(2, 3))
	}
	from("--start", "earliest", "--until", "caught-up").exits(0).prints(ids(1, 4))
	from("--start", before).exits(2, "too early", "slot "+keeper.name)
	from("--start", "-1h").exits(2, "too early", "slot "+keeper.name)
	db.exec("create publication young for table t")
	from("--start", "earliest", "--with", "publication.name=young").exits(1, "young").prints("")

	second := fileFeed(db, "--start", places[2], "--with", "start.slot="+keeper.name)
	second.attempt().exits(2, "publication.name")
	second.catchUp("--with", "publication.name="+keeper.name).expect(inserted(3, 4)...)

	// The slot is as it was, and outlives its feed's state.
	keeper.state, keeper.file = t.TempDir(), keeper.file+"2"
	keeper.to = "file:" + keeper.file
	keeper.attempt().exits(2, "no checkpoint for it")
	keeper.catchUp("--start", "earliest").expect(inserted(1, 4)...)
}

func TestSeveralDatabasesShareOneWatermark(t *testing.T) {
	t.Parallel()
	for _, server := range []*testserver.Database{sharedMySQLGTID(t), sharedMariaDB(t)} {
		busy, quiet, format := newDatabase(t, server), newDatabase(t, server), clockedFormats[1]
		busy.exec(myTable)
		quiet.exec(myTable)
		f := fileFeed(busy, append(slices.Clone(format.flags), "--with", "topic={name}.{database}.{table}", "--tables", busy.name+".*,"+quiet.name+".*")...)
		f.from = server.URL("")
		f.catchUp()
		quiet.exec(myInsert(1))
		f.catchUp()
		stepBack := "set original_commit_timestamp = 1000000000000000"
		if busy.isMariaDB() {
			stepBack = "set timestamp = 1000000000"
		}
		busy.exec(stepBack, myInsert(2))
		last, changes := format.marks(f.catchUp())
		if one, other := last[f.name+"."+busy.name+".t/0"], last[f.name+"."+quiet.name+".t/0"]; changes != 2 || one == "" || one != other {
			t.Errorf("%d changes, and the watermarks %v", changes, last)
		}
	}
}
