package e2e

import "testing"

// By the time the feed reads the rename, the catalogue has only a later column, which the log could pass for.
func TestDatabaseTakesNoDroppedColumnForOneThatWasAddedLater(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key, a int)", "insert into t values (1, 10)")
		r.matchesQuietly("t")
		r.db.exec("alter table t rename a to b", "insert into t values (2, 20)", "alter table t add c int", "insert into t values (3, 30, 31)",
			"alter table t drop b", "insert into t values (4, 41)", "alter table t add d int", "insert into t values (5, 51, 52)")
		r.matches("t")
	}, "postgres-postgres", "postgres-mysql")
}
