package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestTakeoverAndHandBackUnderLoad(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		t.Parallel()
		db.exec("create table t (id int primary key, old varchar(10), v int)", db.insertRange("t (id, v)", 1, 10, "0"))
		c := newTurns(db, nil).create()
		awaitRow := c.watch()
		awaitRow(true, 10)
		load := startTakeoverLoad(db)
		// Only the history has the spelling that makes this a boolean.
		db.exec("alter table t add flag boolean not null default true")
		awaitRow(true, load.soon())
		c.awaitOwnOffset()
		c.tailrace("shadow", "--for", "1s").exits(0)
		c.stop()

		// The rows after the offset have a column that the catalogue no longer has.
		behind := load.soon()
		eventually(t, "more rows", func() bool { return load.soon() > behind+20 })
		db.exec("alter table t drop column old")
		p := c.tailrace("run").awaitLog("taking over", 1)
		awaitRow(false, load.soon())
		db.exec("alter table t add added int not null default 7")
		added := load.soon()
		awaitRow(false, added)
		p.signal(syscall.SIGTERM)
		p.exits(0)

		c.resume()
		awaitRow(true, load.soon())
		c.awaitOwnOffset()
		c.stop()

		p = c.tailrace("run").awaitLog("taking over", 1)
		db.exec("alter table t rename column added to renamed")
		renamed := load.soon()
		awaitRow(false, renamed)
		p.kill()

		c.resume()
		awaitRow(true, load.soon())
		c.awaitOwnOffset()
		c.stop()
		load.stop()
		c.catchUp()

		last, partitions, final := int(load.last.Load()), map[int]int32{}, map[int]string{}
		updates, sides := map[string]bool{}, map[string]bool{}
		for _, row := range c.rows() {
			if was, seen := partitions[row.id]; seen && was != row.Partition {
				t.Fatalf("row %d is in partitions %d and %d", row.id, was, row.Partition)
			}
			partitions[row.id], final[row.id] = row.Partition, string(row.After["v"])
			if sides[fmt.Sprint(row.Op, row.byDebezium)] = true; row.Op == "u" {
				updates[final[row.id]] = true
			}
			if flag, has := row.After["flag"]; has && string(flag) != "true" ||
				row.id > renamed && string(row.After["renamed"]) != "7" || row.id > added && string(row.After["added"])+string(row.After["renamed"]) != "7" {
				t.Fatalf("row %d (from Debezium: %t) has the wrong columns: %s", row.id, row.byDebezium, row.After)
			}
		}
		if want := []string{"cfalse", "ctrue", "rtrue", "ufalse", "utrue"}; !slices.Equal(slices.Sorted(maps.Keys(sides)), want) {
			t.Errorf("the operations, and whether Debezium sent them, are %v, want %v", sides, want)
		}
		if len(final) != last || len(updates) != last/10-1 {
			t.Errorf("the topic has %d rows and %d updates, want %d and %d", len(final), len(updates), last, last/10-1)
		}
		for _, stored := range db.query("select id, v from t") {
			if id, _ := strconv.Atoi(stored[0]); final[id] != stored[1] {
				t.Fatalf("the last message of row %d has %q, and the table %s", id, final[id], stored[1])
			}
		}
	})
}

// settledInTransaction has Debezium send one transaction of three statements, and returns once that one's last row is its offset.
func settledInTransaction(db *database) *turns {
	db.exec("create table t (id int primary key, v int)", "insert into t values (1, 0)")
	c := newTurns(db, nil).create()
	awaitRow := c.watch()
	awaitRow(true, 1)
	db.exec("begin", db.insertRange("t", 2, 3, "0"), db.insertRange("t", 4, 5, "0"), db.insertRange("t", 6, 9, "0"), "commit")
	awaitRow(true, 9)
	lastLSN := string(c.rowWithID(9).Source["lsn"])
	c.await("the last row's offset", func(string, int) bool {
		return fmt.Sprint(c.offset()["row"]) == "4" || fmt.Sprint(c.offset()["lsn"]) == lastLSN
	})
	return c
}

func (c *turns) rowWithID(id int) (found sentRow) {
	eventually(c.t, fmt.Sprint("row ", id), func() bool {
		rows := c.rows()
		i := slices.IndexFunc(rows, func(row sentRow) bool { return row.id == id })
		if i >= 0 {
			found = rows[i]
		}
		return i >= 0
	})
	return found
}

func (c *turns) expectFromTailrace(want ...int) {
	c.t.Helper()
	if got := c.idsByTailrace(); !slices.Equal(got, want) {
		c.t.Fatalf("Tailrace has sent rows %v, want %v", got, want)
	}
}

func TestTakeoverInsideATransaction(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		t.Parallel()
		c := settledInTransaction(db)
		c.stop()
		offset := c.offset()
		db.exec("insert into t values (10, 0)")
		report := c.tailrace("check").exits(0).stdout.String()
		if !strings.Contains(report, "can take over from the connector's offset in topic connect-offsets") || !maps.Equal(c.offset(), offset) {
			t.Fatalf("the offset has gone from %v to %v, and the report is:\n%s", offset, c.offset(), report)
		}
		c.catchUp()
		c.expectFromTailrace(10)
		if db.isPostgres() {
			// The slot has moved on now, so the rest needs another transaction.
			db.exec("begin", db.insertRange("t", 11, 14, "0"), "commit")
			c.resume()
			c.watch()(true, 14)
			c.awaitOwnOffset()
			c.stop()
			offset = c.offset()
			offset["lsn"] = json.Number(c.rowWithID(12).Source["lsn"])
			offset["lsn_proc"] = offset["lsn"]
			c.setOffset(offset)
			c.catchUp()
			c.expectFromTailrace(10, 13, 14)
			return
		}
		// Each statement is two events.
		event, _ := offset["event"].(json.Number).Int64()
		offset["event"], offset["row"] = event-2, 1
		c.setOffset(offset)
		c.catchUp()
		c.expectFromTailrace(5, 6, 7, 8, 9, 10, 10)
	})
}

func TestTakeoverRefusesWhatWouldLoseOrRepeat(t *testing.T) {
	db := newDatabase(t, sharedPostgres(t))
	c := settledInTransaction(db)
	c.tailrace("run").exits(2, "is running", "stop it first")
	c.stop()
	c.tailrace("run", "--with", "offset.storage.topic=elsewhere").exits(2, "replication slot", "offset is not found", "offset.storage.file.filename")
	c.tailrace("run", "--with", "connector.name=other").exits(2, "an offset of connector "+c.name)
	c.catchUp()
	c.tailrace("run", "--with", "offset.storage.topic=elsewhere").exits(2, "in topic connect-offsets, and finds none there now")

	// A feed that is dropped leaves the position, for either side to go on from.
	db.exec("insert into t values (10, 0)")
	c.tailrace("drop").exits(0)
	c.catchUp()
	c.expectFromTailrace(10)

	p := c.tailrace("run").awaitStreaming()
	eventually(t, "the feed to meet an offset that is not its own", func() bool {
		offset := c.offset()
		delete(offset, "tailrace")
		c.setOffset(offset)
		db.exec("insert into t values (0, 0)", "delete from t where id = 0")
		return !p.running()
	})
	p.exits(1, "something else has written the offset")

	// Without an offset, the slot alone will do.
	c.tailrace("drop").exits(0)
	db.exec("insert into t values (11, 0)")
	c.catchUp("--with", "takeover=false", "--start", "earliest")
	c.rowWithID(11)

	c.tailrace("drop", "--with", "takeover=false").exits(0)
	c.tailrace("run").exits(2, "without a gap", "has no pgoutput slot", "takeover=false")
}

func TestTakeoverOfAnUnfinishedSnapshotCopies(t *testing.T) {
	for name, server := range map[string]func(*testing.T) *testserver.Database{"postgres": sharedPostgres, "mysql": sharedMySQLGTID} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t, server(t))
			// The third row is too large for Debezium's producer, so its snapshot ends there.
			db.exec("create table t (id int primary key, v text)", "insert into t values (1, ''), (2, ''), (3, repeat('x', 60000)), (4, '')")
			c := newTurns(db, nil)
			c.config = c.config.With(testserver.Properties{"producer.override.max.request.size": "30000", "max.batch.size": "1", "max.queue.size": "2"})
			c.create()
			eventually(t, "Debezium to fail", func() bool { return strings.Contains(c.worker.Log(), c.name+"-0} Task threw an uncaught") })
			c.stop()
			if c.offset() == nil { // it has failed before the broker's answer to the first rows
				c.setOffset(snapshotOffset(c.rowWithID(1)))
			}
			db.exec("update t set v = '' where id = 3")
			c.catchUp()
			c.expectFromTailrace(1, 2, 3, 3, 4)
			db.exec("alter table t add added int", "insert into t values (5, '', 5)")
			c.catchUp()
			db.exec("insert into t values (6, '', 6)")
			c.resume()
			if row := c.rowWithID(6); row.Op != "c" || string(row.After["added"]) != "6" || !row.byDebezium {
				t.Fatalf("Debezium has gone on with %s", row.Value)
			}
		})
	}
}

func TestTakeoverJustAfterASnapshotDoesNotCopy(t *testing.T) {
	for name, server := range map[string]func(*testing.T) *testserver.Database{"postgres": sharedPostgres, "mysql": sharedMySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t, server(t))
			db.exec("create table t (id int primary key)", "insert into t values (1)")
			c := newTurns(db, nil).create()
			c.await("the snapshot's last offset", func(string, int) bool {
				offset := c.offset()
				return offset != nil && (offset["snapshot"] == nil || offset["last_snapshot_record"] == true)
			})
			c.stop()
			db.exec("insert into t values (2)")
			c.catchUp()
			c.expectFromTailrace(2)
		})
	}
}

func snapshotOffset(row sentRow) map[string]any {
	offset := map[string]any{"snapshot": "INITIAL", "snapshot_completed": false}
	for _, name := range []string{"lsn", "file", "pos"} {
		if row.Source[name] != nil {
			offset[name] = row.Source[name]
		}
	}
	return offset
}

func TestTakeoverByGTIDsAndHandBackAroundXAAndASeek(t *testing.T) {
	db := newDatabase(t, sharedMySQLGTID(t))
	c := settledInTransaction(db)
	c.stop()
	// This is how another server's offset looks, from the middle of an incremental snapshot.
	c.setOffset(map[string]any{
		"file": "other.000007", "pos": 4, "gtids": db.value("select @@gtid_executed"),
		"incremental_snapshot_collections": fmt.Sprintf(`[{"incremental_snapshot_collections_id":"%s.t"}]`, db.name),
	})
	db.exec("insert into t values (10, 0)")
	c.catchUp()
	c.catchUp()
	c.expectFromTailrace(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10)

	db.exec("alter table t add skipped int default 3", "insert into t (id) values (11)")
	// An offset that the connector has written since does not undo a seek.
	unsigned := c.offset()
	delete(unsigned, "tailrace")
	c.setOffset(unsigned)
	c.tailrace("seek", "now").exits(0)
	xid := "'" + c.name + "'"
	session := db.connect()
	must(t, session.Exec("xa start "+xid, "insert into t (id) values (12)", "xa end "+xid, "xa prepare "+xid))
	db.exec("insert into t (id) values (13)")
	c.catchUp()
	c.expectFromTailrace(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10, 13)
	must(t, session.Exec("xa commit "+xid))
	c.resume()
	if row := c.rowWithID(12); !row.byDebezium || string(row.After["skipped"]) != "3" {
		t.Fatalf("the XA transaction's row is %s", row.Value)
	}
}

func TestTakeoverFromAStandaloneWorkersFiles(t *testing.T) {
	db := newDatabase(t, sharedMySQL(t))
	user := uniqueName("connector")
	db.exec("create table t (id int primary key)", "create user "+user, "grant all on *.* to "+user)
	f := kafkaFeed(db, sharedKafka(t).Addr())
	worker := own(testserver.StartDebezium(testserver.DebeziumOptions{
		Name: f.name, Source: db.server, DB: db.name, Kafka: sharedKafka(t), JVM: []string{"-XX:TieredStopAtLevel=1"},
		Worker:    testserver.Properties{"offset.flush.interval.ms": "200"},
		Connector: testserver.Properties{"database.user": user, "schema.history.internal.store.only.captured.tables.ddl": "true"},
	}))(t)
	offsets, history := worker.Files()
	db.exec("insert into t values (1)")
	eventually(t, "the row's offset", func() bool {
		stored, _ := os.ReadFile(offsets)
		return bytes.Contains(stored, []byte(`"row":1`))
	})
	f.from = strings.Replace(f.from, db.server.User+"@", user+"@", 1)
	f.flags = withOptions("connector.name=" + f.name + " schema.history.internal.file.filename=" + history)
	f.flags = append(f.flags, "--format", "debezium")
	f.attempt().exits(2, "a schema history in file", "offset is not found")
	f.flags = append(f.flags, "--with", "offset.storage.file.filename="+offsets)
	f.attempt().exits(2, "may be running", "connector.stopped")

	must(t, worker.Stop())
	db.exec("insert into t values (2)", "alter table t add added int", "insert into t values (3, 3)")
	f.catchUp("--with", "connector.stopped")
	db.exec("insert into t values (4, 4)")
	must(t, worker.Start())
	f.awaitRecords(4)
	var got []string
	for _, r := range f.records() {
		row := sentRowOf(t, r)
		got = append(got, fmt.Sprintf("%d %s %t", row.id, row.After["added"], row.byDebezium))
	}
	if want := []string{"1  true", "2  false", "3 3 false", "4 4 true"}; !slices.Equal(got, want) {
		t.Fatalf("the rows, and whether Debezium sent them, are %q, want %q", got, want)
	}
}
