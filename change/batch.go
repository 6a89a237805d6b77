package change

import (
	"bytes"
	"context"
	"math"
	"slices"
	"unsafe"
)

// Kind says what a Value holds.
type Kind uint8

// The kinds of value. The zero Value is NotLogged, so that a column nobody filled in never passes for NULL.
const (
	NotLogged Kind = iota
	Null
	Scalar
	Span
)

// Value is one column of one row image. It has no pointers, so batches cost the garbage collector nothing:
// a Span is a range of its batch's Data.
type Value struct {
	Kind Kind
	// LookedUp marks a value that was read from the live table and may be newer than its event.
	LookedUp bool
	length   uint32
	bits     uint64
}

// IntValue returns a Scalar.
func IntValue(n int64) Value { return Value{Kind: Scalar, bits: uint64(n)} }

// UintValue returns a Scalar.
func UintValue(n uint64) Value { return Value{Kind: Scalar, bits: n} }

// FloatValue returns a Scalar.
func FloatValue(f float64) Value { return Value{Kind: Scalar, bits: math.Float64bits(f)} }

// Int reads a Scalar.
func (v Value) Int() int64 { return int64(v.bits) }

// Uint reads a Scalar.
func (v Value) Uint() uint64 { return v.bits }

// Float reads a Scalar.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Prefix returns a Span's first bytes, or all if it has no more. Null stays Null.
func (v Value) Prefix(size int) Value {
	v.length = uint32(min(int(v.length), size))
	return v
}

// Op is what a Row reports.
type Op uint8

// The operations.
const (
	Insert Op = iota + 1
	Update
	Delete
	Truncate
	// Read is a row copied from the table, not taken from the log.
	Read
	// DDL is a schema change, which Row.Schema describes.
	DDL
	// Emit is a logical message: a row of MessageTable.
	Emit
)

// Image is a row's state before or after a change: one Value for each column. The zero Image is absent.
type Image struct {
	start, end uint32
}

// Row is one change.
type Row struct {
	Table *Table
	// View is nil unless column options have altered the table.
	View *View
	Op   Op
	// LookedUp says that values of the new image may be.
	LookedUp bool
	// Paired marks the insert of an update that was split, whose delete is the row before. The two share a fate.
	Paired bool
	// Unchecked says that a MySQL client made the change with foreign_key_checks off, so that nothing cascaded either.
	Unchecked bool
	Mark      CopyMark
	// Lag is a Counter's to set, for its format: how far the row's timestamp is behind its place in the transaction.
	Lag           uint32
	Before, After Image
	// OtherKey is set on the halves of an update that changed the key: the image whose key this one became or came from.
	OtherKey Image
	Schema   *SchemaChange
	// Offset is where the source logged the change: an LSN, or a binlog event's offset in its file.
	// Index tells apart the rows that share it.
	Offset uint64
	Index  uint32

	// Txn indexes the batch's Txns. The engine sets it.
	Txn uint32
	// Ordinal counts, from 1, the changes to this table in this transaction; schema changes have a count of their own.
	// The engine sets it. With the transaction's ID and the table's name it identifies the change across restarts.
	// The halves of an update share it, and differ in their Op.
	Ordinal uint64
}

// Gone returns the name of a table that a schema change drops or renames.
func (r *Row) Gone() (TableName, bool) {
	if r.Schema.Kind == DropTable {
		return r.Table.TableName, true
	}
	return r.Schema.Previous, r.Schema.Previous.Name != "" && r.Schema.Previous != r.Table.TableName
}

// Txn describes a source transaction. One that spans batches appears in each of them.
type Txn struct {
	// ID is a Span that names the transaction in its source's log for good: a commit LSN, a GTID, or file:offset.
	ID Value
	// Order rises strictly from one transaction to the next while a connection lasts.
	Order uint64
	// CommitTime is the source's clock, in microseconds since 1970. It can step back.
	CommitTime int64
	// Clock is the feed's commit clock, which rises strictly. The engine sets it.
	Clock int64
	// Begins and Ends say whether the batch holds the transaction's start and end. The engine sets them.
	Begins, Ends bool
	// Copied marks one that the engine has made up for rows that were read from a table. Its CommitTime is when.
	Copied bool
	// For a Counter, the engine sets these at the end of a transaction that has members: its part of the batch's
	// Totals, and a Span of the Brief position after it.
	Totals Range
	End    Value

	// Relayed marks a message from Kafka. File then names its topic and partition, ServerID is that partition, and
	// its rows' Offset is its own. Its Order may be another in a replay.
	Relayed bool

	// PostgreSQL only. XID is 0 for a logical message that was sent outside any transaction.
	XID       uint32
	Origin    string
	OriginLSN uint64

	// MySQL and MariaDB only. Thread is 0 where it is not known.
	File     string
	HasGTID  bool
	ServerID uint32
	Thread   uint32
	// BeginOffset is that of the event in File that says BEGIN, or 0 if none does.
	BeginOffset uint64
}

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

// Complete fills in what an update's new image lacks from its old one: a log leaves out only unchanged columns.
func (b *Batch) Complete(update *Row) {
	after := b.Image(update.After)
	for i, old := range b.Image(update.Before) {
		if after[i].Kind == NotLogged {
			after[i] = old
		}
	}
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
