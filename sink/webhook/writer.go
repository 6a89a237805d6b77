package webhook

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/bell"
	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/internal/panics"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// writer deals events out by key to lanes, each of which has one request in flight. What concerns more than one key
// goes in single file: through the first lane, while the others are empty.
type writer struct {
	*statedir.Keeper
	config  *Config
	sink    *Sink
	lanes   []*lane
	running sync.WaitGroup

	// undone counts the events in the lanes, and emptied hears when there are none.
	undone  atomic.Int64
	emptied bell.Bell
	// singleFile says how those were dealt.
	singleFile bool

	// batchBytes shrinks when the endpoint finds a batch too large.
	batchBytes atomic.Int64
	// pausedUntil is the endpoint's latest Retry-After, in nanoseconds since 1970.
	pausedUntil atomic.Int64
	// refusals counts the single events that the endpoint has refused since it last took a request.
	refusals atomic.Int64
}

// delivery is acknowledged once it has no event left.
type delivery struct {
	change.Delivery
	left atomic.Int64
}

type event struct {
	*change.Message
	of *delivery
	// index is its place among the delivery's messages.
	index, lane uint32
}

func (e event) value() []byte { return e.of.Messages.Value(e.Value) }

func (e event) headers() []change.Header { return e.of.Messages.Headers[e.Headers.Start:e.Headers.End] }

// isBare reports whether an event is a request's whole body.
func (c *Config) isBare(e event) bool {
	return c.BareWatermarks && e.Partition.By == change.EveryTopic
}

func newWriter(s *Sink, keeper *statedir.Keeper) *writer {
	w := &writer{Keeper: keeper, config: &s.config, sink: s, emptied: bell.New()}
	w.batchBytes.Store(int64(s.config.Flush.Bytes))
	for range s.config.Parallelism {
		l := &lane{writer: w, queue: make(chan []event, 256), request: request{compressor: newCompressor(s.config.Compression)}}
		w.lanes = append(w.lanes, l)
		w.running.Go(func() { w.Alive.Die(panics.Catch(l.run)) })
	}
	return w
}

func (w *writer) Write(ctx context.Context, d change.Delivery) error {
	if w.Alive.Err() != nil {
		return context.Cause(w.Alive)
	}
	whole, events := &delivery{Delivery: d}, make([]event, 0, len(d.Messages.List))
	// All from the first to the last event that concerns several keys goes in single file, and so still in batches.
	var first, end int
	for i := range d.Messages.List {
		e := event{Message: &d.Messages.List[i], of: whole, index: uint32(i)}
		if w.config.Body == Binary && !slices.ContainsFunc(e.headers(), func(h change.Header) bool { return h.Name == "ce_id" }) && e.value() == nil {
			continue // a tombstone is no CloudEvent
		}
		key, wide := d.OrderOf(e.Message)
		if wide || e.Role == change.RoleBegin || e.Role == change.RoleEnd || isHalf(d.Batch, int(e.Row)) {
			if end == 0 {
				first = len(events)
			}
			end = len(events) + 1
		}
		e.lane = uint32(key % uint64(len(w.lanes)))
		events = append(events, e)
	}
	if whole.left.Store(int64(len(events))); len(events) == 0 {
		d.Ack(change.Mark{})
	}
	for i, part := range [...][]event{events[:first], events[first:end], events[end:]} {
		if err := w.deal(ctx, part, i == 1 || len(w.lanes) == 1); err != nil {
			return err
		}
	}
	return nil
}

// isHalf reports whether a row, counted from 1, is the delete or the insert of an update that was split.
func isHalf(b *change.Batch, row int) bool {
	return b.Rows[row-1].Paired || row < len(b.Rows) && b.Rows[row].Paired
}

func (w *writer) deal(ctx context.Context, events []event, singleFile bool) error {
	if len(events) == 0 {
		return nil
	}
	for singleFile != w.singleFile && w.undone.Load() > 0 {
		select {
		case <-w.emptied:
		case <-w.Alive.Done():
			return context.Cause(w.Alive)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	w.undone.Add(int64(len(events)))
	if w.singleFile = singleFile; singleFile {
		return life.Send(ctx, w.Alive, w.lanes[0].queue, events)
	}
	for i, share := range shareOut(events, len(w.lanes)) {
		if len(share) == 0 {
			continue
		}
		if err := life.Send(ctx, w.Alive, w.lanes[i].queue, share); err != nil {
			return err
		}
	}
	return nil
}

// shareOut returns each lane's events, in order.
func shareOut(events []event, lanes int) [][]event {
	counts, shares, room := make([]int, lanes), make([][]event, lanes), make([]event, len(events))
	for _, e := range events {
		counts[e.lane]++
	}
	for i, count := range counts {
		shares[i], room = room[:0:count], room[count:]
	}
	for _, e := range events {
		shares[e.lane] = append(shares[e.lane], e)
	}
	return shares
}

// done takes events that the endpoint has, or that are among the dead letters.
func (w *writer) done(events []event) {
	for _, e := range events {
		if e.of.left.Add(-1) == 0 {
			e.of.Ack(change.Mark{})
		}
	}
	if w.undone.Add(-int64(len(events))) == 0 {
		w.emptied.Ring()
	}
}

func (w *writer) Close() error {
	w.Alive.End()
	w.running.Wait()
	w.sink.endpoint.Load().transport.CloseIdleConnections()
	return w.Keeper.Close()
}
