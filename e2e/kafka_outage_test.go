package e2e

import (
	"net"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestKafkaOutages(t *testing.T) {
	broker := own(testserver.StartKafka(testserver.KafkaOptions{Proxied: true}))(t)
	proxiedFeed := func(t *testing.T, flags ...string) *feed {
		f := kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), broker.Addr(), flags...)
		f.to = "kafka://" + broker.Proxy.Addr()
		return f
	}

	t.Run("a cold broker takes the first transaction", func(t *testing.T) {
		f := proxiedFeed(t)
		running := f.start().awaitStreaming()
		f.db.insertIDs(1, 3)
		f.awaitRecords(3)
		stopUndisturbed(running)
		f.expect(inserted(1, 3)...)
	})

	t.Run("answers cut off with batches in flight keep order and repeat nothing", func(t *testing.T) {
		forEachDelivery(t, func(t *testing.T, delivery ...string) {
			f := proxiedFeed(t, delivery...)
			running := f.start().awaitStreaming()
			for round := range 10 {
				broker.Proxy.CutAfter(1 + 60*round)
				f.db.insertIDs(round*4000, round*4000+3999)
			}
			f.awaitRecords(40000)
			running.signal(syscall.SIGTERM)
			running.exits(0)
			f.expect(inserted(0, 39999)...)
		})
	})

	t.Run("a frozen broker is given up and found again", func(t *testing.T) {
		f := proxiedFeed(t, "--with", "timeout=2s")
		running := f.start().awaitStreaming()
		f.db.insertIDs(1, 100)
		f.awaitRecords(100)
		must(t, syscall.Kill(broker.PID(), syscall.SIGSTOP))
		defer func() { _ = syscall.Kill(broker.PID(), syscall.SIGCONT) }()
		f.db.insertIDs(101, 200)
		running.awaitLog("no answer in 2s", 1)
		must(t, syscall.Kill(broker.PID(), syscall.SIGCONT))
		f.db.insertIDs(201, 300)
		f.awaitRecords(300)
		f.expect(inserted(1, 300)...)
	})

	// The timeout is longer than the test's patience, so only the signal can end these processes.
	t.Run("SIGTERM ends a feed whose broker is silent", func(t *testing.T) {
		f := proxiedFeed(t, "--with", "timeout=5m")
		running := f.start().awaitStreaming()
		broker.Proxy.Freeze()
		defer broker.Proxy.Thaw()
		f.db.insertIDs(1, 100)
		connecting := proxiedFeed(t, "--with", "timeout=5m").start()
		proxiedFeed(t, "--with", "timeout=1s").attempt().exits(1, "connect to Kafka", broker.Proxy.Addr())
		connecting.signal(syscall.SIGTERM)
		running.signal(syscall.SIGTERM)
		connecting.exits(0)
		running.exits(1, "the next run delivers them")
		broker.Proxy.Thaw()
		f.catchUp().expect(inserted(1, 100)...)
	})

	t.Run("a silent or absent broker in the list is passed over", func(t *testing.T) {
		f := proxiedFeed(t, "--with", "timeout=6s")
		f.to = "kafka://" + closedAddress(t) + "," + broker.Proxy.Addr() + ",kafka://" + broker.Addr() + "/"
		broker.Proxy.Freeze()
		defer broker.Proxy.Thaw()
		f.catchUp().db.insertIDs(1, 1)
		f.catchUp().expect(inserted(1, 1)...)
	})

	t.Run("a broker killed under load is waited for", func(t *testing.T) {
		f, stopped := proxiedFeed(t, "--with", "timeout=3s"), proxiedFeed(t, "--with", "timeout=3s")
		running, stopping := f.start().awaitStreaming(), stopped.start().awaitStreaming()
		f.db.insertIDs(1, 20000)
		broker.Kill()
		f.db.insertIDs(20001, 20100)
		stopped.db.insertIDs(1, 10)
		stopping.awaitLog("reconnecting", 2).signal(syscall.SIGTERM)
		stopping.exits(0)
		must(t, broker.Start())
		f.db.insertIDs(20101, 20200)
		f.awaitRecords(20200)
		running.signal(syscall.SIGTERM)
		running.exits(0)
		f.expect(inserted(1, 20200)...)
		stopped.catchUp().expect(inserted(1, 10)...)
	})
}

// faultyKafkaFeed writes to a fake broker, for the errors that a real one does not give on demand.
func faultyKafkaFeed(t *testing.T, flags []string, options ...kfake.Opt) (*feed, *kfake.Cluster) {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.DefaultNumPartitions(1))...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return kafkaFeed(idTable(newDatabase(t, sharedMySQL(t))), cluster.ListenAddrs()[0], flags...).catchUp(), cluster
}

func TestKafkaRetriableErrorsKeepOrderAndRepeatNothing(t *testing.T) {
	forEachDelivery(t, func(t *testing.T, delivery ...string) {
		f, cluster := faultyKafkaFeed(t, delivery)
		var faults []*kfake.FaultHandle
		// The last two are answered although the batch was written.
		for i, err := range []*kerr.Error{kerr.NotLeaderForPartition, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.RequestTimedOut} {
			requests := 0
			faults = append(faults, cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: f.topic(), Err: err, Count: 2,
				When: func(kmsg.Request) bool { requests++; return requests > 4+3*i }}))
		}
		f.db.exec(f.db.insertRange("t", 1, 30000, "repeat('x', 500)"))
		f.catchUp().expect(inserted(1, 30000)...)
		for i, fault := range faults {
			if fault.Hits() == 0 {
				t.Errorf("error %d was never given", i)
			}
		}
	})
}

// mutingListener's connections lose what the broker writes while muted is set.
type mutingListener struct {
	net.Listener
	muted *atomic.Bool
}

func (l mutingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return mutingConn{conn, l.muted}, err
}

type mutingConn struct {
	net.Conn
	muted *atomic.Bool
}

func (c mutingConn) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestKafkaCommitWithAnUnknownOutcomeIsReadBack(t *testing.T) {
	for name, committed := range map[string]bool{"the answer is lost": true, "the request is lost": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var muted, written, mended atomic.Bool
			f, cluster := faultyKafkaFeed(t, withOptions("timeout=2s"), kfake.ListenFn(func(network, address string) (net.Listener, error) {
				listener, err := net.Listen(network, address)
				return mutingListener{listener, &muted}, err
			}))
			cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Observe: true, When: func(kmsg.Request) bool { return !written.Swap(true) }})
			cluster.ControlKey(int16(kmsg.EndTxn), func(kmsg.Request) (kmsg.Response, error, bool) {
				cluster.KeepControl()
				failing := !mended.Load() && written.Load()
				muted.Store(failing && committed)
				return nil, nil, failing && !committed
			})
			f.db.insertIDs(1, 5)
			running := f.start().awaitLog("commit to Kafka", 1)
			if stable := cluster.PartitionInfo(f.topic(), 0).LastStableOffset; committed && stable == 0 {
				t.Fatal("the broker has not committed")
			}
			mended.Store(true)
			muted.Store(false)
			f.db.insertIDs(6, 10)
			f.awaitRecords(10)
			running.kill()
			f.catchUp().expect(inserted(1, 10)...)
		})
	}
}

func TestKafkaRefusalsNameTheirFix(t *testing.T) {
	f, cluster := faultyKafkaFeed(t, nil)
	f.db.insertIDs(1, 3)
	for _, c := range []struct {
		request kmsg.Key
		topic   string
		err     *kerr.Error
		code    int
		fix     string
	}{
		{kmsg.InitProducerID, "", kerr.TransactionalIDAuthorizationFailed, 2, "allow this user the transactional id tailrace-" + f.name},
		{kmsg.InitProducerID, "", kerr.InvalidTransactionTimeout, 2, "transaction.max.timeout.ms to 60000"},
		{kmsg.CreateTopics, f.topic(), kerr.PolicyViolation, 2, "create the topic by hand"},
		{kmsg.Produce, f.topic(), kerr.TopicAuthorizationFailed, 2, "allow this user Create, Write"},
		{kmsg.Produce, f.topic(), kerr.MessageTooLarge, 1, "max.message.bytes"},
		{kmsg.Produce, f.topic(), kerr.UnsupportedCompressionType, 2, "compression.type"},
		{kmsg.Produce, f.topic(), kerr.InvalidTimestamp, 1, "clock"},
	} {
		fault := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{c.request}, Topic: c.topic, Err: c.err, Count: -1})
		f.attempt().exits(c.code, c.err.Message, c.fix)
		fault.Remove()
	}
	f.catchUp().expect(inserted(1, 3)...)
}
