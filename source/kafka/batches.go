package kafka

import (
	"encoding/binary"
	"iter"
)

// The places of a batch's header's fields, and that header's size.
const (
	batchLengthAt, batchEpochAt, batchMagicAt = 8, 12, 16
	batchFlagsAt, batchLastAt, batchCountAt   = 22, 23, 57
	batchHeaderSize                           = 61
)

func batchSize(batch []byte) int {
	return batchEpochAt + int(binary.BigEndian.Uint32(batch[batchLengthAt:]))
}

func batchOffset(batch []byte) int64 { return int64(binary.BigEndian.Uint64(batch)) }

// batchesBefore gives out those of an answer that begin before an offset. The last may be cut short.
func batchesBefore(offset int64, batches []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := batches; len(rest) > batchMagicAt && batchOffset(rest) < offset && yield(rest); {
			rest = rest[min(batchSize(rest), len(rest)):]
		}
	}
}

// spanOf returns the offsets that a batch's header accounts for. If compaction has thinned it they are none, at its end.
func spanOf(batch []byte) (from, end int64) {
	const isMarker = 0x20
	first := batchOffset(batch)
	if len(batch) < batchHeaderSize || batch[batchMagicAt] < 2 {
		return first + 1, first + 1
	}
	end = first + int64(binary.BigEndian.Uint32(batch[batchLastAt:])) + 1
	if batch[batchFlagsAt]&isMarker != 0 || int64(binary.BigEndian.Uint32(batch[batchCountAt:])) == end-first {
		return first, end
	}
	return end, end
}
