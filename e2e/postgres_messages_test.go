package e2e

import (
	"fmt"
	"slices"
	"testing"
)

func pgEmit(transactional bool, prefix string) string {
	return fmt.Sprintf("select pg_logical_emit_message(%t, '%s', 'content');", transactional, prefix)
}

func pgEmitted(prefixes ...string) (lines []string) {
	for _, prefix := range prefixes {
		lines = append(lines, `m {"prefix":"`+prefix+`"}`)
	}
	return lines
}

func TestPostgresDeliversEachLogicalMessageOnceAroundAKill(t *testing.T) {
	db := pgDatabase(t, pgTable)
	f := fileFeed(db)
	pgKillInside(f, pgEmit(true, "first")+db.insertRange("t", 1, 100)+";"+pgEmit(true, "second")+db.insertRange("t", 101, 10_000)+";"+
		pgEmit(true, "third")+pgEmit(false, "ahead of the commit"))
	db.exec("begin", pgEmit(true, "rolled back"), pgEmit(false, "despite a rollback"), "rollback")
	f.catchUp().catchUp()
	db.exec(pgEmit(false, "alone"), pgEmit(false, "next"), "insert into t values (10001)")
	f.catchUp().expect(slices.Concat(inserted(0, 0), pgEmitted("ahead of the commit", "first"), inserted(1, 100), pgEmitted("second"), inserted(101, 10_000),
		pgEmitted("third", "despite a rollback", "alone", "next"), inserted(10_001, 10_001))...)
}

func TestPostgresMessageOutsideATransactionIsTheSameAfterARestart(t *testing.T) {
	db := pgDatabase(t, pgTable)
	steady, restarted := fileFeed(db).catchUp(), fileFeed(db).catchUp()
	db.exec("insert into t values (1)")
	restarted.catchUp()
	lsn := db.value("select pg_logical_emit_message(false, 'app', '\\x00ff'::bytea) - '0/0'")
	var ids []string
	for _, f := range []*feed{steady, restarted} {
		records := f.catchUp().records()
		row, message := records[0].envelope(t), records[1].envelope(t)
		if s := message.Source; string(s["lsn"]) != lsn || string(s["txId"]) != "null" || string(s["ts_us"]) != string(row.Source["ts_us"]) {
			t.Errorf("the message at %s is %s, after %s", lsn, records[1].Value, records[0].Value)
		}
		ids = append(ids, message.ID)
	}
	if ids[0] == "" || ids[0] != ids[1] {
		t.Errorf("its ids are %q", ids)
	}
}
