package e2e

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestShadowReadsARoutedTopicThatTailraceHasNothingFor(t *testing.T) {
	t.Parallel()
	db, elsewhere := newDatabase(t, sharedPostgres(t)), uniqueName("elsewhere")+"_other"
	db.exec("create table t (id int primary key)", "create table other (id int primary key)")
	c := newTurns(db, testserver.Properties{
		"heartbeat.interval.ms": "100", "transforms": "route", "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.route.regex": `.*\.other`, "transforms.route.replacement": elsewhere,
	}).create()
	c.awaitOwnOffset()
	// A copy of the slot holds the log, and the file names that in the place of the connector's.
	db.exec("select pg_copy_logical_replication_slot('" + c.config["slot.name"] + "', '" + elsewhere + "')")
	// Debezium's records are timed in milliseconds, so each step waits for the one before.
	db.exec("insert into t values (1)")
	c.rowWithID(1)
	db.exec("insert into other values (1)")
	c.await("the worker to note the topic", func(string, int) bool {
		var used map[string]struct{ Topics []string }
		c.call("GET", "/topics", nil, &used)
		return len(used[c.name].Topics) == 3 && len(readTopics(t, c.worker.Kafka.Addr(), elsewhere)) == 1
	})
	db.exec("insert into t values (2)")
	c.rowWithID(2)
	c.tailrace("shadow", "--until", "caught-up", "--wait", "5m", "--with", "slot.name="+elsewhere, "--with", `event-filters=[{matcher=["*.other"], ignore-event=["insert"]}]`).
		exits(1, "found 1 difference").says("missing: "+elsewhere+` {"id":1}`, "The same on both sides: 2 messages.")
}
