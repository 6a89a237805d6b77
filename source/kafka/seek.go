package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/retry"
)

// bounds is what a cluster has of the feed's topics.
type bounds struct {
	topics listing
	// starts and ends have an entry for each partition. The ends include open transactions.
	starts, ends []offset
}

func (l *log) bounds(ctx context.Context) (b bounds, err error) {
	if b.topics, err = l.list(ctx); err != nil {
		return b, err
	}
	// A topic that is deleted meanwhile leaves the listing.
	for first := true; err == nil && (first || len(b.starts) != len(b.ends)); first = false {
		if b.starts, err = l.offsets(ctx, b.topics, l.admin.ListStartOffsets); err == nil {
			b.ends, err = l.offsets(ctx, b.topics, l.admin.ListEndOffsets)
		}
	}
	return b, err
}

func (l *log) Check(ctx context.Context) error {
	return l.CheckStart(ctx, change.Waypoint{}, change.Waypoint{})
}

func (l *log) Create(ctx context.Context) (change.Start, error) {
	end, err := l.End(ctx)
	return change.Start{Position: end}, err
}

// markerPatience is how long a transaction that its producer has committed may take to show that in its partitions.
const markerPatience = 2 * time.Second

func (l *log) End(ctx context.Context) (change.Position, error) {
	b, err := l.bounds(ctx)
	for deadline := time.Now().Add(markerPatience); err == nil; retry.Pause(ctx, retryPause) {
		var stable []offset
		stable, err = l.offsets(ctx, b.topics, l.admin.ListCommittedOffsets)
		settled := slices.EqualFunc(stable, b.ends, func(x, end offset) bool { return x.at >= end.at })
		if err == nil && (settled || l.streaming || time.Now().After(deadline)) {
			return newPosition(b.topics, stable).text(), nil
		}
	}
	return "", err
}

func (l *log) CheckStart(ctx context.Context, from, _ change.Waypoint) error {
	b, err := l.bounds(ctx)
	if err == nil {
		err = l.checkGlobs(b.topics).Enforce(l.config.Logger)
	}
	if err == nil {
		_, err = l.resolve(ctx, b, from)
	}
	return err
}

func (l *log) CreateAt(ctx context.Context, from, _ change.Waypoint) (change.Start, error) {
	b, err := l.bounds(ctx)
	if err != nil {
		return change.Start{}, err
	}
	offsets, err := l.resolve(ctx, b, from)
	return change.Start{Position: newPosition(b.topics, slices.Concat(b.starts, offsets)).text()}, err
}

// resolve returns the offsets that a point stands for.
func (l *log) resolve(ctx context.Context, b bounds, point change.Waypoint) ([]offset, error) {
	switch {
	case point.Position != "":
		offsets, err := parseNamed(point.Position)
		for i := 0; err == nil && i < len(offsets); i++ {
			err = b.check(offsets[i])
		}
		return offsets, err
	case point.Time.IsZero():
		return b.starts, nil
	}
	offsets, err := l.offsets(ctx, b.topics, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
		return l.admin.ListOffsetsAfterMilli(ctx, max(point.Time.UnixMilli(), 0), topics...)
	})
	for _, o := range offsets {
		if o.at > 0 && slices.Contains(b.starts, o) && !slices.Contains(b.ends, o) {
			cause := fmt.Sprintf("partition %d of topic %s may have had messages after that time among those that it has deleted", o.partition, o.topic)
			return nil, change.TooEarly(point, cause, allAtZero, time.Time{})
		}
	}
	return offsets, err
}

func parseNamed(text string) ([]offset, error) {
	offsets, ok := parseOffsets(text)
	if !ok {
		return nil, change.Configf("%.100q is no position in Kafka: write TOPIC:PARTITION:OFFSET, or several of them with commas between", text)
	}
	return offsets, nil
}

func (b bounds) check(o offset) error {
	i := slices.IndexFunc(b.starts, func(start offset) bool { return start.topic == o.topic && start.partition == o.partition })
	switch {
	case i < 0:
		return change.Configf("position %s is in no partition of the topics of --from: correct it", o)
	case o.at < b.starts[i].at || o.at > b.ends[i].at:
		return change.Configf("position %s is outside its partition: give an offset from %d to %d", o, b.starts[i].at, b.ends[i].at)
	}
	return nil
}

func (l *log) PositionOf(ctx context.Context, text string) (change.Position, error) {
	offsets, err := parseNamed(text)
	if err != nil {
		return "", err
	}
	topics, err := l.list(ctx)
	for _, o := range offsets {
		if err == nil && int(o.partition) >= len(topics[o.topic].leaders) {
			return "", bounds{}.check(o)
		}
	}
	l.until = offsets
	return newPosition(topics, offsets).text(), err
}

// Move implements change.Mover. Naming a topic that has been deleted makes the feed forget the one that it knew, and
// naming the offset that it is at accepts the deletes that compaction has removed. No other move hides those.
func (l *log) Move(ctx context.Context, from change.Start, to change.Waypoint) (change.Start, error) {
	at, err := parsePosition(from.Position)
	if err != nil {
		return from, err
	}
	b, err := l.bounds(ctx)
	if err != nil {
		return from, err
	}
	lost := at.lostTopics(l.Source, b.topics)
	var offsets []offset
	if to.Position == "" {
		offsets, err = l.resolve(ctx, b, to)
	} else if offsets, err = parseNamed(to.Position); err == nil {
		lost = slices.DeleteFunc(lost, func(name string) bool {
			return !slices.ContainsFunc(offsets, func(o offset) bool { return o.topic == name })
		})
		offsets = slices.DeleteFunc(offsets, func(o offset) bool { return o.at == 0 && slices.Contains(lost, o.topic) })
		for i := 0; err == nil && i < len(offsets); i++ {
			err = b.check(offsets[i])
		}
	}
	if err != nil {
		return from, err
	}
	for _, name := range lost {
		at.Topics[name] = &topicState{Life: at.Topics[name].Life + 1, ID: b.topics[name].idText()}
	}
	for _, o := range offsets {
		p := at.partition(o.topic, o.partition)
		if o.at == p.next && to.Position != "" || slices.Contains(b.starts, o) {
			p.Since = 0
		}
		if o.at < p.next { // what is read again is to be delivered again
			*p, at.Topics[o.topic].Done, at.Emptied = partitionState{Since: p.Since}, nil, nil
		} else if o.at > p.next+1 {
			p.Recall = 0
		}
		p.next, p.Epoch = o.at, 0
	}
	at.First = ""
	from.Position = at.text()
	return from, nil
}
