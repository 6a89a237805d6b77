package e2e

import (
	"os"
	"testing"
)

func TestARowThatMovesBehindACopyIsGivenWholeThoughItsColumnIsRenamedBeforeTheLookup(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMySQL(t))
	db.exec("create table t (id int primary key, v int)", db.insertRange("t", 1, 20_000, "i"))
	f := fileFeed(db, "--start", "snapshot")
	p := f.start("--with", "snapshot.rows.per.second=100").awaitStreaming()
	f.awaitRecords(1)
	p.signal(os.Interrupt)
	p.exits(0)
	db.exec("set binlog_row_image = minimal", "update t set id = 0 where id = 20000", "alter table t rename column v to w")
	for _, r := range f.catchUp().records() {
		if string(r.Key) == `{"id":0}` && string(r.envelope(t).After["w"]) == "20000" {
			return
		}
	}
	t.Error("no event has the moved row's value")
}
