package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// feed is a named feed's flags. Change its fields between runs as a user would.
type feed struct {
	t                     *testing.T
	db                    *database
	name, from, to, state string
	flags, env            []string
	// Its events are read from one of these.
	file, broker string
}

// fileFeed writes lines=records to a file.
func fileFeed(db *database, flags ...string) *feed {
	dir := db.t.TempDir()
	f := &feed{t: db.t, db: db, name: uniqueName("feed"), from: db.url(), state: filepath.Join(dir, "state"), file: filepath.Join(dir, "events.jsonl")}
	f.to, f.flags = "file:"+f.file, append([]string{"--with", "lines=records"}, flags...)
	return f
}

// copyingFeed is a fileFeed that begins with a copy.
func copyingFeed(db *database, flags ...string) *feed {
	return fileFeed(db, append([]string{"--start", "snapshot"}, flags...)...)
}

// kafkaFeed writes to the broker at a plaintext address.
func kafkaFeed(db *database, broker string, flags ...string) *feed {
	f := fileFeed(db)
	f.to, f.flags, f.file, f.broker = "kafka://"+broker, flags, "", broker
	return f
}

// interposeProxy puts a proxy between a feed and its server.
func (f *feed) interposeProxy() *testserver.Proxy {
	f.t.Helper()
	proxy := own(testserver.StartProxy(f.db.server.Addr()))(f.t)
	f.from = f.db.urlVia(proxy.Addr())
	return proxy
}

func (f *feed) arguments(verb string, more ...string) []string {
	return slices.Concat([]string{verb, "--from", f.from, "--to", f.to, "--name", f.name, "--state", f.state, "--start", "now"}, f.flags, more)
}

// do runs a verb on the feed.
func (f *feed) do(verb string, more ...string) *process {
	f.t.Helper()
	return tailrace(f.t, f.env, f.arguments(verb, more...)...)
}

// start runs the feed until it is stopped.
func (f *feed) start(more ...string) *process {
	f.t.Helper()
	return f.do("run", more...)
}

// attempt runs the feed until it has caught up or failed.
func (f *feed) attempt(more ...string) *process {
	f.t.Helper()
	return f.start(append(more, "--until", "caught-up")...)
}

func (f *feed) catchUp(more ...string) *feed {
	f.t.Helper()
	f.attempt(more...).exits(0)
	return f
}

func (f *feed) drop() *process {
	f.t.Helper()
	return f.do("drop")
}

// topic is that of the table t.
func (f *feed) topic() string { return f.name + "." + f.db.schema() + ".t" }

// record is a message. A null key or value is the text null.
type record struct {
	Topic      string
	Key, Value json.RawMessage
	Headers    map[string]string
	Partition  int32
}

// envelope is a message's value, or its payload. Each column is kept as the JSON text that was written.
type envelope struct {
	Op, ID        string
	Before, After map[string]json.RawMessage
	Source        map[string]json.RawMessage
}

func (r record) isTombstone() bool { return string(r.Value) == "null" }

func (r record) envelope(t *testing.T) envelope {
	t.Helper()
	var value struct {
		envelope
		Payload *envelope
	}
	must(t, json.Unmarshal(r.Value, &value))
	if value.Payload != nil {
		return *value.Payload
	}
	return value.envelope
}

// records is allRecords without the schema changes.
func (f *feed) records() []record {
	f.t.Helper()
	return slices.DeleteFunc(f.allRecords(), func(r record) bool { return r.Topic == f.name })
}

// allRecords returns what a reader sees now: a file's whole lines, or Kafka's committed records, partition by partition.
func (f *feed) allRecords() []record {
	f.t.Helper()
	if f.file == "" {
		return readTopics(f.t, f.broker, f.name+".")
	}
	data, err := os.ReadFile(f.file)
	must(f.t, err)
	var records []record
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var r record
		must(f.t, json.Unmarshal(line, &r))
		records = append(records, r)
	}
	return records
}

// summary gives each record as its operation, or "tombstone", and its key: c {"id":1}.
func (f *feed) summary() []string {
	f.t.Helper()
	var lines []string
	for _, r := range f.records() {
		op := "tombstone"
		if !r.isTombstone() {
			op = r.envelope(f.t).Op
		}
		lines = append(lines, op+" "+string(r.Key))
	}
	return lines
}

func (f *feed) expect(want ...string) {
	f.t.Helper()
	expectLines(f.t, f.summary(), want)
}

// awaitRecords waits until a running feed has delivered at least so many.
func (f *feed) awaitRecords(count int) {
	f.t.Helper()
	eventually(f.t, fmt.Sprint(count, " records"), func() bool { return len(f.records()) >= count })
}

// inserted is the summary of inserts whose ids go from first to last, and copied that of copied rows.
func inserted(first, last int) []string { return numbered(`c {"id":%d}`, first, last) }
func copied(first, last int) []string   { return numbered(`r {"id":%d}`, first, last) }

func numbered(format string, first, last int) (lines []string) {
	for id := first; id <= last; id++ {
		lines = append(lines, fmt.Sprintf(format, id))
	}
	return lines
}

// insertRange is one statement that inserts the ids from first to last, and the other values given, into a table.
func (db *database) insertRange(table string, first, last int, others ...string) string {
	values := strings.Join(append([]string{"i"}, others...), ", ")
	if db.isPostgres() {
		return fmt.Sprintf("insert into %s select %s from generate_series(%d, %d) i", table, values, first, last)
	}
	if db.isMariaDB() {
		return fmt.Sprintf("insert into %s select %s from (select cast(seq as signed) i from seq_%d_to_%d) s", table, values, first, last)
	}
	return fmt.Sprintf("insert into %s with recursive s(i) as (select %d union all select i + 1 from s where i < %d) "+
		"select /*+ set_var(cte_max_recursion_depth = 1G) */ %s from s", table, first, last, values)
}

// readTopics reads the topics that have a prefix, and the one named as it is without its last dot, as a read-committed consumer does.
func readTopics(t *testing.T, broker, prefix string) (records []record) {
	t.Helper()
	for _, r := range readKafka(t, broker, prefix) {
		records = append(records, recordOf(r))
	}
	return records
}

func readKafka(t *testing.T, broker, prefix string) []*kgo.Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	records, err := testserver.ReadCommitted(ctx, broker, prefix)
	must(t, err)
	return records
}

func recordOf(r *kgo.Record) record {
	orNull := func(data []byte) []byte {
		if data == nil {
			return []byte("null")
		}
		return data
	}
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	return record{r.Topic, orNull(r.Key), orNull(r.Value), headers, r.Partition}
}
