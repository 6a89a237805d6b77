package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	defaultMaxBytes = 1048588
	// maxRequestBytes is the brokers' default socket.request.max.bytes.
	maxRequestBytes = 100 << 20
	// The most that the wire format adds to a batch of one record, and to each header.
	recordFraming, headerFraming = 100, 8
)

var errClosed = errors.New("the sink is closed")

// writer produces with one epoch. It never recovers from an error: it dies, and the engine opens another.
type writer struct {
	sink              *Sink
	control, producer *kgo.Client
	partitioner       *partitioner
	life              context.Context
	die               context.CancelCauseFunc
	closed            chan struct{}
	inTransaction     bool

	// limits holds each known topic's max.message.bytes. The client reads it from goroutines of its own.
	limits  sync.Map
	flights sync.Pool
}

func newWriter(s *Sink, control *kgo.Client) (_ *writer, err error) {
	w := &writer{sink: s, control: control, partitioner: &partitioner{logger: s.config.Logger}, closed: make(chan struct{})}
	options := []kgo.Opt{
		kgo.RecordPartitioner(w.partitioner), codecs[s.config.Compression],
		kgo.ProducerLinger(time.Millisecond), kgo.StopProducerOnDataLossDetected(), kgo.UnknownTopicRetries(20),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return int32(w.limit(topic)) }),
		kgo.MaxBufferedRecords(1 << 30), // the engine bounds what is in flight, in bytes
	}
	if !s.config.AtLeastOnce {
		options = append(options, kgo.TransactionalID(s.transactionalID()), kgo.TransactionTimeout(max(time.Minute, 2*s.config.Timeout)))
	}
	if w.producer, err = s.newClient(options...); err != nil {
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

func (w *writer) limit(topic string) int {
	if limit, known := w.limits.Load(topic); known {
		return limit.(int)
	}
	return defaultMaxBytes
}

// fence starts a new producer epoch. The broker answers once it has finished the last epoch's transaction.
func (w *writer) fence(ctx context.Context) error {
	if w.sink.config.AtLeastOnce {
		return nil
	}
	_, _, err := w.producer.ProducerID(ctx)
	if errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, context.DeadlineExceeded) {
		return change.Transientf("start a Kafka transaction: %w: the cluster needs as many brokers as its transaction.state.log.replication.factor; "+
			"for one without transactions use --with delivery=at-least-once", err)
	}
	return w.sink.explain("start a Kafka transaction", err)
}

func (w *writer) Life() context.Context { return w.life }

func (w *writer) Close() error {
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
func (w *writer) watchdog() *time.Timer {
	return time.AfterFunc(w.sink.config.Timeout, func() {
		w.die(w.sink.explain("write to Kafka", fmt.Errorf("no answer in %s", w.sink.config.Timeout)))
	})
}

func (w *writer) beginTransaction() error {
	if w.sink.config.AtLeastOnce || w.inTransaction {
		return nil
	}
	w.inTransaction = true
	return w.sink.explain("start a Kafka transaction", w.producer.BeginTransaction())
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
	// Every record is checked before any is sent, so that none overtakes one that is too large.
	if err := w.prepare(ctx, f, d.Messages); err != nil {
		return w.fail(err)
	}
	if err := w.beginTransaction(); err != nil {
		return w.fail(err)
	}
	records, watchdog := f.records, w.watchdog()
	unacked := len(records) // the client runs promises one at a time
	promise := func(r *kgo.Record, err error) {
		if err != nil {
			w.die(w.sink.explain("write to topic "+r.Topic, err))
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

func (w *writer) prepare(ctx context.Context, f *flight, messages *change.Messages) (err error) {
	f.records, f.headers = slices.Grow(f.records[:0], len(messages.List)), f.headers[:0]
	for _, h := range messages.Headers {
		f.headers = append(f.headers, kgo.RecordHeader{Key: h.Name, Value: messages.Key(h.Value)})
	}
	now, topic, limit := time.Now(), "", 0
	for _, m := range messages.List {
		if m.Topic != topic {
			topic = m.Topic
			if limit, err = w.prepareTopic(ctx, topic); err != nil {
				return err
			}
		}
		r := kgo.Record{Topic: topic, Key: messages.Key(m.Key), Value: messages.Value(m.Value), Headers: f.headers[m.Headers.Start:m.Headers.End], Timestamp: now}
		size := recordFraming + len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			size += headerFraming + len(h.Key) + len(h.Value)
		}
		if size > limit {
			return fmt.Errorf("a record for topic %s is too large: it takes %d bytes and the limit is %d: "+
				"raise the topic's max.message.bytes (up to %d) and run again; nothing is lost", topic, size, limit, maxRequestBytes)
		}
		f.records = append(f.records, r)
	}
	return nil
}

// prepareTopic returns the topic's size limit, creating the topic on its first use.
func (w *writer) prepareTopic(ctx context.Context, topic string) (int, error) {
	if limit, known := w.limits.Load(topic); known {
		return limit.(int), nil
	}
	defer w.watchdog().Stop()
	facts, err := w.sink.ensureTopic(ctx, w.control, topic, w.sink.config.Partitions, nil)
	if err != nil {
		return 0, err
	}
	limit := min(max(facts.maxBytes, 512), maxRequestBytes-4096) // the client's own bounds
	w.limits.Store(topic, limit)
	return limit, nil
}

// Commit ends the transaction. If that fails its outcome is unknown, and only the next Open can tell.
func (w *writer) Commit(ctx context.Context, _ change.Mark, entries []change.Entry) error {
	defer w.watchdog().Stop()
	defer context.AfterFunc(ctx, func() { w.die(context.Cause(ctx)) })()
	if err := w.beginTransaction(); err != nil {
		return w.fail(err)
	}
	var records []*kgo.Record
	for _, entry := range slices.Concat(w.partitioner.takeEntries(), entries) {
		records = append(records, &kgo.Record{Topic: w.sink.stateTopic(), Partition: pinned, Key: []byte(entry.Key), Value: entry.Value})
	}
	err := w.producer.ProduceSync(w.life, records...).FirstErr()
	if err == nil && !w.sink.config.AtLeastOnce {
		w.inTransaction = false
		err = w.producer.EndTransaction(w.life, kgo.TryCommit)
	}
	if err != nil {
		return w.fail(w.sink.explain("commit to Kafka", err))
	}
	return nil
}
