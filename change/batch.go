package change

import (
	"bytes"
	"context"
	"slices"
	"unsafe"
)

// Batch is a run of changes in log order, with the memory that they refer to.
type Batch struct {
	Rows   []Row
	Txns   []Txn
	Values []Value
	Data   []byte
	// Watermark is a reading of the commit clock that no later batch has a change at or below.
	Watermark int64
	// PublishWatermark asks a WatermarkFormat's encoder to send Watermark, after the batch's rows. Tables then lists
	// the captured tables, also those that have had no row. Nobody changes that slice.
	PublishWatermark bool
	Tables           []TableName
	// Opens marks the first batch of a connection that has rows.
	Opens bool
	// Heartbeat marks a batch that only says that the feed is running.
	Heartbeat bool
	// For a Counter, Counts has an entry for each row.
	Counts []Count
	Totals []Total
	// Turn is AwaitTurn's work. The engine sets it.
	Turn func() (context.Context, error)
}

// AwaitTurn blocks an encoder until all earlier batches are encoded, for work that must be done in log order although
// encoders run in parallel. It fails if one of those has. The context ends with the feed's connection.
func (b *Batch) AwaitTurn() (context.Context, error) {
	if b.Turn == nil {
		return context.Background(), nil
	}
	return b.Turn()
}

// NewImage adds an image whose values are all NotLogged. The slice is good until the next NewImage.
func (b *Batch) NewImage(columns int) (Image, []Value) {
	start := len(b.Values)
	b.Values = slices.Grow(b.Values, columns)[:start+columns]
	clear(b.Values[start:])
	return Image{uint32(start), uint32(len(b.Values))}, b.Values[start:]
}

// Image returns an image's values, or nil for an absent image.
func (b *Batch) Image(image Image) []Value {
	if image == (Image{}) {
		return nil
	}
	return b.Values[image.start:image.end]
}

// Add copies data into the batch and returns its Span.
func (b *Batch) Add(data []byte) Value {
	return b.Extend(append(b.Data, data...))
}

// Extend takes b.Data with something appended to it, and returns the Span of what was appended.
func (b *Batch) Extend(data []byte) Value {
	start := len(b.Data)
	b.Data = data
	return Value{Kind: Span, bits: uint64(start), length: uint32(len(data) - start)}
}

// Bytes returns a Span's bytes, which belong to the batch.
func (b *Batch) Bytes(v Value) []byte {
	return b.Data[v.bits : v.bits+uint64(v.length)]
}

// Equal reports whether two values of one column are the same.
func (b *Batch) Equal(x, y Value) bool {
	if x.Kind == Span && y.Kind == Span {
		return bytes.Equal(b.Bytes(x), b.Bytes(y))
	}
	return x.Kind == y.Kind && x.bits == y.bits
}

// Size is the number of bytes in use.
func (b *Batch) Size() int {
	return len(b.Data) + len(b.Values)*int(unsafe.Sizeof(Value{})) +
		len(b.Rows)*int(unsafe.Sizeof(Row{})) + len(b.Txns)*int(unsafe.Sizeof(Txn{}))
}

// Capacity is the number of bytes held, but for the few that describe transactions.
func (b *Batch) Capacity() int {
	return cap(b.Data) + cap(b.Values)*int(unsafe.Sizeof(Value{})) + cap(b.Rows)*int(unsafe.Sizeof(Row{}))
}

// Claim overwrites as much of an empty batch's memory as another batch uses. A core that has read it still holds it in its
// cache, and one sweep takes it from there much faster than a decoder's scattered writes. Large values are sweeps themselves.
func (b *Batch) Claim(like *Batch) {
	clear(b.Data[:min(cap(b.Data), len(like.Data), 256*len(like.Values))])
	clear(b.Values[:min(cap(b.Values), len(like.Values))])
	clear(b.Rows[:min(cap(b.Rows), len(like.Rows))])
	clear(b.Txns[:min(cap(b.Txns), len(like.Txns))])
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	*b = Batch{Rows: b.Rows[:0], Txns: b.Txns[:0], Values: b.Values[:0], Data: b.Data[:0], Counts: b.Counts[:0], Totals: b.Totals[:0]}
}
