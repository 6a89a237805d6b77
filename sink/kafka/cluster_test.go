package kafka

import (
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/change"
)

func fakeCluster(t *testing.T, brokers int) *kfake.Cluster {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(brokers), kfake.DefaultNumPartitions(4))
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func checkpoint(value string) []change.Entry {
	return []change.Entry{{Key: change.CheckpointKey, Value: []byte(value)}}
}

func TestNoTopicIsLeftWithOneCopyByTheBrokersDefault(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		brokers, usual, given int
		want                  string
	}{
		{brokers: 5, usual: 1, want: `3 "2"`},
		{brokers: 2, usual: 1, want: `2 ""`},
		{brokers: 1, usual: 1, want: `-1 ""`},
		{brokers: 3, usual: 2, want: `-1 ""`},
		{brokers: 3, usual: 1, given: 1, want: `1 ""`},
		{brokers: 3, usual: 1, given: -1, want: `-1 ""`},
	} {
		cluster, made := fakeCluster(t, c.brokers), make(chan string, 8)
		cluster.ControlKey(int16(kmsg.CreateTopics), func(r kmsg.Request) (kmsg.Response, error, bool) {
			cluster.KeepControl()
			request := r.(*kmsg.CreateTopicsRequest)
			topic, answer, inSync := request.Topics[0], r.ResponseKind().(*kmsg.CreateTopicsResponse), ""
			if request.ValidateOnly {
				answer.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic, ReplicationFactor: int16(c.usual)}}
				return answer, nil, true
			}
			for _, setting := range topic.Configs {
				if setting.Name == "min.insync.replicas" {
					inSync = *setting.Value
				}
			}
			made <- fmt.Sprintf("%d %q", topic.ReplicationFactor, inSync)
			return nil, nil, false
		})
		must(t, deliver(open(t, cluster.ListenAddrs()[0], Config{Compression: "none", Replicas: c.given}), noise("t", 1, 10)))
		if state, events := <-made, <-made; state != c.want || events != c.want {
			t.Errorf("%+v: the state's topic has %s, and the events' %s", c, state, events)
		}
	}
}

func TestAStateThatTakesLongerThanTheTimeoutIsRead(t *testing.T) {
	t.Parallel()
	const timeout, fetches = 3 * time.Second, 16
	cluster := fakeBroker(t)
	w := open(t, cluster.ListenAddrs()[0], Config{Compression: "none"})
	for range fetches {
		must(t, w.Commit(t.Context(), change.Mark{}, checkpoint(string(noise("", 1, 600<<10).Values))))
	}
	must(t, w.Commit(t.Context(), change.Mark{}, checkpoint("last")))
	must(t, w.Close())
	cluster.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		time.Sleep(timeout/fetches + 20*time.Millisecond)
		return nil, nil, false
	})
	config := w.sink.config
	config.Timeout = timeout
	sink, err := New(config)
	must(t, err)
	next, state, err := sink.Open(t.Context())
	must(t, err)
	defer next.Close()
	if len(state) != 1 || string(state[change.CheckpointKey]) != "last" {
		t.Errorf("got %.40q", state)
	}
}

func TestCommitsOutliveMovesOfLeadersAndCoordinators(t *testing.T) {
	t.Parallel()
	cluster := fakeCluster(t, 3)
	w := open(t, cluster.ListenAddrs()[0], Config{Compression: "none"})
	var last string
	for range 10 {
		last = rand.Text()
		must(t, deliver(w, noise("t", 5, 10)))
		cluster.ShufflePartitionLeaders()
		cluster.RehashCoordinators()
		must(t, w.Commit(t.Context(), change.Mark{}, checkpoint(last)))
		must(t, w.checkClaim())
	}
	// This is what the first commit meets after a week without any.
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.InvalidProducerIDMapping})
	must(t, deliver(w, noise("t", 5, 10)))
	if err := w.Commit(t.Context(), change.Mark{}, checkpoint("expired")); !errors.Is(err, change.ErrTransient) {
		t.Fatalf("a commit under an id that has expired gave %v", err)
	}
	next, state, err := w.sink.Open(t.Context())
	must(t, err)
	defer next.Close()
	var count int
	must(t, w.sink.ReadTopics(t.Context(), []string{"t"}, change.Offsets{}, func(*change.Record) error { count++; return nil }))
	if got := string(state[change.CheckpointKey]); got != last || count != 50 {
		t.Errorf("the checkpoint is %q, not %q, or the topic has %d records, not 50", got, last, count)
	}
}
