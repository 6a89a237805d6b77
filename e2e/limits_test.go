package e2e

import "testing"

// A bit takes a byte as text, so this value is over the limit at an eighth of the cost.
func TestPostgresRowOfOverAGigabyteIsRefusedAndCanBeSkipped(t *testing.T) {
	db := pgDatabase(t, "create table t (id int primary key, bits varbit compression lz4)")
	f := fileFeed(db).catchUp()
	db.exec("do $$ declare b varbit = B'1'; begin for i in 1..30 loop b = b || b; end loop; insert into t values (1, b); end $$")
	f.attempt().exits(1, "over 1 GiB", "tailrace seek")
	copyingFeed(db).attempt().exits(1, "over 1 GiB", "public.t", "leave the table out")
	f.do("seek", "now").exits(0)
	db.exec("insert into t values (2)")
	pgExpectChanges(f.catchUp(), `t c {"id":2} - bits=null,id=2`)
}
