package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// compactionFiller is the id of the rows that only make a partition roll.
const compactionFiller = 99

// newCompactedRelay compacts as soon as it can. Its messages are an hour old, so their timestamps alone prove nothing.
func newCompactedRelay(t *testing.T, partitions int, retention string) *relay {
	r := newRelay(t, partitions)
	r.setTopicConfig(r.source, "retention.ms", "-1")
	r.setTopicConfig(r.source, "delete.retention.ms", retention)
	r.setTopicConfig(r.source, "segment.ms", "1")
	r.setTopicConfig(r.source, "min.cleanable.dirty.ratio", "0.0")
	return r
}

// compactAway compacts the topic until each partition has lost an offset.
func (r *relay) compactAway(partitions int32, offset int64) {
	r.t.Helper()
	r.setTopicConfig(r.source, "cleanup.policy", "compact")
	eventually(r.t, "compaction", func() bool {
		for partition := range partitions {
			r.send(partition, relayedDebezium("u", compactionFiller, 100))
		}
		return !slices.ContainsFunc(readKafka(r.t, r.broker, r.source), func(record *kgo.Record) bool { return record.Offset == offset })
	})
}

func (r *relay) givesBesideFillers(want ...string) {
	r.t.Helper()
	r.catchUp()
	expectLines(r.t, slices.DeleteFunc(r.changes(), func(line string) bool { return strings.Contains(line, "id:99") }), want)
}

func TestKafkaSourceStopsWhereCompactionMayHaveRemovedADelete(t *testing.T) {
	r := newCompactedRelay(t, 2, "1")
	r.send(0, relayedDebezium("c", 1, 1))
	r.send(1, relayedDebezium("c", 2, 2))
	r.gives("c {id:1}", "c {id:2}")
	// The first partition loses a part of a batch, and the second whole ones.
	r.send(0, relayedDebezium("c", 3, 3), relayedDebezium("d", 1, 4), `{"id":1}`)
	r.send(1, relayedDebezium("u", 2, 5))
	r.send(1, relayedDebezium("d", 2, 6))
	r.send(1, `{"id":2}`)
	r.compactAway(2, 3)

	r.attempt().exits(1, "partition 0", "may have lost deletes", "from offset 2 on")
	// A seek for another reason does not hide it.
	tailrace(t, nil, r.arguments("seek", r.source+":0:2")...).exits(0)
	r.attempt().exits(1, "partition 0", "may have lost deletes")
	r.seekAsTold(r.attempt().exits(1, r.source+":0:2,"+r.source+":1:1`"))
	r.givesBesideFillers("c {id:1}", "c {id:2}")

	first := *r
	first.feed = relayFeed(t, r.broker, r.source)
	first.givesBesideFillers("c {id:3}")
}

func TestKafkaSourcePassesWhatCompactionRemovesWithinItsRetention(t *testing.T) {
	r := newCompactedRelay(t, 1, "1800000")
	r.send(0, relayedDebezium("c", 1, 1))
	r.gives("c {id:1}")
	r.send(0, relayedDebezium("u", 1, 2), relayedDebezium("d", 1, 3), `{"id":1}`)
	r.compactAway(1, 2)
	r.givesBesideFillers("c {id:1}", "d {id:1}")
}

func TestKafkaSourceTakesNoMarkerOrAbortedMessageForALostDelete(t *testing.T) {
	r := newCompactedRelay(t, 1, "0")
	r.send(0, relayedDebezium("c", 1, 1))
	r.gives("c {id:1}")
	must(t, openTransaction(t, r.broker, r.source, r.source, "key").EndTransaction(t.Context(), kgo.TryAbort))
	r.send(0, relayedDebezium("c", 2, 2))
	eventually(t, "the message behind the transaction", func() bool { r.catchUp(); return len(r.changes()) > 1 })
	r.gives("c {id:1}", "c {id:2}")
}
