package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

const (
	kills = 20
	// Each writer has its own range of keys, so that the test knows the order of each key's changes.
	writers, keysPerWriter = 3, 10_000_000
	bulkRows               = 2500
)

// history is what should be delivered for each key, in order: an operation and the row's version.
type history map[int][]string

// accountWriter makes random transactions and records the events that they must give.
type accountWriter struct {
	db       *database
	random   *rand.Rand
	next     int
	live     []int
	versions map[int]int
	want     history
}

func (w *accountWriter) note(id int, op string) {
	w.want[id] = append(w.want[id], op+strconv.Itoa(w.versions[id]))
	if op == "d" {
		w.want[id] = append(w.want[id], "tombstone")
	}
}

func (w *accountWriter) statement() string {
	kind := w.random.IntN(400)
	if kind < 150 || len(w.live) == 0 {
		first, rows := w.next, 1
		if kind == 0 { // many batches' worth, so that checkpoints fall inside it
			rows = bulkRows
		}
		for ; w.next < first+rows; w.next++ {
			w.live = append(w.live, w.next)
			w.note(w.next, "c")
		}
		return w.db.insertRange("accounts", first, w.next-1, "0", "repeat('x', 100)")
	}
	i := w.random.IntN(len(w.live))
	switch id := w.live[i]; {
	case kind < 300:
		w.versions[id]++
		w.note(id, "u")
		return fmt.Sprintf("update accounts set version = version + 1 where id = %d", id)
	case kind < 350:
		w.note(id, "d")
		w.live[i], w.versions[w.next], w.next = w.next, w.versions[id], w.next+1
		w.note(w.live[i], "c")
		return fmt.Sprintf("update accounts set id = %d where id = %d", w.live[i], id)
	default:
		w.note(id, "d")
		w.live[i], w.live = w.live[len(w.live)-1], w.live[:len(w.live)-1]
		return fmt.Sprintf("delete from accounts where id = %d", id)
	}
}

// startWriters writes to the table accounts until the returned function is called.
func startWriters(t *testing.T, db *database) (stop func() history) {
	return startWritersEvery(t, db, 10*time.Millisecond)
}

func startWritersEvery(t *testing.T, db *database, pause time.Duration) (stop func() history) {
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	var all []*accountWriter
	for n := range writers {
		w := &accountWriter{db: db, random: rand.New(rand.NewPCG(1, uint64(n))), next: n * keysPerWriter, versions: map[int]int{}, want: history{}}
		conn := db.connect()
		all = append(all, w)
		group.Go(func() {
			for ctx.Err() == nil {
				statements := []string{"begin"}
				for range 1 + w.random.IntN(5) {
					statements = append(statements, w.statement())
				}
				undone := db.insertRange("accounts", w.next, w.next, "-1", "''")
				if err := conn.Exec(append(statements, "commit", "begin", undone, "rollback")...); err != nil {
					t.Error(err)
					return
				}
				time.Sleep(pause)
			}
		})
	}
	t.Cleanup(group.Wait)
	return func() history {
		cancel()
		group.Wait()
		want := history{}
		for _, w := range all {
			maps.Copy(want, w.want)
		}
		return want
	}
}

func (f *feed) expectHistory(want history) {
	f.t.Helper()
	got, records := history{}, f.records()
	for _, r := range records {
		id, err := strconv.Atoi(strings.Trim(string(r.Key), `{"id:}`))
		must(f.t, err)
		event := "tombstone"
		if !r.isTombstone() {
			e := r.envelope(f.t)
			if e.After == nil {
				e.After = e.Before
			}
			event = e.Op + string(e.After["version"])
		}
		got[id] = append(got[id], event)
	}
	for id := range want {
		if !slices.Equal(got[id], want[id]) {
			f.t.Fatalf("%s: key %d got %v, want %v", f.to, id, got[id], want[id])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		f.t.Fatalf("%s: %d keys have events, want %d", f.to, len(got), len(want))
	}
	f.t.Logf("%s: %d records for %d keys", f.to, len(records), len(want))
}

func accountFeeds(t *testing.T, db *database) []*feed {
	db.exec("create table accounts (id int primary key, version int not null, filler text)")
	if db.isPostgres() {
		db.exec("alter table accounts replica identity full")
	}
	return []*feed{fileFeed(db).catchUp(), kafkaFeed(db, sharedKafka(t).Addr(), "--with", "topic.creation.default.partitions=3").catchUp()}
}

// interrupt starts and ends each feed so many times, at random moments, beside each other.
func interrupt(t *testing.T, feeds []*feed, times int, end func(*process)) {
	random := rand.New(rand.NewPCG(2, 0))
	for range times {
		var running []*process
		for _, f := range feeds {
			running = append(running, f.start())
		}
		// Some fall during start-up and recovery, and the rest while events flow.
		if random.IntN(4) > 0 {
			for _, p := range running {
				p.awaitStreaming()
			}
		}
		for _, i := range random.Perm(len(running)) {
			time.Sleep(time.Duration(random.IntN(200_000)) * time.Microsecond)
			if !running[i].running() {
				t.Fatalf("the feed ended by itself:\n%s", &running[i].stderr)
			}
			end(running[i])
		}
	}
}

func TestKillsLoseAndRepeatNothing(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		feeds := accountFeeds(t, db)
		stop := startWriters(t, db)
		interrupt(t, feeds, kills, (*process).kill)
		want := stop()
		for _, f := range feeds {
			f.catchUp().expectHistory(want)
		}
	})
}

func TestSignalsStopCleanly(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		feeds := accountFeeds(t, db)
		stop, signals := startWriters(t, db), []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGTERM}
		interrupt(t, feeds, 4, func(p *process) {
			p.awaitStreaming().signal(signals[0])
			signals = append(signals[1:], signals[0])
			p.exits(0)
		})
		want := stop()
		for _, f := range feeds {
			f.catchUp().expectHistory(want)
		}
	})
}

// One transaction of 300 MB passes through a process that is killed again and again, and never holds a third of it.
func TestAHugeTransactionStreamsAndSurvivesRestarts(t *testing.T) {
	const rows, rowBytes, memoryLimit = 150_000, 2000, 100 << 20
	for _, server := range []*testserver.Database{sharedPostgres(t), sharedMySQLGTID(t)} {
		db := newDatabase(t, server)
		db.exec("create table t (id int primary key, filler text)")
		f := fileFeed(db).catchUp()
		db.exec(db.insertRange("t", 1, rows, fmt.Sprintf("repeat('x', %d)", rowBytes)))
		checkpoint := func() string {
			saved, _ := os.ReadFile(filepath.Join(f.state, f.name, "checkpoint"))
			return regexp.MustCompile(`"rows":{[^}]*}`).FindString(string(saved))
		}
		// Pausing the process lets the time between two commits pass while it is still inside the transaction.
		for restarts := 0; restarts < 2; restarts++ {
			before, p := checkpoint(), f.start().awaitStreaming()
			eventually(t, "a checkpoint further into the transaction", func() bool {
				p.signal(syscall.SIGCONT)
				time.Sleep(3 * time.Millisecond)
				p.signal(syscall.SIGSTOP)
				return checkpoint() != before
			})
			if p.kill(); checkpoint() == "" {
				t.Fatal("no checkpoint fell inside the transaction")
			}
		}
		p := f.start()
		eventually(t, "the transaction's end", func() bool { return checkpoint() == "" })
		if peak := peakMemory(t, p); peak > memoryLimit {
			t.Errorf("the feed took %d MB", peak>>20)
		}
		p.kill()
		f.expect(inserted(1, rows)...)
	}
}

// peakMemory asks while the process runs, since the peak that the kernel reports at exit includes the parent's.
func peakMemory(t *testing.T, p *process) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	must(t, err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	return kilobytes << 10
}
