package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recycler spares the collector a topic's worth of garbage.
type recycler struct {
	data    chan []byte
	records chan []kgo.Record
}

func newRecycler() recycler {
	const kept = 32
	return recycler{make(chan []byte, kept), make(chan []kgo.Record, kept)}
}

func (r recycler) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return reuse(r.data) }
func (r recycler) PutDecompressBytes(data []byte)                             { keep(r.data, data) }
func (r recycler) GetRecords(n int) []kgo.Record                              { return slices.Grow(reuse(r.records)[:0], n) }
func (r recycler) PutRecords(records []kgo.Record)                            { keep(r.records, records) }

func reuse[T any](spares chan []T) []T {
	select {
	case spare := <-spares:
		return spare
	default:
		return nil
	}
}

func keep[T any](spares chan []T, spare []T) {
	const largest = 2 << 20
	if cap(spare) > largest {
		return
	}
	select {
	case spares <- spare:
	default:
	}
}
