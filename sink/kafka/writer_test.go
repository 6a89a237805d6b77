package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSink(t *testing.T, broker string, config Config) *Sink {
	t.Helper()
	config.URL, config.Feed, config.Timeout, config.Logger = "kafka://"+broker, rand.Text(), time.Minute, slog.Default()
	sink, err := New(config)
	must(t, err)
	return sink
}

func open(t *testing.T, broker string, config Config) *writer {
	t.Helper()
	w, _, err := newSink(t, broker, config).Open(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w.(*writer)
}

func fakeBroker(t *testing.T, options ...kfake.Opt) *kfake.Cluster {
	t.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.DefaultNumPartitions(1))...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// noise is messages of incompressible bytes, each with a key of 200 and a header of 1 + 200.
func noise(topic string, count, valueSize int) *change.Messages {
	key := change.Range{End: 200}
	m := &change.Messages{Keys: make([]byte, key.End), Values: make([]byte, count*valueSize), Headers: []change.Header{{Name: "h", Value: key}}}
	_, _ = rand.Read(m.Keys)
	_, _ = rand.Read(m.Values)
	for i := range count {
		m.List = append(m.List, change.Message{Topic: topic, Key: key, Value: change.Range{Start: i * valueSize, End: (i + 1) * valueSize}, Headers: change.Range{End: 1}})
	}
	return m
}

// deliver writes, and waits for the ack or the writer's death.
func deliver(w *writer, messages *change.Messages) error {
	acked := make(chan struct{})
	if w.Write(context.Background(), change.Delivery{Messages: messages, Ack: func(change.Mark) { close(acked) }, Reject: func(r change.Rejection) error { return r.Reason }}) == nil {
		select {
		case <-acked:
		case <-w.life.Done():
		}
	}
	return context.Cause(w.life)
}

func TestAgainstARealBroker(t *testing.T) {
	broker, err := testserver.StartKafka(testserver.KafkaOptions{})
	must(t, err)
	defer broker.Close()

	for codec := range codecs() {
		t.Run("the largest record that passes the check is taken with "+codec, func(t *testing.T) {
			w := open(t, broker.Addr(), Config{Compression: codec})
			largest := defaultMaxBytes - recordFraming - headerFraming - 200 - 1 - 200
			must(t, deliver(w, noise(codec, 2, largest)))
			must(t, deliver(w, noise(codec, 3000, 1000))) // several full batches
			if err := deliver(w, noise(codec, 1, largest+1)); err == nil || !strings.Contains(err.Error(), "takes 1048589 bytes and the limit is 1048588") {
				t.Fatalf("one byte more gave %v", err)
			}
		})
	}

	t.Run("a message chooses its partition and time", func(t *testing.T) { testPlacements(t, broker.Addr()) })
	t.Run("a message for every topic misses none, also after a restart", func(t *testing.T) { testEveryTopic(t, broker.Addr()) })

	t.Run("a replaced writer cannot commit, even without transactions", func(t *testing.T) {
		for _, atLeastOnce := range []bool{false, true} {
			old := open(t, broker.Addr(), Config{Compression: "none", AtLeastOnce: atLeastOnce})
			for range 2 {
				sink, err := New(old.sink.config)
				must(t, err)
				successor, state, err := sink.Open(t.Context())
				must(t, err)
				must(t, successor.Close())
				if old.Commit(t.Context(), change.Mark{}, []change.Entry{{Key: change.CheckpointKey, Value: []byte("old")}}) == nil || len(state) > 0 {
					t.Fatalf("the commit passed, or left the state %q", state)
				}
			}
		}
	})

	t.Run("the last commit is visible once the writer is closed", func(t *testing.T) {
		admin := open(t, broker.Addr(), Config{Compression: "none"}).admin
		for range 20 {
			w := open(t, broker.Addr(), Config{Compression: "none", Partitions: 30})
			for range 30 {
				must(t, deliver(w, noise("visible", 1, 10)))
			}
			must(t, w.Commit(t.Context(), change.Mark{}, []change.Entry{{Key: change.CheckpointKey, Value: []byte("1")}}))
			must(t, w.Close())
			stable, err := admin.ListCommittedOffsets(t.Context(), w.sink.stateTopic())
			// The tombstone that Open reads up to, the partition count, the checkpoint and the marker.
			if end := stable[w.sink.stateTopic()][statePartition].Offset; err != nil || end != 4 {
				t.Fatalf("the last stable offset is %d, want 4: %v", end, err)
			}
		}
	})

	t.Run("no allocation for each record", func(t *testing.T) {
		const count = 20000
		w, messages := open(t, broker.Addr(), Config{Compression: "lz4"}), noise("allocations", count, 10)
		if allocations := testing.AllocsPerRun(5, func() { must(t, deliver(w, messages)) }); allocations > count/10 {
			t.Fatalf("%v allocations for %d records", allocations, count)
		}
	})
}

func TestNothingIsSentAfterARefusedBatch(t *testing.T) {
	for name, atLeastOnce := range map[string]bool{"exactly once": false, "at least once": true} {
		t.Run(name, func(t *testing.T) {
			cluster := fakeBroker(t)
			w := open(t, cluster.ListenAddrs()[0], Config{Compression: "none", AtLeastOnce: atLeastOnce})
			// A slow ack holds back the client's promises, the refused batch's among them.
			acking, release := make(chan struct{}), make(chan struct{})
			defer close(release)
			must(t, w.Write(t.Context(), change.Delivery{Messages: noise("t", 1, 10), Ack: func(change.Mark) {
				close(acking)
				<-release
			}}))
			<-acking
			cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "t", Err: kerr.InvalidRecord})
			var err error
			for tries := 0; err == nil && tries < 1000; tries++ {
				err = w.Write(t.Context(), change.Delivery{Messages: noise("t", 1, 10), Ack: func(change.Mark) {}})
				time.Sleep(5 * time.Millisecond)
			}
			if !errors.Is(err, kerr.InvalidRecord) || !strings.Contains(err.Error(), "write to topic t:") {
				t.Errorf("the writer went on, or failed with %v", err)
			}
			client, err := w.sink.cluster.NewClient()
			must(t, err)
			defer client.Close()
			ends, err := kadm.NewClient(client).ListEndOffsets(t.Context(), "t")
			if end := ends["t"][0].Offset; err != nil || end != 1 {
				t.Fatalf("the topic has %d records, want only the one before the refusal: %v", end, err)
			}
		})
	}
}

func TestBrokerThatLacksTheTransactionRequestsIsRefused(t *testing.T) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.InitProducerID), -1)
	broker := fakeBroker(t, kfake.MaxVersions(versions)).ListenAddrs()[0]
	_, _, err := newSink(t, broker, Config{Compression: "none"}).Open(t.Context())
	if !errors.Is(err, change.ErrConfig) || !strings.Contains(err.Error(), "delivery=at-least-once") {
		t.Fatalf("got %v", err)
	}
}

func TestURLs(t *testing.T) {
	for url, want := range map[string][]string{
		"kafka://a":                     {"a:9092"},
		"kafka://a:1,b, kafka://[::1]/": {"a:1", "b:9092", "[::1]:9092"},
		"kafka://u:se,c%2Fret@a:1,b:2":  {"a:1", "b:2"},
		"kafka://":                      nil,
		"kafka://a/topic":               nil,
		"kafka://a?acks=1":              nil,
		"kafka://a:0":                   nil,
		"kafka://a,b:65536":             nil,
		"kafka://u:se,c/ret@a":          nil,
	} {
		config := Config{URL: url}
		got, err := config.parseURL()
		if !slices.Equal(got, want) || (err == nil) != (want != nil) || err != nil && strings.Contains(err.Error(), "se,c") {
			t.Errorf("%s gave %v, %v; want %v", url, got, err, want)
		}
		if config.User != "" && config.Password != "se,c/ret" {
			t.Errorf("%s gave the password %q", url, config.Password)
		}
	}
}
