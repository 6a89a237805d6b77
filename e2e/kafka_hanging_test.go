package e2e

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// To the feed, another id's transaction is one that the coordinator has forgotten: its fence does not end it.
func TestKafkaTransactionThatHangsInTheStateIsNamed(t *testing.T) {
	t.Parallel()
	db, broker := newDatabase(t, sharedPostgres(t)), sharedKafka(t).Addr()
	db.exec("create table t (id int primary key)")
	f := kafkaFeed(db, broker).catchUp()
	other := kafkaClient(t, broker, kgo.TransactionalID(f.name+"-other"), kgo.TransactionTimeout(10*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, other.BeginTransaction())
	must(t, other.ProduceSync(t.Context(), &kgo.Record{Topic: "_tailrace." + f.name, Key: []byte("key")}).FirstErr())

	db.exec("insert into t values (1)")
	f.attempt("--with", "timeout=12s").exits(1, "an open transaction hides the checkpoint", "find-hanging")
	must(t, other.EndTransaction(t.Context(), kgo.TryAbort))
	if records := f.catchUp().records(); len(records) != 1 {
		t.Errorf("got %v", records)
	}
}
