package e2e

import (
	"hash/crc32"
	"strings"
	"testing"
)

func TestDispatchersChooseTopicsAndPartitions(t *testing.T) {
	t.Parallel()
	forEachSource(t, func(t *testing.T, db *database) {
		db.exec("create table a (id int primary key, site text)", "create table b1 (id int primary key)", "create table b2 (id int primary key)")
		f := kafkaFeed(db, sharedKafka(t).Addr(), "--with", "topic.creation.default.partitions=6", "--with", "topic={name}.{table}",
			"--with", "partition=index-value", "--with", `dispatchers=[{matcher = ['*.B?'], topic = "{name}.both", partition = "table"}]`).catchUp()
		db.exec(db.insertRange("a", 1, 20, "'elm'"), "delete from a where id = 7", "insert into b1 values (1), (2)", "insert into b2 values (1)")
		hash := func(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }
		records := f.catchUp().records()
		for _, r := range records {
			topic, want := f.name+".a", hash(db.schema()+"a")^hash("id"+strings.Trim(string(r.Key), `{"id:}`))
			if !r.isTombstone() {
				if table := strings.Trim(string(r.envelope(t).Source["table"]), `"`); table != "a" {
					topic, want = f.name+".both", hash(db.schema()+table)
				}
			}
			if r.Topic != topic || r.Partition != int32(want%6) {
				t.Errorf("%s is in %s, partition %d; want %s, %d", r.Key, r.Topic, r.Partition, topic, want%6)
			}
		}
		if len(records) != 25 {
			t.Errorf("got %d records, want 25", len(records))
		}
	})
}
