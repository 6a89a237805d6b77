package e2e

import "testing"

// On MariaDB the two sides give one statement different places in the history.
func TestTakeoverAndHandBackNextToAStatement(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedMariaDB(t))
	db.exec("create table t (id int primary key, a int default 1, b int default 2)", "insert into t (id) values (1)")
	c := newTurns(db, nil).create()
	awaitRow := c.watch()
	awaitRow(true, 1)
	db.exec("alter table t add flag boolean not null default true", "insert into t (id) values (2)")
	awaitRow(true, 2)
	c.awaitOwnOffset()
	c.stop()

	// This is what a kill leaves between writing the history and writing the offset. Debezium records the statement again.
	before := c.offset()
	db.exec("alter table t rename column a to renamed")
	c.catchUp()
	c.setOffset(before)
	db.exec("insert into t (id) values (3)")
	c.resume()
	awaitRow(true, 3)
	c.awaitOwnOffset()
	c.stop()

	// The offset that is handed back lies just after a statement.
	db.exec("insert into t (id) values (4)", "alter table t drop column b")
	c.catchUp()
	db.exec("insert into t (id) values (5)")
	c.resume()
	for id, b := range map[int]string{4: "2", 5: ""} {
		row := c.rowWithID(id)
		if row.byDebezium != (id == 5) || string(row.After["flag"]) != "true" || string(row.After["renamed"]) != "1" || string(row.After["b"]) != b {
			t.Errorf("row %d (from Debezium: %t) has %s", id, row.byDebezium, row.After)
		}
	}
}
