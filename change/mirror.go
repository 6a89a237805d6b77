package change

import (
	"context"
	"errors"
)

// What is here reads a sink back, so that it can be compared with its source. None of it disturbs a running feed.

// RowMirror is a Sink that holds tables.
type RowMirror interface {
	// ReadRows gives out the rows that the sink has of a table, as of a moment after the call, in the types of the
	// table's columns. It takes the table and the view as a Row has them, and an SQL condition or none.
	// A table that is not there has no rows, and a column that is not there is Null. A value that is not of its column's
	// type is NotLogged. Several calls may run at once.
	ReadRows(ctx context.Context, table *Table, view *View, where string, use func(*Batch, []Value) error) error
	// Cascades reports whether the sink's own foreign keys change a table, as the source's do without logging it.
	Cascades(ctx context.Context, table TableName) (bool, error)
}

// TopicMirror is a Sink that holds messages.
type TopicMirror interface {
	// ReadTopics gives out the topics' committed records from some offsets on, at least up to their present ends, and
	// moves the offsets. A topic that is not there has none.
	ReadTopics(ctx context.Context, topics []string, from Offsets, use func(*Record) error) error
	// Compacts reports whether a topic keeps only each key's last record, and so refuses one without a key.
	Compacts(ctx context.Context, topic string) (bool, error)
}

// Offsets holds the next offset of each partition of each topic. Those that it lacks are read from their starts.
type Offsets map[string]map[int32]int64

// Record is a message that has been read back. Its bytes are good only during the call that gives it.
type Record struct {
	Topic     string
	Partition int32
	// Time is in milliseconds since 1970.
	Offset, Time int64
	Key, Value   []byte
	// Padded is the value of a header that IsPaddingHeader, and Elsewhere says that a claim check stands for its own value.
	Padded    []byte
	Elsewhere bool
}

// PaddedAfterHeader lists, as a JSON array, the columns of a message's new row that have a stand-in for a value.
const PaddedAfterHeader = "__tailrace.padding.after"

// IsPaddingHeader also takes a changefeed's, whose only stand-in is that for JSON's null.
func IsPaddingHeader(name string) bool {
	return name == PaddedAfterHeader || name == "__tailrace.json_nulls.after"
}

// ReadableFormat is a Format whose messages may say, in JSON, what a table's rows are.
type ReadableFormat interface {
	// Topics returns the way to find a table's topic, or else why the messages cannot be read back.
	Topics(Server) (func(TableName) string, error)
}

// TopicsOf is Topics for any format.
func TopicsOf(format Format, server Server) (func(TableName) string, error) {
	if f, readable := format.(ReadableFormat); readable {
		return f.Topics(server)
	}
	return nil, errors.New("messages in this format are not read back")
}

// Named is a Source that keeps something under the feed's name.
type Named interface {
	// Throwaway returns the same tables as a feed without a name would read them.
	Throwaway() Source
}

// Alterer is a Source that a feed alters just by reading it.
type Alterer interface {
	// ReadOnly returns one that leaves the server, and its other readers, as they are. It is not for Drop, Create or Confirm.
	ReadOnly() Source
}

// Replica is a Log whose server knows a feed only by a name in its dictionary, and ends one of two readers that share it.
type Replica interface {
	// Anonymize returns a dictionary with a name of its own.
	Anonymize(Dictionary) (Dictionary, error)
	// IsReading returns nil if the server cannot tell. It may take a moment to notice that a reader has gone.
	IsReading(ctx context.Context, known Dictionary) *bool
}

// Ordered is a Log whose positions can be compared.
type Ordered interface {
	// Precedes reports whether a position may be before another. It can be called from any goroutine.
	Precedes(a, b Position) bool
}
