package kafka

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	defaultMaxBytes = 1048588
	// maxRecordBytes fits in a request of the brokers' default socket.request.max.bytes.
	maxRecordBytes = 100<<20 - 4096
	// The most that the wire format adds to a batch of one record, and to each header.
	recordFraming, headerFraming = 100, 8
)

var errClosed = errors.New("the sink is closed")

// writer produces with one epoch. It never recovers from an error: it dies, and the engine opens another.
type writer struct {
	sink *Sink
	// producer writes events and commits, and control does all else.
	control, producer *kgo.Client
	admin             *kadm.Client
	advertised        []string
	life              context.Context
	die               context.CancelCauseFunc
	closed            chan struct{}
	inTransaction     bool
	committed         atomic.Bool
	claimChecked      atomic.Pointer[time.Time]
	inbox             inbox
	// patience kills a writer that is still being set up.
	patience *time.Timer
	// usualReplicas is the brokers' default, once they have told it.
	usualReplicas int

	// The client reads topics from goroutines of its own.
	topicsMu sync.Mutex
	topics   map[string]topicFacts
	flights  sync.Pool

	// savedCounts has each topic's partition count, as Open found it in the state.
	savedCounts map[string]int
	// used has the topics that the feed has used, each with the time at which it was last seen to exist.
	used map[string]time.Time
	// notes are the writer's own entries for the next commit.
	notesMu sync.Mutex
	notes   []change.Entry
}

func newWriter(s *Sink) (_ *writer, err error) {
	w := &writer{sink: s, closed: make(chan struct{}), topics: map[string]topicFacts{}, used: map[string]time.Time{}}
	w.control, err = s.cluster.NewClient(kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		codecs()["none"], kgo.UnknownTopicRetries(-1))
	if err != nil {
		return nil, err
	}
	w.admin = kadm.NewClient(w.control)
	options := []kgo.Opt{
		kgo.RecordPartitioner(partitioner{w}), codecs()[s.config.Compression], kgo.WithLogger(refusalWatch{w}),
		kgo.ProducerLinger(time.Millisecond), kgo.StopProducerOnDataLossDetected(), kgo.UnknownTopicRetries(-1),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			facts, _ := w.knownTopic(topic)
			return int32(facts.recordLimit())
		}),
		kgo.MaxBufferedRecords(1 << 30), // the engine bounds what is in flight, in bytes
	}
	if !s.config.AtLeastOnce {
		options = append(options, kgo.TransactionalID(s.transactionalID()), kgo.TransactionTimeout(s.transactionTimeout()))
	}
	if w.producer, err = s.cluster.NewClient(options...); err != nil {
		w.control.Close()
		return nil, err
	}
	w.life, w.die = context.WithCancelCause(context.Background())
	// Only closing the client ends a request that is in flight.
	context.AfterFunc(w.life, func() {
		w.producer.Close()
		w.control.Close()
		close(w.closed)
	})
	return w, nil
}

func (w *writer) knownTopic(topic string) (topicFacts, bool) {
	w.topicsMu.Lock()
	defer w.topicsMu.Unlock()
	if facts, known := w.topics[topic]; known {
		return facts, true
	}
	return topicFacts{maxBytes: defaultMaxBytes}, false
}

func (w *writer) Life() context.Context { return w.life }

func (w *writer) Close() error {
	w.awaitVisible()
	w.die(errClosed)
	<-w.closed
	return nil
}

// fail kills the writer and returns what killed it, which may be an earlier failure.
func (w *writer) fail(err error) error {
	w.die(err)
	return context.Cause(w.life)
}

// watchdog kills the writer unless it is stopped in time.
func (w *writer) watchdog(doing string) *time.Timer {
	return time.AfterFunc(w.sink.config.Timeout, func() { w.die(w.explain(doing, w.sink.silence())) })
}

// dieWith kills the writer if ctx ends before stop is called.
func (w *writer) dieWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { w.die(context.Cause(ctx)) })
}

func (w *writer) Write(ctx context.Context, d change.Delivery) error {
	f, _ := w.flights.Get().(*flight)
	if f == nil {
		f = new(flight)
	}
	// Every record is checked before any is sent, so that none overtakes one that the topic would refuse.
	if err := w.prepare(ctx, f, d); err != nil {
		return w.fail(err)
	}
	if len(f.records) == 0 { // a message for every topic, of which there is none yet
		d.Ack(change.Mark{})
		return nil
	}
	if err := w.begin(); err != nil {
		return w.fail(err)
	}
	records, watchdog := f.records, w.watchdog("write to Kafka")
	unacked := len(records) // the client runs promises one at a time
	promise := func(r *kgo.Record, err error) {
		if err != nil {
			w.die(w.explain("write to topic "+r.Topic, err))
		} else if unacked--; unacked == 0 {
			watchdog.Stop()
			w.flights.Put(f)
			d.Ack(change.Mark{})
		}
	}
	for i := range records {
		if w.life.Err() != nil {
			break
		}
		w.producer.Produce(w.life, &records[i], promise)
	}
	return context.Cause(w.life)
}

// Commit ends the transaction. If that fails its outcome is unknown, and only the next Open can tell.
func (w *writer) Commit(ctx context.Context, _ change.Mark, entries []change.Entry) error {
	defer w.watchdog("commit to Kafka").Stop()
	defer w.dieWith(ctx)()
	store := func() error { return w.store(entries) }
	var err error
	if w.sink.config.AtLeastOnce {
		// The first check keeps an old checkpoint off a successor's. The second keeps the source from being confirmed
		// past the checkpoint that a successor has read.
		err = inTurn(w.checkClaim, store, w.checkClaim)
	} else {
		err = inTurn(w.begin, store, w.endTransaction)
	}
	if err != nil {
		return w.fail(err)
	}
	return nil
}

// inTurn runs steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
