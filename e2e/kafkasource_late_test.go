package e2e

import (
	"strings"
	"testing"
	"time"
)

func TestKafkaSourceRemovesARowThatComesAfterTheTruncateThatRemovedIt(t *testing.T) {
	r := newRelay(t, 2)
	target := newDatabase(t, sharedPostgres(t))
	applied := relayFeed(t, r.broker, r.source)
	applied.to, applied.flags = target.url(), []string{"--start", "earliest"}
	beforeTruncate := r.clock
	r.clock = r.clock.Add(time.Second)
	r.send(0, relayedDebezium("t", 0, 30))
	r.gives("t null")
	applied.catchUp()

	afterTruncate := r.clock
	r.clock = beforeTruncate
	r.send(1, relayedDebezium("c", 1, 10), relayedDebezium("c", 2, 20))
	r.clock = afterTruncate
	// The last is from a new log, whose places begin again.
	r.send(1, relayedDebezium("c", 2, 40), strings.Replace(relayedDebezium("c", 3, 1), "1767225600000", "1767225700000", 1))
	r.gives("t null", "c {id:1}", "d {id:1}", "c {id:2}", "d {id:2}", "c {id:2}", "c {id:3}")
	applied.catchUp()
	target.has("select id from t", "2 3")
}
