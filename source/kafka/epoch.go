package kafka

import (
	"context"
	"encoding/binary"
	"fmt"
)

// epoch is one more than the number of the leader that wrote a batch, or 0 if that is not known. Offsets alone cannot show that a
// partition has lost its end and grown again, as after an unclean election. A fetch that names the epoch before its offset does.
type epoch int32

// epochBefore returns that of the last batch which begins before an offset, or else the one given. It may have only markers.
func epochBefore(offset int64, batches []byte, last epoch) epoch {
	for batch := range batchesBefore(offset, batches) {
		if last = 0; batch[batchMagicAt] >= 2 {
			last = epoch(binary.BigEndian.Uint32(batch[batchEpochAt:])) + 1
		}
	}
	return last
}

// divergence is a broker's answer that its log is not the one that was read: they are the same only before an offset.
type divergence struct{ from int64 }

func (d divergence) Error() string {
	return fmt.Sprintf("its messages from offset %d on have been replaced", d.from)
}

// findDivergences returns the offsets from which partitions hold other messages than were delivered. It forgets an epoch that
// the brokers do not know, or that had only messages yet to be delivered.
func (l *log) findDivergences(ctx context.Context, b bounds, at *position) (map[string]int64, error) {
	var wants []want
	for i, o := range b.starts {
		if next := at.next(o.topic, o.partition); next > 0 && next >= o.at && next <= b.ends[i].at && at.partition(o.topic, o.partition).Epoch > 0 {
			wants = append(wants, want{offset{o.topic, o.partition, next}, 1, at.partition(o.topic, o.partition).Epoch})
		}
	}
	results, err := l.fetch(ctx, b.topics, wants, 0)
	found := map[string]int64{}
	for _, r := range results {
		switch d, diverges := r.err.(divergence); { //nolint:errorlint // it is never wrapped
		case diverges && d.from < r.at:
			found[nameOf(r.offset, 0)] = d.from
		case diverges, r.isOutOfRange():
			at.partition(r.topic, r.partition).Epoch = 0
		}
	}
	return found, err
}
