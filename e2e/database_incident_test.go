package e2e

import (
	"strings"
	"testing"
)

func TestDatabaseThatIsReadOnlyIsNamedAndLosesNothing(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		r.db.exec("create table t (id int primary key)", "insert into t values (1)")
		r.matches("t")
		r.db.exec("insert into t values (2)")
		r.target.exec("alter database " + r.target.name + " set default_transaction_read_only = on")
		if report := r.do("check").exits(2).stdout.String(); !strings.Contains(report, "the target is read-only") {
			t.Error(report)
		}
		r.target.exec("set default_transaction_read_only = off", "alter database "+r.target.name+" reset default_transaction_read_only")
		r.matches("t")
	}, "postgres-postgres")
}

func TestVerifyRepairsATargetWhoseMySQLLogIsPurged(t *testing.T) {
	t.Parallel()
	r := newReplica(mariaOwn(t), newDatabase(t, sharedPostgres(t)))
	r.db.exec("create table u (id int primary key, v int)", "insert into u values (1, 0), (2, 0), (3, 0)")
	r.catchUp()
	r.db.exec("delete from u where id = 1", "update u set v = 1 where id = 2", "insert into u values (4, 0)", "flush binary logs")
	file := myLogFile(r.db)
	eventually(t, "the purge", func() bool {
		r.db.exec("purge binary logs to '" + file + "'")
		return r.db.value("show binary logs") == file
	})
	if found := r.verify(0, "--repair").expect(t, "u 1 1 1"); !found.Equal {
		t.Errorf("%+v", found)
	}
	r.db.exec("insert into u values (5, 0)")
	r.matches("u")
}
