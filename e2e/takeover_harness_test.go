package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

var connectBroker atomic.Pointer[testserver.Kafka]

var connectOnce = shared(func() (*testserver.Connect, error) { return testserver.StartConnect(connectBroker.Load()) })

func sharedConnect(t *testing.T) *testserver.Connect {
	connectBroker.Store(sharedKafka(t))
	return connectOnce(t)
}

// turns is a connector on the shared worker, and the file that hands its configuration to Tailrace.
type turns struct {
	t          *testing.T
	db         *database
	worker     *testserver.Connect
	name, file string
	config     testserver.Properties
	// stopping says that a task may still show an earlier failure.
	stopping bool
}

// newTurns describes a connector for the database. It does not start it.
func newTurns(db *database, settings testserver.Properties) *turns {
	c := &turns{t: db.t, db: db, worker: sharedConnect(db.t), name: uniqueName("connector"), file: filepath.Join(db.t.TempDir(), "connector.json")}
	c.config = c.worker.Properties(testserver.DebeziumOptions{Name: c.name, Source: db.server, DB: db.name, Connector: testserver.Properties{
		"topic.prefix": c.name + "-topics", "snapshot.mode": "initial", "poll.interval.ms": "50", "snapshot.locking.mode": "none",
		"topic.creation.default.partitions": "3", "topic.creation.default.replication.factor": "1",
	}.With(settings)})
	if !db.isPostgres() { // the shared server has every test's tables
		c.config["schema.history.internal.store.only.captured.databases.ddl"] = "true"
		c.config["schema.history.internal.store.only.captured.tables.ddl"] = "true"
		c.config["schema.history.internal.skip.unparseable.ddl"] = "true"
	}
	content, err := json.Marshal(map[string]any{"name": c.name, "config": c.config})
	must(c.t, err)
	must(c.t, os.WriteFile(c.file, content, 0o600))
	return c
}

func (c *turns) topic() string { return c.config["topic.prefix"] + "." + c.db.schema() + ".t" }

// call repeats a request that meets a rebalance.
func (c *turns) call(method, path string, body, answer any) {
	c.t.Helper()
	eventually(c.t, method+" "+path, func() bool {
		err := c.worker.Call(method, "/connectors/"+c.name+path, body, answer)
		if err != nil && !strings.Contains(err.Error(), ": 409 ") && !strings.Contains(err.Error(), "ebalance") && !strings.Contains(err.Error(), "No status found") {
			c.t.Fatal(err)
		}
		return err == nil
	})
}

func (c *turns) create() *turns {
	c.t.Helper()
	c.call("PUT", "/config", c.config, nil)
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("the offset: %v", c.offset())
		}
		_ = c.worker.Call("DELETE", "/connectors/"+c.name, nil, nil)
	})
	return c
}

// await waits for a condition, and fails at once if the connector does.
func (c *turns) await(what string, happened func(state string, tasks int) bool) {
	c.t.Helper()
	eventually(c.t, what, func() bool {
		var status struct {
			Connector struct{ State string }
			Tasks     []struct{ State, Trace string }
		}
		if c.call("GET", "/status", nil, &status); len(status.Tasks) > 0 && status.Tasks[0].State == "FAILED" && !c.stopping {
			c.t.Fatalf("Debezium has failed: %.3000s", status.Tasks[0].Trace)
		}
		time.Sleep(80 * time.Millisecond)
		return happened(status.Connector.State, len(status.Tasks))
	})
}

func (c *turns) stop() {
	c.t.Helper()
	c.call("PUT", "/stop", nil, nil)
	c.stopping = true
	defer func() { c.stopping = false }()
	c.await("Debezium to stop", func(state string, tasks int) bool {
		return state == "STOPPED" && tasks == 0 &&
			(!c.db.isPostgres() || c.db.value("select 1 from pg_replication_slots where active and slot_name = '"+c.config["slot.name"]+"'") == "")
	})
}

func (c *turns) resume() { c.call("PUT", "/resume", nil, nil) }

type connectOffsets struct {
	Offsets []connectOffset `json:"offsets"`
}

type connectOffset struct {
	Partition map[string]any `json:"partition"`
	Offset    map[string]any `json:"offset"`
}

// offset returns the stored one, or nil.
func (c *turns) offset() map[string]any {
	var all connectOffsets
	if c.call("GET", "/offsets", nil, &all); len(all.Offsets) == 0 {
		return nil
	}
	return all.Offsets[0].Offset
}

func (c *turns) setOffset(offset map[string]any) {
	c.t.Helper()
	c.call("PATCH", "/offsets", connectOffsets{[]connectOffset{{map[string]any{"server": c.config["topic.prefix"]}, offset}}}, nil)
}

// awaitOwnOffset waits until Debezium has stored an offset from the log.
func (c *turns) awaitOwnOffset() {
	c.t.Helper()
	c.await("Debezium's offset", func(string, int) bool {
		offset := c.offset()
		return offset != nil && offset["tailrace"] == nil && offset["snapshot"] == nil
	})
}

func (c *turns) tailrace(verb string, more ...string) *process {
	c.t.Helper()
	return tailrace(c.t, nil, append([]string{verb, c.file, "--to", "kafka://" + c.worker.Kafka.Addr()}, more...)...)
}

func (c *turns) catchUp(more ...string) {
	c.t.Helper()
	c.tailrace("run", append(more, "--until", "caught-up")...).exits(0)
}

// sentRow is a change to the table t, as its topic has it.
type sentRow struct {
	record
	envelope
	id int
	// byDebezium is told by the header that only Kafka Connect's tasks send.
	byDebezium bool
}

func sentRowOf(t *testing.T, r record) sentRow {
	row := sentRow{record: r, envelope: r.envelope(t), byDebezium: r.Headers["__debezium.context.connectorName"] != ""}
	row.id, _ = strconv.Atoi(string(row.After["id"]))
	return row
}

func (c *turns) rows() (rows []sentRow) {
	for _, r := range readTopics(c.t, c.worker.Kafka.Addr(), c.topic()+".") {
		if !r.isTombstone() {
			rows = append(rows, sentRowOf(c.t, r))
		}
	}
	return rows
}

// idsByTailrace returns those of the rows that it has sent, sorted.
func (c *turns) idsByTailrace() (ids []int) {
	for _, row := range c.rows() {
		if !row.byDebezium {
			ids = append(ids, row.id)
		}
	}
	slices.Sort(ids)
	return ids
}

// watch returns a wait for one side to send a row with at least an id. It also sees past an open transaction.
func (c *turns) watch() func(byDebezium bool, id int) {
	client := kafkaClient(c.t, c.worker.Kafka.Addr(), kgo.ConsumeTopics(c.topic()), kgo.FetchMaxWait(100*time.Millisecond), kgo.MetadataMaxAge(200*time.Millisecond))
	highest := map[bool]int{}
	return func(byDebezium bool, id int) {
		c.t.Helper()
		c.await(fmt.Sprintf("row %d (from Debezium: %t)", id, byDebezium), func(string, int) bool {
			ctx, cancel := context.WithTimeout(c.t.Context(), 200*time.Millisecond)
			defer cancel()
			for r := range client.PollFetches(ctx).RecordsAll() {
				if r.Value != nil {
					row := sentRowOf(c.t, recordOf(r))
					highest[row.byDebezium] = max(highest[row.byDebezium], row.id)
				}
			}
			return highest[byDebezium] >= id
		})
	}
}

// takeoverLoad writes transactions that each insert ten rows and give one of the first ten rows the last id as its v.
type takeoverLoad struct {
	last atomic.Int64
	stop func()
}

func startTakeoverLoad(db *database) *takeoverLoad {
	l, conn, done := new(takeoverLoad), db.connect(), make(chan error, 1)
	var stopping atomic.Bool
	l.last.Store(10)
	go func() {
		var err error
		for first := 11; err == nil && !stopping.Load(); first += 10 {
			err = conn.Exec("begin", db.insertRange("t (id, v)", first, first+9, "0"), fmt.Sprintf("update t set v = %d where id = %d", first+9, 1+first/10%10), "commit")
			l.last.Store(int64(first + 9))
			time.Sleep(100 * time.Millisecond)
		}
		done <- err
	}()
	l.stop = sync.OnceFunc(func() {
		stopping.Store(true)
		must(db.t, <-done)
	})
	db.t.Cleanup(l.stop)
	return l
}

// soon is an id that is yet to be written.
func (l *takeoverLoad) soon() int { return int(l.last.Load()) + 30 }
