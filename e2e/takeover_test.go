package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestTakeoverAndHandBackUnderLoad(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec("create table t (id int primary key, old varchar(10), v int)", db.insertRange("t (id, v)", 1, 10, "0"))
		c := newTurns(db, nil).create()
		awaitRow := c.watch()
		awaitRow(true, 10)
		load := startTakeoverLoad(db)
		// Only the history has the spelling that makes this a boolean.
		db.exec("alter table t add flag boolean not null default true")
		awaitRow(true, load.soon())
		c.awaitOwnOffset()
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

// settled has Debezium send one transaction of four statements, and stops it once that one's last row is its offset.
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
