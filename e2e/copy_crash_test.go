package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	copiedRows, copiedKeylessRows = 8000, 200
	copyWriters                   = 2
)

// copiedTables each have a number, id, that no two rows share, and a version that rises with every write.
var copiedTables = []struct {
	name, key string
	rows      int
}{
	{"by_id", ", primary key (id)", copiedRows},
	{"by_label", ", primary key (label, id)", copiedRows},
	{"keyless", "", copiedKeylessRows},
}

// labelOf sorts in another order than the ids, and than its bytes.
func labelOf(id string) string {
	return fmt.Sprintf("concat(substring('aBéZ', 1 + %[1]s %% 4, 1), %[1]s %% 13)", id)
}

// churn writes to the rows whose id leaves one remainder, so that no two writers meet.
func churn(ctx context.Context, t *testing.T, db *database, writer int) {
	conn, random, present := db.connect(), rand.New(rand.NewPCG(3, uint64(writer))), map[string]map[int]bool{}
	for _, table := range copiedTables {
		present[table.name] = map[int]bool{}
		for id := 1; id <= table.rows; id++ {
			present[table.name][id] = true
		}
	}
	for version := 1; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		statements := []string{"begin"}
		for range 1 + random.IntN(6) {
			table := copiedTables[random.IntN(2)]
			if writer == 0 && random.IntN(20) == 0 { // two would lock each other's rows, for want of an index
				table = copiedTables[2]
			}
			pick := func() int { return copyWriters*(1+random.IntN(table.rows*3/4)) + writer }
			rows, id, other, kind := present[table.name], pick(), pick(), random.IntN(4)
			where := fmt.Sprintf(" where id = %d and label = %s", id, labelOf(strconv.Itoa(id)))
			var statement string
			switch version++; {
			case !rows[id]:
				rows[id], statement = true, fmt.Sprintf("insert into %s values (%d, %s, %d)", table.name, id, labelOf(strconv.Itoa(id)), version)
			case kind == 0:
				rows[id], statement = false, "delete from "+table.name+where
			case kind == 1 && !rows[other]:
				rows[id], rows[other] = false, true
				statement = fmt.Sprintf("update %s set id = %d, label = %s, version = %d", table.name, other, labelOf(strconv.Itoa(other)), version) + where
			default:
				statement = fmt.Sprintf("update %s set version = %d", table.name, version) + where
			}
			statements = append(statements, statement)
		}
		if err := conn.Exec(append(statements, "commit")...); err != nil {
			t.Error(err)
			return
		}
	}
}

// rebuilt is a table as its events give it.
type rebuilt struct {
	versions map[string]string
	// newest has the highest version that each id has ever had, and copied the ids that a copy has given.
	newest map[string]int
	copied map[string]bool
}

func (r *rebuilt) apply(e envelope, keyless bool) error {
	id, old := string(e.After["id"]), string(e.Before["id"])
	version, _ := strconv.Atoi(string(e.After["version"]))
	switch {
	case e.Op == "t" && keyless:
		clear(r.versions)
		clear(r.copied)
		return nil
	case e.Op == "t":
		return fmt.Errorf("a table with a key is truncated")
	case e.Op == "r" && r.copied[id]:
		return fmt.Errorf("row %s is copied twice", id)
	case id != "" && version < r.newest[id]:
		return fmt.Errorf("row %s steps back from version %d to %d", id, r.newest[id], version)
	case keyless && (r.versions[old] != string(e.Before["version"]) || id != old && r.versions[id] != ""):
		return fmt.Errorf("%s from %s to %s does not fit the rows before it", e.Op, e.Before, e.After)
	}
	if delete(r.versions, old); id != "" {
		r.versions[id], r.newest[id], r.copied[id] = strconv.Itoa(version), version, r.copied[id] || e.Op == "r"
	}
	return nil
}

func (f *feed) expectCopiedTables() {
	f.t.Helper()
	records := f.records()
	for _, table := range copiedTables {
		got, want := rebuilt{map[string]string{}, map[string]int{}, map[string]bool{}}, map[string]string{}
		for _, r := range records {
			if strings.HasSuffix(r.Topic, "."+table.name) && !r.isTombstone() {
				if err := got.apply(r.envelope(f.t), table.key == ""); err != nil {
					f.t.Fatalf("%s: %s: %v", f.to, table.name, err)
				}
			}
		}
		for _, row := range f.db.query("select id, version from " + table.name) {
			want[row[0]] = row[1]
		}
		if !maps.Equal(got.versions, want) {
			f.t.Fatalf("%s: the events give %s %d rows, which are not its %d", f.to, table.name, len(got.versions), len(want))
		}
	}
}

func TestKillsDuringACopyLoseAndRepeatNothing(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		t.Parallel()
		for _, table := range copiedTables {
			db.exec(fmt.Sprintf("create table %s (id int not null, label varchar(8) not null, version int not null%s)", table.name, table.key),
				db.insertRange(table.name, 1, table.rows, labelOf("i"), "0"))
		}
		if db.isPostgres() {
			db.exec("alter table keyless replica identity full")
		}
		flags := []string{"--start", "snapshot", "--with", "snapshot.rows.per.second=2000", "--with", "snapshot.max.threads=3"}
		feeds := []*feed{fileFeed(db, flags...), kafkaFeed(db, sharedKafka(t).Addr(), flags...)}

		ctx, stop := context.WithCancel(t.Context())
		var writing sync.WaitGroup
		t.Cleanup(writing.Wait)
		for writer := range copyWriters {
			writing.Go(func() { churn(ctx, t, db, writer) })
		}
		partial := false
		wasPartial := func() bool {
			saved, _ := os.ReadFile(filepath.Join(feeds[0].state, feeds[0].name, "checkpoint"))
			partial = partial || regexp.MustCompile(`"copying":.*"rows":[1-9]`).Match(saved)
			return partial
		}
		interrupt(t, feeds, 12, func(p *process) {
			p.kill()
			wasPartial()
		})
		if !partial { // on a busy machine every kill may come before the first checkpoint
			p := feeds[0].start()
			eventually(t, "a table to be partly copied", wasPartial)
			p.kill()
		}
		for _, f := range feeds {
			f.catchUp("--with", "snapshot.rows.per.second=20000")
		}
		stop()
		writing.Wait()
		for _, f := range feeds {
			f.catchUp().expectCopiedTables()
		}
	})
}
