package feed

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/panics"
)

// SignalChannel brings signals from outside the database.
type SignalChannel interface {
	// Listen runs until ctx ends or it fails. Each time that it has read all there is, it calls hear with the place after that.
	// The place to begin at is nil for a feed that has none yet.
	Listen(ctx context.Context, place *int64, hear func(next int64, signals []Signal)) error
}

// heard passes a channel's signals to the batcher.
type heard struct {
	news    atomic.Bool
	mu      sync.Mutex
	signals []Signal
	next    *int64
}

// listen hears the signals that are there before it returns, so that no run can catch up without them.
func (b *batcher) listen() error {
	channel, h := b.config.Snapshots.Channel, &b.signalling.heard
	if channel == nil || b.copier == nil || !b.delivers() {
		return nil
	}
	h.next = b.copies.Heard
	first, once := make(chan error, 1), sync.Once{}
	hear := func(next int64, signals []Signal) {
		h.mu.Lock()
		defer h.mu.Unlock()
		isFirst := false
		if once.Do(func() { isFirst = true }); len(signals) > 0 || h.next == nil || *h.next != next {
			h.signals, h.next = append(h.signals, signals...), &next
			if h.news.Store(true); !isFirst {
				b.source.Wake()
			}
		}
		if isFirst {
			first <- nil
		}
	}
	fail := func(err error) {
		once.Do(func() { first <- err })
		if b.reading.Err() == nil {
			b.pipeline.fail(err)
		}
	}
	place := h.next
	go panics.Report(fail, func() { fail(channel.Listen(b.reading, place, hear)) })
	return <-first
}

// takeHeard moves the signals into the checkpoint, together with the place after them.
func (b *batcher) takeHeard() {
	h := &b.signalling.heard
	if !h.news.Swap(false) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.signals {
		b.takeSignal(s)
	}
	h.signals, b.copies.Heard, b.moved = nil, h.next, true
}
