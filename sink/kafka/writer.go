package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	partitioner       *partitioner
	life              context.Context
	die               context.CancelCauseFunc
	closed            chan struct{}
	inTransaction     bool
	committed         atomic.Bool
	claimChecked      atomic.Pointer[time.Time]

	// The client reads topics from goroutines of its own.
	topicsMu sync.Mutex
	topics   map[string]topicFacts
	flights  sync.Pool
}

func newWriter(s *Sink) (_ *writer, err error) {
	w := &writer{sink: s, partitioner: &partitioner{logger: s.config.Logger}, closed: make(chan struct{}), topics: map[string]topicFacts{}}
	w.control, err = s.newClient(kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		codecs["none"], kgo.UnknownTopicRetries(-1))
	if err != nil {
		return nil, err
	}
	w.admin = kadm.NewClient(w.control)
	options := []kgo.Opt{
		kgo.RecordPartitioner(w.partitioner), codecs[s.config.Compression], kgo.WithLogger(refusalWatch{w}),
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
	if w.producer, err = s.newClient(options...); err != nil {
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

// flight is a delivery's records, from Produce to the last of their acks.
type flight struct {
	records []kgo.Record
	headers []kgo.RecordHeader
}

func (w *writer) Write(ctx context.Context, d change.Delivery) error {
	f, _ := w.flights.Get().(*flight)
	if f == nil {
		f = new(flight)
	}
	// Every record is checked before any is sent, so that none overtakes one that the topic would refuse.
	if err := w.prepare(ctx, f, d.Messages); err != nil {
		return w.fail(err)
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

func (w *writer) prepare(ctx context.Context, f *flight, messages *change.Messages) error {
	f.records, f.headers = slices.Grow(f.records[:0], len(messages.List)), f.headers[:0]
	for _, h := range messages.Headers {
		f.headers = append(f.headers, kgo.RecordHeader{Key: h.Name, Value: messages.Key(h.Value)})
	}
	now, topic, limit, compacted := time.Now(), "", 0, false
	for _, m := range messages.List {
		if m.Topic != topic {
			facts, err := w.prepareTopic(ctx, m.Topic)
			if err != nil {
				return err
			}
			topic, limit, compacted = m.Topic, facts.recordLimit(), facts.compacted()
		}
		r := kgo.Record{Topic: topic, Key: messages.Key(m.Key), Value: messages.Value(m.Value), Headers: f.headers[m.Headers.Start:m.Headers.End], Timestamp: now}
		if m.Ordered {
			r.Partition = pinned
		}
		size := recordFraming + len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			size += headerFraming + len(h.Key) + len(h.Value)
		}
		if size > limit || compacted && r.Key == nil {
			return w.refuse(ctx, topic, size)
		}
		f.records = append(f.records, r)
	}
	return nil
}

// prepareTopic creates a topic on its first use.
func (w *writer) prepareTopic(ctx context.Context, topic string) (topicFacts, error) {
	if facts, known := w.knownTopic(topic); known {
		return facts, nil
	}
	facts, err := w.lookUpTopic(ctx, topic)
	if err == nil {
		w.topicsMu.Lock()
		defer w.topicsMu.Unlock()
		w.topics[topic] = facts
	}
	return facts, err
}

func (w *writer) lookUpTopic(ctx context.Context, topic string) (topicFacts, error) {
	defer w.watchdog("describe topic " + topic).Stop()
	defer w.dieWith(ctx)()
	return w.ensureTopic(topic, w.sink.config.Partitions, nil)
}

// refuse says why a topic cannot take a record, unless its settings have changed since the writer read them.
func (w *writer) refuse(ctx context.Context, topic string, size int) error {
	known, _ := w.knownTopic(topic)
	switch facts, err := w.lookUpTopic(ctx, topic); {
	case err != nil:
		return err
	case facts != known:
		return change.Transientf("the settings of topic %s have changed", topic)
	case size > maxRecordBytes:
		return fmt.Errorf("a record for topic %s is too large: it takes %d bytes and no request can carry more than %d: "+
			"leave the table out with --tables and run again", topic, size, maxRecordBytes)
	case size > facts.recordLimit():
		return fmt.Errorf("a record for topic %s is too large: it takes %d bytes and the limit is %d: "+
			"raise the topic's max.message.bytes and run again; nothing is lost", topic, size, facts.recordLimit())
	}
	return fmt.Errorf("write to topic %s: %s", topic, keylessFix)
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
