package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// idTable makes a database with the table t, whose rows insertIDs adds.
func idTable(db *database) *database {
	db.exec("create table t (id int primary key, v text)")
	return db
}

func (db *database) insertIDs(first, last int) {
	db.t.Helper()
	db.exec(db.insertRange("t", first, last, "'some text'"))
}

func kafkaClient(t *testing.T, broker string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker), kgo.MetadataMinAge(20*time.Millisecond))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (f *feed) admin() *kadm.Client { return kadm.NewClient(kafkaClient(f.t, f.broker)) }

func (f *feed) stateTopic() string { return "_tailrace." + f.name }

// awaitTopic waits until the broker has heard of a topic's creation, growth or, with 0 partitions, deletion.
func (f *feed) awaitTopic(topic string, partitions int) {
	f.t.Helper()
	admin := f.admin()
	eventually(f.t, fmt.Sprintf("%s to have %d partitions", topic, partitions), func() bool {
		topics, err := admin.ListTopics(f.t.Context(), topic)
		return err == nil && len(topics[topic].Partitions) == partitions
	})
}

func (f *feed) createTopic(topic string, partitions int, settings map[string]*string) {
	f.t.Helper()
	_, err := f.admin().CreateTopic(f.t.Context(), int32(partitions), 1, settings, topic)
	must(f.t, err)
	f.awaitTopic(topic, partitions)
}

func (f *feed) setTopicConfig(topic, key, value string) {
	f.t.Helper()
	admin := f.admin()
	_, err := admin.AlterTopicConfigs(f.t.Context(), []kadm.AlterConfig{{Name: key, Value: &value}}, topic)
	must(f.t, err)
	eventually(f.t, key+" to change", func() bool {
		topics, err := admin.DescribeTopicConfigs(f.t.Context(), topic)
		return err == nil && slices.ContainsFunc(topics[0].Configs, func(c kadm.Config) bool { return c.Key == key && c.MaybeValue() == value })
	})
}

// forEachDelivery passes the flags of each delivery mode.
func forEachDelivery(t *testing.T, test func(t *testing.T, delivery ...string)) {
	for _, mode := range []string{"exactly-once", "at-least-once"} {
		t.Run(mode, func(t *testing.T) { test(t, "--with", "delivery="+mode) })
	}
}

func sharedKafkaFeed(t *testing.T, flags ...string) *feed {
	return kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), sharedKafka(t).Addr(), flags...)
}

func TestKafkaKeysGoWhereTheJavaProducerPutsThem(t *testing.T) {
	db := newDatabase(t, sharedPostgres(t))
	db.exec("create table t (id text primary key)")
	f := kafkaFeed(db, sharedKafka(t).Addr(), "--with", "topic.creation.default.partitions=7", "--with", "topic.creation.default.replication.factor=1").catchUp()
	db.exec("insert into t select repeat('é', i % 5) || i from generate_series(1, 300) i")
	ours, used := map[string]int32{}, map[int32]bool{}
	var keys []string
	for _, r := range f.catchUp().records() {
		keys, ours[string(r.Key)], used[r.Partition] = append(keys, string(r.Key)), r.Partition, true
	}
	topic := "java-" + f.name
	f.createTopic(topic, 7, nil)
	must(t, sharedKafka(t).ProduceWithJava(topic, keys))
	theirs := readTopics(t, f.broker, topic)
	if len(ours) != 300 || len(theirs) != 300 || len(used) != 7 {
		t.Fatalf("%d keys in %d partitions, and %d from Java; want 300 in 7", len(ours), len(used), len(theirs))
	}
	for _, r := range theirs {
		if got, found := ours[string(r.Key)]; !found || got != r.Partition {
			t.Errorf("key %s is in partition %d, and Java puts it in %d", r.Key, got, r.Partition)
		}
	}
}

func TestKafkaWarnsOnceWhenThePartitionCountChanges(t *testing.T) {
	f := sharedKafkaFeed(t).catchUp()
	for id, want := range []int{0, 0, 1, 0} {
		if want == 1 {
			_, err := f.admin().UpdatePartitions(t.Context(), 3, f.topic())
			must(t, err)
			f.awaitTopic(f.topic(), 3)
		}
		f.db.insertIDs(id, id)
		if log := f.attempt().exits(0).stderr.String(); strings.Count(log, "partition count") != want || strings.Count(log, "was=1 is=3") != want {
			t.Fatalf("run %d should warn %d times:\n%s", id, want, log)
		}
	}
}

func TestKafkaOversizedRecordStopsTheFeedUntilTheLimitIsRaised(t *testing.T) {
	forEachDelivery(t, func(t *testing.T, delivery ...string) {
		f := kafkaFeed(idTable(newDatabase(t, sharedPostgres(t))), sharedKafka(t).Addr(), delivery...).catchUp()
		f.db.insertIDs(1, 1)
		f.catchUp()
		f.db.exec("insert into t values (2, repeat('x', 2000000))", "insert into t values (3, 'after')")
		for range 2 {
			f.attempt().exits(1, f.topic(), "too large", "1048588", "max.message.bytes")
			f.expect(inserted(1, 1)...)
		}
		f.setTopicConfig(f.topic(), "max.message.bytes", "3000000")
		running := f.start()
		f.awaitRecords(3)

		f.setTopicConfig(f.topic(), "max.message.bytes", "5000000")
		f.db.exec("insert into t values (4, repeat('x', 4000000))")
		running.awaitLog("have changed", 1)
		f.awaitRecords(4)
		if got := slices.Compact(slices.Sorted(slices.Values(f.summary()))); !slices.Equal(got, inserted(1, 4)) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestKafkaCompactedTopicStopsAtATruncate(t *testing.T) {
	f := sharedKafkaFeed(t).catchUp()
	f.createTopic(f.topic(), 1, map[string]*string{"cleanup.policy": new("compact")})
	f.db.exec("insert into t values (1, 'a')", "truncate table t", "insert into t values (2, 'b')")
	f.attempt().exits(1, f.topic(), "compacted", "skipped.operations=t")
	f.catchUp("--with", "skipped.operations=t").expect(inserted(1, 2)...)
}

func TestKafkaCompressesAsAsked(t *testing.T) {
	f := sharedKafkaFeed(t).catchUp()
	codecs := []string{"none", "gzip", "snappy", "lz4", "zstd"} // in the order of their codes
	for code, codec := range codecs {
		f.db.exec(f.db.insertRange("t", code*1000, code*1000+999, "repeat('abc', 300)"))
		f.catchUp("--with", "compression.type="+codec)
	}
	f.expect(inserted(0, 4999)...)
	consumer := kafkaClient(t, f.broker, kgo.ConsumeTopics(f.topic()))
	for id := 0; id < 5000; {
		for r := range consumer.PollFetches(t.Context()).RecordsAll() {
			if code := int(r.Attrs.CompressionType()); code != id/1000 {
				t.Fatalf("record %d is compressed with %s, want %s", id, codecs[code], codecs[id/1000])
			}
			id++
		}
	}
}

func TestKafkaRefusesTopicsThatItCannotMakeOrUse(t *testing.T) {
	f := sharedKafkaFeed(t)
	f.attempt("--with", "topic.creation.default.replication.factor=3").exits(2, "INVALID_REPLICATION_FACTOR", "replication.factor")
	f.createTopic(f.stateTopic(), 2, nil)
	f.attempt().exits(2, f.stateTopic(), "cleanup.policy=compact")
	f.setTopicConfig(f.stateTopic(), "cleanup.policy", "compact")
	f.catchUp().db.insertIDs(1, 1)

	f.createTopic(strings.ReplaceAll(f.topic(), ".", "_"), 1, nil)
	f.attempt().exits(2, f.topic(), "collides")
}

func TestKafkaFeedNeedsNoLocalState(t *testing.T) {
	forEachDelivery(t, func(t *testing.T, delivery ...string) {
		f := sharedKafkaFeed(t, delivery...).catchUp()
		f.db.insertIDs(1, 2)
		if _, err := os.Stat(f.catchUp().state); !os.IsNotExist(err) {
			t.Fatalf("the state folder was made: %v", err)
		}
		f.db.insertIDs(3, 4)
		f.state = "/dev/null/nowhere"
		f.catchUp().expect(inserted(1, 4)...)
	})
}

// openTransaction writes a record to a topic's first partition, and leaves its transaction open.
func openTransaction(t *testing.T, broker, id, topic, key string) *kgo.Client {
	t.Helper()
	client := kafkaClient(t, broker, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte("uncommitted")}).FirstErr())
	return client
}

func TestKafkaRecoversWhileAnotherProducersTransactionIsOpen(t *testing.T) {
	f := sharedKafkaFeed(t).catchUp()
	f.db.insertIDs(1, 1)
	other := openTransaction(t, f.broker, rand.Text(), f.catchUp().topic(), "other")
	for id := 2; id <= 3; id++ {
		f.db.insertIDs(id, id)
		f.catchUp()
	}
	must(t, other.EndTransaction(t.Context(), kgo.TryAbort))
	f.awaitRecords(3)
	f.expect(inserted(1, 3)...)
}

func TestKafkaWaitsForACheckpointThatAnOpenTransactionHides(t *testing.T) {
	t.Parallel()
	f := sharedKafkaFeed(t).catchUp()
	running := f.start().awaitStreaming()
	other := openTransaction(t, f.broker, rand.Text(), f.stateTopic(), "checkpoint")
	f.db.insertIDs(1, 3)
	f.awaitRecords(3)
	running.kill()
	f.attempt("--with", "timeout=10s").exits(1, "an open transaction hides the checkpoint", "find-hanging")
	must(t, other.EndTransaction(t.Context(), kgo.TryAbort))
	f.catchUp().expect(inserted(1, 3)...)
}

func TestKafkaAbortsTheTransactionThatACrashLeftOpen(t *testing.T) {
	forEachDelivery(t, func(t *testing.T, delivery ...string) {
		f := sharedKafkaFeed(t).catchUp()
		openTransaction(t, f.broker, "tailrace-"+f.name, f.stateTopic(), "checkpoint")
		f.db.insertIDs(1, 2)
		f.catchUp(delivery...).expect(inserted(1, 2)...)
	})
}

func TestKafkaDamagedCheckpointStopsTheFeed(t *testing.T) {
	f := sharedKafkaFeed(t).catchUp()
	f.db.insertIDs(1, 1)
	producer := kafkaClient(t, f.broker, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, value := range [][]byte{[]byte(`{"version":1,"crc32":1,"checkpoint":{}}`), []byte("garbage"), {}, nil} {
		must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: f.stateTopic(), Key: []byte("checkpoint"), Value: value}).FirstErr())
		f.attempt().exits(1, "damaged", "tailrace drop")
	}
	f.expect()
}

func TestKafkaStateTopicDeletedUnderAFeedStopsIt(t *testing.T) {
	forEachDelivery(t, func(t *testing.T, delivery ...string) {
		t.Parallel()
		f := sharedKafkaFeed(t, delivery...)
		running := f.start("--with", "timeout=3s").awaitStreaming()
		_, err := f.admin().DeleteTopic(t.Context(), f.stateTopic())
		must(t, err)
		f.db.insertIDs(1, 1)
		running.exits(1, f.stateTopic(), "deleted")
	})
}

func TestKafkaDropRemovesTheStateAndKeepsTheEvents(t *testing.T) {
	f := kafkaFeed(idTable(newDatabase(t, sharedPostgres(t))), sharedKafka(t).Addr()).catchUp()
	f.db.insertIDs(1, 2)
	openTransaction(t, f.broker, "tailrace-"+f.name, f.catchUp().topic(), "left by a crash")
	f.drop().exits(0)
	f.awaitTopic(f.stateTopic(), 0)
	must(t, kafkaClient(t, f.broker).ProduceSync(t.Context(), &kgo.Record{Topic: f.topic(), Value: []byte(`{"op":"other"}`)}).FirstErr())
	f.awaitRecords(3)
	f.drop().exits(0)

	f.db.insertIDs(3, 3)
	f.catchUp().db.insertIDs(4, 4)
	f.catchUp().expect(`c {"id":1}`, `c {"id":2}`, "other null", `c {"id":4}`)
}
