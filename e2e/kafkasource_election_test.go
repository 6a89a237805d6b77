package e2e

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The fake has no elections that lose messages, so the test answers as a broker does after one.
func TestKafkaSourceStopsAtMessagesThatAnElectionHasReplaced(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in"))
	must(t, err)
	t.Cleanup(cluster.Close)
	// lostEpoch has kept only the offsets before keptEnd.
	var lostEpoch, keptEnd atomic.Int64
	lostEpoch.Store(-2)
	cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		topic := request.(*kmsg.FetchRequest).Topics[0]
		if asked := topic.Partitions[0]; int64(asked.LastFetchedEpoch) != lostEpoch.Load() || asked.FetchOffset <= keptEnd.Load() {
			return nil, nil, false
		}
		partition, answer := kmsg.NewFetchResponseTopicPartition(), request.ResponseKind().(*kmsg.FetchResponse)
		partition.DivergingEpoch.Epoch, partition.DivergingEpoch.EndOffset = int32(lostEpoch.Load()), keptEnd.Load()
		answer.Topics = []kmsg.FetchResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
		return answer, nil, true
	})
	broker := cluster.ListenAddrs()[0]
	r := &relay{relayFeed(t, broker, "in"), "in", kafkaClient(t, broker, kgo.RecordPartitioner(kgo.ManualPartitioner())), time.Now()}
	r.send(0, relayedDebezium("c", 1, 1), relayedDebezium("c", 2, 2), relayedDebezium("c", 3, 3))
	p := r.catchUp().start().awaitStreaming()

	keptEnd.Store(1)
	lostEpoch.Store(int64(cluster.PartitionInfo("in", 0).Epoch))
	p.exits(1, "has lost its offsets 1 to 2", "in:0:1")
	stopped := r.attempt().exits(1, "has lost its offsets 1 to 2")
	lostEpoch.Store(-2)
	r.seekAsTold(stopped)
	r.gives("c {id:1}", "c {id:2}", "c {id:3}", "c {id:2}", "c {id:3}")
}
