package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// clocked is a format that has watermarks. Its read gives a record's reading of the commit clock, as text that sorts.
type clocked struct {
	flags []string
	read  func(t *testing.T, r record) (clock string, isWatermark bool)
	at    func(time.Time) string
}

var clockedFormats = []clocked{
	{
		[]string{"--format", "ticdc", "--with", "enable-tidb-extension", "--with", "debezium-disable-schema"},
		func(t *testing.T, r record) (string, bool) {
			e := r.envelope(t)
			return string(e.Source["commit_ts"]), e.Op == "m"
		},
		func(at time.Time) string { return strconv.FormatInt(at.UnixMilli()<<18, 10) },
	},
	{
		[]string{"--format", "cockroach", "--with", "updated", "--with", "resolved=100ms", "--with", "delivery=at-least-once"},
		func(t *testing.T, r record) (string, bool) {
			var value struct{ Updated, Resolved string }
			must(t, json.Unmarshal(r.Value, &value))
			return value.Updated + value.Resolved, value.Resolved != ""
		},
		func(at time.Time) string { return strconv.FormatInt(at.UnixNano(), 10) },
	},
}

// marks returns the last watermark of each partition, and fails if one goes back or a change follows at or below it.
func (c clocked) marks(f *feed) (last map[string]string, changes int) {
	last = map[string]string{}
	for _, r := range f.allRecords() {
		partition := fmt.Sprint(r.Topic, "/", r.Partition)
		switch clock, isWatermark := c.read(f.t, r); {
		case clock < last[partition] || clock == last[partition] && !isWatermark:
			f.t.Fatalf("%s: %.300s follows the watermark %s", partition, r.Value, last[partition])
		case isWatermark:
			last[partition] = clock
		default:
			changes++
		}
	}
	return last, changes
}

func TestWatermarksHoldAcrossKillsAndAdvanceWhileIdle(t *testing.T) {
	const partitions = 3
	for _, server := range []*testserver.Database{sharedPostgres(t), sharedMariaDB(t)} {
		t.Run(string(server.Kind), func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t, server)
			db.exec("create table accounts (id int primary key, version int not null, filler text)", "create table quiet (id int primary key)")
			var feeds []*feed
			for _, format := range clockedFormats {
				f := kafkaFeed(db, sharedKafka(t).Addr(), format.flags...)
				f.flags = append(f.flags, "--with", fmt.Sprint("topic.creation.default.partitions=", partitions), "--with", "topic={name}.{table}")
				feeds = append(feeds, f.catchUp())
			}
			stop := startWriters(t, db)
			if db.isMariaDB() { // its commit times are the session's, so these step back by years
				db.exec("set timestamp = 1000000000", "insert into accounts values (-1, 0, '')")
			}
			interrupt(t, feeds, 12, func(p *process) {
				time.Sleep(200 * time.Millisecond)
				p.kill()
			})
			written := len(stop())
			for i, f := range feeds {
				f.start().awaitStreaming()
				idle := clockedFormats[i].at(time.Now().Add(1200 * time.Millisecond))
				eventually(t, "a watermark past the last write on every partition", func() bool {
					last, changes := clockedFormats[i].marks(f)
					past := 0
					for partition, clock := range last {
						if clock > idle && (strings.Contains(partition, ".accounts/") || strings.Contains(partition, ".quiet/")) {
							past++
						}
					}
					if past == 2*partitions && changes < written {
						t.Fatalf("%d changes came before the watermark, and %d keys were written", changes, written)
					}
					return past == 2*partitions
				})
			}
		})
	}
}
