package change

import "time"

// Format makes encoders. Each is used by one goroutine.
type Format interface {
	// NewEncoder returns an encoder. With valuesOnly it may leave out keys, headers and tombstones.
	NewEncoder(server Server, valuesOnly bool) Encoder
}

// Encoder turns changes into messages.
type Encoder interface {
	// Encode appends the batch's messages to out, in order. After a RowError, out has those of the rows before it.
	Encode(b *Batch, out *Messages) error
}

// RowError says which of a batch's Rows cannot be encoded.
type RowError struct {
	Row int
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }

func (e *RowError) Unwrap() error { return e.Err }

// WatermarkFormat is a Format that can tell its consumers how far the feed is complete.
type WatermarkFormat interface {
	// WatermarkInterval is how often a batch should have PublishWatermark, or 0 for never.
	WatermarkInterval() time.Duration
}

// TruncateFormat is a Format that may have no message for a truncate.
type TruncateFormat interface {
	// Truncates says what becomes of a table's.
	Truncates(TableName) TruncateFate
}

// TruncateFate is what becomes of a truncate.
type TruncateFate uint8

// The fates.
const (
	TruncateSent TruncateFate = iota
	TruncateDropped
	TruncateStops
)

// TruncatesOf returns what a format makes of a table's truncate.
func TruncatesOf(format Format, table TableName) TruncateFate {
	if f, says := format.(TruncateFormat); says {
		return f.Truncates(table)
	}
	return TruncateSent
}

// PointerFormat is a Format whose consumers expect a claim check to have a shape of its own.
type PointerFormat interface {
	// Pointer returns what is sent in the place of a value that is stored at a location, or nil if nothing can be.
	Pointer(value []byte, location string) []byte
}

// CountingFormat is a Format whose events may say where they stand in their transaction. An encoder cannot know that:
// it sees only some batches, and none that an earlier run delivered. So the engine counts.
type CountingFormat interface {
	// NewCounter returns nil if no counts are needed.
	NewCounter(server Server) Counter
}

// Counter tells the engine what a format makes of a row.
type Counter interface {
	// Count returns the number of the row's events, and whether the format takes it for a member of its transaction.
	// It sees rows in order, and may set their Lag.
	Count(b *Batch, txn *Txn, row *Row) (events int, member bool)
}

// Count is a member's place in its transaction. Any other row has the zero Count.
type Count struct {
	// Rows counts the members up to and with this one.
	Rows uint64
	// Events counts the events before it, and TableEvents those of its table.
	Events, TableEvents uint64
	// FirstOffset is that of the transaction's first row, whether or not a filter has dropped it.
	FirstOffset uint64
}

// Total is the number of one table's events in a transaction. Table is empty for logical messages.
type Total struct {
	Table  string
	Events uint64
}

// ConcealingFormat is a Format that has options of its own to mask columns, or to leave them out.
type ConcealingFormat interface {
	Conceals(column string) bool
}

// Conceals reports whether a format may mask or leave out a column of this name.
func Conceals(format Format, column string) bool {
	f, can := format.(ConcealingFormat)
	return can && f.Conceals(column)
}
