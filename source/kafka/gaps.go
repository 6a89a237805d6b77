package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/retry"
)

// lostTopics lists those that have been deleted since the position, whether or not another has taken the name.
func (p *position) lostTopics(s *Source, topics listing) (names []string) {
	for name, known := range p.Topics {
		id := topics[name].idText()
		if s.reads(name) && (len(topics[name].leaders) < len(known.Partitions) || id != known.ID && id != "" && known.ID != "") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// lossPatience is how long a broker may take to hear of a new topic that another has listed.
const lossPatience = time.Second

// checkPosition returns the cluster's bounds, if it has all that follows a position.
func (l *log) checkPosition(ctx context.Context, at *position) (bounds, error) {
	b, err := l.bounds(ctx)
	if err == nil && at.lostTopics(l.Source, b.topics) != nil {
		retry.Pause(ctx, lossPatience)
		b, err = l.bounds(ctx)
	}
	if err != nil {
		return b, err
	}
	if lost := at.lostTopics(l.Source, b.topics); lost != nil {
		fate := "is deleted, or hidden from this user"
		if b.topics[lost[0]].leaders != nil {
			fate = "has been deleted and made again"
		}
		return b, fmt.Errorf("topic %s %s, and may have had changes that were not delivered: to go on without them, run `tailrace seek … %[1]s:0:0`", lost[0], fate)
	}
	replaced, err := l.findDivergences(ctx, b, at)
	if err != nil {
		return b, err
	}
	var first error
	var resumed []offset
	for i, start := range b.starts {
		from, diverges := replaced[nameOf(start, 0)]
		switch next := at.next(start.topic, start.partition); {
		case diverges:
			start.at = max(start.at, from)
			first = cmp.Or(first, fmt.Errorf("partition %d of topic %s has lost its offsets %d to %d, which were delivered, and has other messages there: "+
				"its brokers have lost data, as in an unclean leader election", start.partition, start.topic, from, next-1))
		case next >= start.at && next <= b.ends[i].at:
			continue
		case first != nil:
		case next < start.at:
			first = fmt.Errorf("partition %d of topic %s has deleted its offsets %d to %d before they were delivered", start.partition, start.topic, next, start.at-1)
		default:
			first = fmt.Errorf("partition %d of topic %s ends at offset %d, and had reached %d: it has lost messages, or is another", start.partition, start.topic, b.ends[i].at, next)
		}
		resumed = append(resumed, start)
	}
	if first != nil {
		return b, fmt.Errorf("%w: to go on from what Kafka still has, run `tailrace seek … %s`", first, joinOffsets(resumed))
	}
	return b, nil
}
