package shadow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/takeover"
)

const (
	// lookBack allows for a worker whose clock is behind the database's.
	lookBack = time.Minute
	round    = 250 * time.Millisecond
)

// reader reads the connector's topics, in no group.
type reader struct {
	*Shadow
	client *kgo.Client
	theirs *avroReader
	since  time.Time
	// next is how far each partition has been read.
	next   map[place]int64
	paused map[string][]int32
}

// run returns once the feed has ended, and every message is judged.
func (r *reader) run(ctx context.Context, started time.Time, ended <-chan struct{}) error {
	defer r.locked(func(*matcher) { r.abandoned = true })
	select {
	case <-ctx.Done():
		return nil
	case first := <-r.began:
		r.since = first.Add(-lookBack)
	case <-ended:
		if r.since = started.Add(-lookBack); len(r.began) > 0 {
			r.since = (<-r.began).Add(-lookBack)
		}
	}
	r.locked(func(x *matcher) { x.theirs.heard = time.Now() })
	for awaiting := true; awaiting; {
		var over bool
		select {
		case <-ended:
			over = true
		default:
		}
		if err := r.subscribe(ctx); err != nil {
			return err
		}
		for began := time.Now(); time.Since(began) < round; {
			if err := r.poll(ctx); err != nil {
				return err
			}
		}
		unread, err := r.unread(ctx)
		if err != nil {
			return err
		}
		r.locked(func(x *matcher) {
			if unread() { // a slow broker is not a silent connector
				x.theirs.heard = time.Now()
			}
			x.judge(time.Now())
			awaiting = !over || len(x.ours.waiting) > 0
		})
	}
	return r.drain(ctx)
}

// unread returns a test of whether the partitions that are being read have records, as of now, that are yet to be.
func (r *reader) unread(ctx context.Context) (func() bool, error) {
	var topics []string
	for p := range r.next {
		topics = append(topics, p.topic)
	}
	if topics == nil {
		return func() bool { return false }, nil
	}
	ends, err := r.list(ctx, func(ctx context.Context, admin *kadm.Client) (kadm.ListedOffsets, error) {
		return admin.ListCommittedOffsets(ctx, slices.Compact(slices.Sorted(slices.Values(topics)))...)
	})
	return func() bool {
		for p, next := range r.next {
			if next < ends[p.topic][p.partition].Offset && !slices.Contains(r.paused[p.topic], p.partition) {
				return true
			}
		}
		return false
	}, err
}

// drain reads what the topics have now, since some may have messages that nothing of Tailrace's has waited for.
func (r *reader) drain(ctx context.Context) error {
	unread, err := r.unread(ctx)
	for err == nil {
		r.locked((*matcher).finish)
		if r.holdBack(); !unread() {
			break
		}
		err = r.poll(ctx)
	}
	return err
}

func (r *reader) list(ctx context.Context, ask func(context.Context, *kadm.Client) (kadm.ListedOffsets, error)) (kadm.ListedOffsets, error) {
	ctx, cancel := context.WithTimeout(ctx, r.config.Cluster.Timeout)
	defer cancel()
	listed, err := ask(ctx, kadm.NewClient(r.client))
	return listed, r.config.Cluster.Explain("list the connector's topics", err)
}

// subscribe adds the partitions that are new. One that is not ready is tried again in the next round.
func (r *reader) subscribe(ctx context.Context) error {
	starts, err := r.list(ctx, func(ctx context.Context, admin *kadm.Client) (kadm.ListedOffsets, error) {
		response, err := r.client.RequestCachedMetadata(ctx, new(kmsg.MetadataRequest), time.Second)
		if err != nil {
			return nil, err
		}
		var fresh []string
		r.locked(func(x *matcher) {
			for _, t := range response.Topics {
				name := *cmp.Or(t.Topic, new(""))
				if !r.topics[name] && !takeover.HasPrefix(name, r.config.Prefix) {
					continue
				}
				x.partitions[name] = max(x.partitions[name], len(t.Partitions))
				for _, p := range t.Partitions {
					if _, reading := r.next[place{name, p.Partition}]; !reading && !slices.Contains(fresh, name) {
						fresh = append(fresh, name)
					}
				}
			}
		})
		if fresh == nil {
			return nil, nil
		}
		starts, err := admin.ListOffsetsAfterMilli(ctx, r.since.UnixMilli(), fresh...)
		if errors.As(err, new(*kadm.ShardErrors)) {
			err = nil
		}
		return starts, err
	})
	starts.Each(func(start kadm.ListedOffset) {
		p := place{start.Topic, start.Partition}
		if _, reading := r.next[p]; !reading && start.Err == nil && start.Offset >= 0 {
			r.next[p] = start.Offset
			r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{p.topic: {p.partition: kgo.NewOffset().At(start.Offset)}})
		}
	})
	return err
}

func (r *reader) poll(ctx context.Context) error {
	r.holdBack()
	brief, cancel := context.WithTimeout(ctx, round)
	defer cancel()
	fetches := r.client.PollRecords(brief, 256)
	if err := fetches.Err(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil
	} else if err != nil {
		return r.config.Cluster.Explain("read the connector's topics", err)
	}
	for record := range fetches.RecordsAll() {
		if r.next[place{record.Topic, record.Partition}] = record.Offset + 1; record.Attrs.IsControl() {
			continue
		}
		m := &message{
			topic: record.Topic, key: bytes.Clone(record.Key), value: bytes.Clone(record.Value),
			partition: record.Partition, offset: record.Offset, order: record.Timestamp.UnixMilli(), arrived: time.Now(),
		}
		for _, h := range record.Headers {
			m.addHeader(h.Key, h.Value)
		}
		if err := r.theirs.rewrite(ctx, m); err != nil {
			return err
		}
		m.identify()
		r.locked(func(x *matcher) { x.add(x.theirs, m) })
	}
	return nil
}

// holdBack pauses, while there is no room, the partitions that are ahead of the feed. The others have what it waits for.
func (r *reader) holdBack() {
	ahead := map[string][]int32{}
	r.locked(func(x *matcher) {
		for p, held := range x.theirs.held {
			if held > 0 && x.theirs.full() {
				ahead[p.topic] = append(ahead[p.topic], p.partition)
			}
		}
	})
	for _, partitions := range ahead {
		slices.Sort(partitions)
	}
	if !maps.EqualFunc(ahead, r.paused, slices.Equal) {
		r.client.ResumeFetchPartitions(r.paused)
		r.client.PauseFetchPartitions(ahead)
		r.paused = ahead
	}
}
