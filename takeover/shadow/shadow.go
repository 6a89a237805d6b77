// Package shadow compares the messages that a feed would publish with those that a Debezium connector does.
package shadow

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/takeover"
)

// Config describes a rehearsal.
type Config struct {
	*takeover.Connector
	Postgres bool
	Avro     Avro
	// Patience is how long one side may be silent, or past a message, before it is taken not to have it.
	Patience time.Duration
	// Report hears of each difference, from one goroutine at a time.
	Report func(Difference)
}

// Shadow is the change.Sink of a rehearsal. It keeps the feed's state in memory.
type Shadow struct {
	config Config

	mu      sync.Mutex
	matcher *matcher
	state   change.State
	written int64
	// topics has those that the feed has messages for, and those that Kafka Connect says the connector has used.
	topics map[string]bool
	// abandoned says that the topics are no longer read, so that the feed must not wait for room.
	abandoned bool
	// began has the time of the feed's first change, before which the connector cannot have sent it.
	began chan time.Time
	// ours reads the feed's Avro.
	ours *avroReader
}

// New returns a rehearsal that is ready to Run.
func New(config Config) *Shadow {
	return &Shadow{
		config: config, matcher: newMatcher(time.Now(), config.Patience, config.Postgres, config.Report),
		state: change.State{}, began: make(chan time.Time, 1),
	}
}

// Run runs the feed that writes to the Shadow, and reads the connector's topics until they have answered for all of its
// messages. The feed returns a time before which it has read every commit. The end of ctx is a clean stop.
func (s *Shadow) Run(ctx context.Context, feed func(context.Context) (time.Time, error)) (Summary, error) {
	client, err := s.config.Cluster.Connect(ctx)
	if err != nil {
		return Summary{}, err
	}
	defer client.Close()
	if s.topics, err = s.config.TrackedTopics(ctx); err != nil {
		return Summary{}, err
	}
	// A transform may have changed a heartbeat past knowing.
	maps.DeleteFunc(s.topics, func(topic string, _ bool) bool { return strings.Contains(topic, "heartbeat") })
	s.ours = newAvroReader(ctx, s.config.Avro)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	started, ended := time.Now(), make(chan struct{})
	go func() {
		defer close(ended)
		reached, err := feed(running)
		if err != nil {
			stop(err)
		}
		s.locked(func(x *matcher) { x.end(reached) })
	}()
	stop((&reader{Shadow: s, client: client, theirs: newAvroReader(ctx, s.config.Avro), next: map[place]int64{}}).run(running, started, ended))
	<-ended
	s.matcher.sweep(s.matcher.ours, func(*message) { s.matcher.summary.Unjudged++ })
	if err := context.Cause(running); ctx.Err() == nil && !errors.Is(err, context.Canceled) {
		return s.matcher.summary, err
	}
	return s.matcher.summary, nil
}

func (s *Shadow) locked(work func(*matcher)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work(s.matcher)
}

// Traits implements change.Sink. A message cannot be taken back, so each is committed before more are read again.
func (*Shadow) Traits() change.Traits { return change.Traits{Transactional: true} }

// Peek implements change.Sink.
func (*Shadow) Peek(context.Context) ([]byte, error) { return nil, nil }

// Drop implements change.Sink.
func (*Shadow) Drop(context.Context) error { return nil }

// Open implements change.Sink.
func (s *Shadow) Open(context.Context) (change.Writer, change.State, error) {
	w := &writer{Shadow: s}
	w.life, w.die = context.WithCancel(context.Background())
	return w, maps.Clone(s.state), nil
}

type writer struct {
	*Shadow
	life context.Context
	die  context.CancelFunc
}

func (w *writer) Life() context.Context { return w.life }

func (w *writer) Close() error {
	w.die()
	return nil
}

func (w *writer) Commit(_ context.Context, _ change.Mark, entries []change.Entry) error {
	w.state.Apply(entries)
	return nil
}

func (w *writer) Write(ctx context.Context, d change.Delivery) error {
	if w.written == 0 && len(d.Batch.Txns) > 0 {
		first := time.UnixMicro(d.Batch.Txns[0].CommitTime)
		w.locked(func(x *matcher) { x.began = first.UnixMilli() })
		w.began <- first
	}
	all := d.Messages
	for _, made := range all.List {
		w.written++
		m := &message{topic: made.Topic, key: bytes.Clone(all.Key(made.Key)), value: bytes.Clone(all.Value(made.Value)), placement: made.Partition, order: w.written}
		for _, h := range all.Headers[made.Headers.Start:made.Headers.End] {
			m.addHeader(h.Name, all.Key(h.Value))
		}
		if err := w.ours.rewrite(ctx, m); err != nil {
			return err
		}
		m.identify()
		for !w.offer(m) {
			if !retry.Pause(ctx, 10*time.Millisecond) {
				return ctx.Err()
			}
		}
	}
	d.Ack(change.Mark{})
	return nil
}

func (w *writer) offer(m *message) (taken bool) {
	w.locked(func(x *matcher) {
		if taken = !x.ours.full() || w.abandoned; taken {
			m.arrived, w.topics[m.topic] = time.Now(), true
			x.add(x.ours, m)
		}
	})
	return taken
}
