package e2e

import "testing"

func TestWhenNeededGoesOnPastALostLog(t *testing.T) {
	t.Parallel()
	for _, db := range []*database{newDatabase(t, sharedPostgres(t)), myOwn(t)} {
		db.exec("create table if not exists t (id int primary key)", "insert into t values (1)")
		f := kafkaFeed(db, sharedKafka(t).Addr())
		f.flags = []string{"--start", "snapshot", "--with", "snapshot.mode=when_needed"}
		f.catchUp()
		db.exec("delete from t", "insert into t values (2)")
		makeGap(f)
		f.catchUp()
		f.do("status").exits(0).says("the log was given up or lost")
		f.do("verify").exits(0)
	}
}
