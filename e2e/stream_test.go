package e2e

import (
	"maps"
	"testing"
)

func TestEveryOperationReachesEverySink(t *testing.T) {
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec("create table t (id int primary key, v varchar(10))")
		feeds := []*feed{fileFeed(db), kafkaFeed(db, sharedKafka(t).Addr()), kafkaFeed(db, sharedKafka(t).Addr(), "--with", "delivery=at-least-once")}
		db.exec("insert into t values (0, 'too early')")
		for _, f := range feeds {
			f.catchUp()
		}
		db.exec(db.insertRange("t", 1, 2, "'a'"), "update t set v = 'b' where id = 1", "update t set id = 3 where id = 2",
			"begin", "insert into t values (9, 'undone')", "rollback", "delete from t where id = 1", "truncate table t")
		for _, f := range feeds {
			f.catchUp().catchUp().expect(`c {"id":1}`, `c {"id":2}`, `u {"id":1}`, `d {"id":2}`, `tombstone {"id":2}`, `c {"id":3}`,
				`d {"id":1}`, `tombstone {"id":1}`, `t null`)
			records := f.records()
			for i, want := range map[int]map[string]string{
				2: {}, 3: {"__debezium.newkey": `{"id":3}`}, 4: {"__debezium.newkey": `{"id":3}`}, 5: {"__debezium.oldkey": `{"id":2}`},
			} {
				if r := records[i]; !maps.Equal(r.Headers, want) || r.Topic != f.topic() {
					t.Errorf("record %d to %s has topic %s and headers %v, want %v", i, f.to, r.Topic, r.Headers, want)
				}
			}
			if v := string(records[2].envelope(t).After["v"]); v != `"b"` {
				t.Errorf("the update set v to %s", v)
			}
		}
	})
}
