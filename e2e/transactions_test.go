package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// The feed is stopped, killed and stopped again inside one transaction of many batches.
func TestTransactionMetadataSurvivesKills(t *testing.T) {
	const rows = 60_000
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec("create table t (id int primary key)", "create table u (id int primary key)")
		f := fileFeed(db, with("provide.transaction.metadata")...).catchUp()
		db.exec("begin", db.insertRange("u", 1, 10), "update u set id = -id", db.insertRange("t", 1, rows), "delete from u", "commit", "insert into t values (0)")
		size := func() int64 {
			info, err := os.Stat(f.file)
			must(t, err)
			return info.Size()
		}
		for _, share := range []int64{3, 9, 15} {
			running := f.start().awaitStreaming()
			for size() < share<<20 && running.running() {
				time.Sleep(time.Millisecond)
			}
			// A stop saves a checkpoint inside the transaction, and a kill mostly goes back to one.
			if share == 9 {
				running.kill()
			} else {
				running.signal(os.Interrupt)
				running.exits(0)
			}
		}

		var bounds []string
		var id string
		total, orders := 0, map[string]int{}
		for _, r := range f.catchUp().records() {
			var v struct {
				Status, ID  string
				Count       int             `json:"event_count"`
				Collections json.RawMessage `json:"data_collections"`
				Transaction struct {
					ID    string
					Total int `json:"total_order"`
					Table int `json:"data_collection_order"`
				}
			}
			must(t, json.Unmarshal(r.Value, &v))
			switch {
			case v.Status == "BEGIN":
				bounds, id, total, orders = append(bounds, "BEGIN"), v.ID, 0, map[string]int{}
			case v.Status == "END" && v.ID == id:
				counts := strings.Split(strings.ReplaceAll(strings.Trim(string(v.Collections), "[{}]"), `"`, ""), "},{")
				slices.Sort(counts)
				bounds = append(bounds, fmt.Sprint("END ", v.Count, total, counts))
			case !r.isTombstone():
				total++
				if orders[r.Topic]++; v.Transaction.ID != id || v.Transaction.Total != total || v.Transaction.Table != orders[r.Topic] {
					t.Fatalf("event %d of transaction %s is %s", total, id, r.Value)
				}
			}
		}
		want := strings.ReplaceAll("BEGIN, END 60040 60040 [data_collection:S.t,event_count:60000 data_collection:S.u,event_count:40], "+
			"BEGIN, END 1 1 [data_collection:S.t,event_count:1]", "S.", db.schema()+".")
		if got := strings.Join(bounds, ", "); got != want {
			t.Errorf(" got: %s\nwant: %s", got, want)
		}
	})
}

func TestAllBeforeARowThatCannotBeEncodedIsDelivered(t *testing.T) {
	db := newDatabase(t, sharedPostgres(t))
	db.exec("create table t (id int primary key, amount numeric(5,2))")
	flags := append(with("schemas.enable=false"), "--format", "debezium")
	file, kafka := fileFeed(db, flags...).catchUp(), kafkaFeed(db, sharedKafka(t).Addr(), flags...).catchUp()
	throwaway := tailrace(t, nil, append([]string{"run", "--from", db.url(), "--start", "now"}, flags...)...).awaitStreaming()
	db.exec("insert into t values (1, 1)", "insert into t values (2, 2), (3, 'NaN'), (4, 4)")
	if lines := throwaway.exits(1, "column amount").stdout.String(); strings.Count(lines, `"op":"c"`) != 2 || !strings.HasSuffix(lines, "}\n") {
		t.Errorf("a feed without a name wrote %s", lines)
	}
	for _, f := range []*feed{file, kafka} {
		for range 2 {
			f.attempt().exits(1, "public.t in transaction 0/", "column amount", "decimal.handling.mode=string")
			f.expect(inserted(1, 2)...)
		}
		f.catchUp(with("decimal.handling.mode=string")...).expect(inserted(1, 4)...)
	}
}

func TestMySQLTransactionWithoutAGTIDIsNamedByItsBeginAsInDebezium(t *testing.T) {
	db := myDatabase(t, myTable)
	f := fileFeed(db, append(with("provide.transaction.metadata", "schemas.enable=false"), "--format", "debezium")...).catchUp()
	from := db.query("show binary log status")[0]
	db.exec(myInsert(1))
	var begins []string
	for _, e := range db.query("show binlog events in '" + from[0] + "' from " + from[1]) {
		if e[5] == "BEGIN" {
			begins = append(begins, "file="+e[0]+",pos="+e[1])
		}
	}
	if id := f.catchUp().records()[0].envelope(t).ID; !slices.Contains(begins, id) {
		t.Errorf("the transaction is %s, want one of %s", id, begins)
	}
}
