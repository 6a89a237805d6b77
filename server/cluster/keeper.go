package cluster

import (
	"cmp"
	"context"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/sink/kafka"
)

// Keep returns a sink whose state is in a compacted topic, for one that would keep it on this node's disk. What that acknowledges
// must be durable already, since it is never committed.
func (c *Cluster) Keep(feed string, sink change.Sink) (change.Sink, error) {
	config := c.config.Kafka
	config.Feed, config.Replicas = c.qualified("feed."+feed), c.replicas
	state, err := kafka.New(config)
	return &keptSink{state, sink, c}, err
}

type stateSink interface {
	change.Sink
	change.Store
}

type keptSink struct {
	stateSink
	events  change.Sink
	cluster *Cluster
}

func (s *keptSink) Traits() change.Traits { return s.events.Traits() }

func (s *keptSink) Check(ctx context.Context) change.Problems {
	found := s.stateSink.Check(ctx)
	if store, can := s.events.(change.Store); can {
		found = append(found, store.Check(ctx)...)
	}
	return found
}

// Open fences last, so that a node which cannot reach the endpoint does not stop one that can.
func (s *keptSink) Open(ctx context.Context) (change.Writer, change.State, error) {
	lease, err := s.cluster.checkLease()
	if err != nil {
		return nil, nil, err
	}
	events, _, err := s.events.Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	keeper, state, err := s.stateSink.Open(ctx)
	if err != nil {
		_ = events.Close()
		return nil, nil, err
	}
	w := &keptWriter{keeper.(change.Inbox), keeper, events, s.cluster, life.New(), make(chan error, 1)}
	go w.watch(lease)
	return w, state, nil
}

// keptWriter lives only while the node has its lease, since the endpoint cannot refuse a node that has been replaced.
type keptWriter struct {
	change.Inbox
	keeper, events change.Writer
	cluster        *Cluster
	life           *life.Life
	eventsClosed   chan error
}

// watch drops what is queued for the endpoint as soon as anything ends.
func (w *keptWriter) watch(lease context.Context) {
	ended := lease
	select {
	case <-lease.Done():
	case <-w.life.Done():
	case <-w.keeper.Life().Done():
		ended = w.keeper.Life()
	case <-w.events.Life().Done():
		ended = w.events.Life()
	}
	w.life.Die(context.Cause(ended))
	w.eventsClosed <- w.events.Close()
	close(w.eventsClosed)
}

func (w *keptWriter) Write(ctx context.Context, d change.Delivery) error {
	if _, err := w.cluster.checkLease(); err != nil {
		w.life.Die(err)
		return context.Cause(w.life)
	}
	if err := w.events.Write(ctx, d); err != nil {
		return cmp.Or(context.Cause(w.life), err)
	}
	return nil
}

func (w *keptWriter) Commit(ctx context.Context, _ change.Mark, entries []change.Entry) error {
	return w.life.Unless(func() error { return w.keeper.Commit(ctx, change.Mark{}, entries) })
}

func (w *keptWriter) Life() context.Context { return w.life }

func (w *keptWriter) Close() error {
	w.life.End()
	return cmp.Or(<-w.eventsClosed, w.keeper.Close())
}
