// Package envelope reads the messages of Debezium, TiCDC and CockroachDB as changes. It works in two steps: Scan tells
// what a message is and where it stands, which is enough to order or drop it, and Decode makes its rows.
package envelope

import (
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
)

// Config holds what messages do not say of themselves.
type Config struct {
	// Unwrapped is Bare or Row for CockroachDB's envelopes of those names, which differ only in their deletes.
	Unwrapped string
	// Keys lists a table's key columns, in the place of those that its messages show.
	Keys map[change.TableName][]string
	// Placeholder is Debezium's unavailable.value.placeholder, and Binary its binary.handling.mode, if they are set.
	Placeholder, Binary string
	// Zone is that of Canal-JSON's TIMESTAMP values, if it is known.
	Zone *time.Location
	// EnumNumbers takes the number of a Canal-JSON ENUM or SET whose labels are not known.
	EnumNumbers bool
	// Registry, if it is set, returns the Avro schema that has an id.
	Registry func(ctx context.Context, id int) (string, error)
	Logger   *slog.Logger
}

// The values of Config.Unwrapped.
const (
	Bare = "bare"
	Row  = "row"
)

// Kind is what a message reports.
type Kind uint8

// The kinds.
const (
	// Idle is a heartbeat, a transaction's marker or a note of the producer's own.
	Idle Kind = iota
	// Change is one or more rows.
	Change
	Tombstone
	Truncate
	DDL
	Watermark
	// Logical is a message that an application has put in PostgreSQL's log.
	Logical
)

// Producer is a family of envelopes.
type Producer uint8

// The producers.
const (
	Debezium Producer = iota + 1
	// TiCDC is its Debezium protocol.
	TiCDC
	Canal
	Cockroach
)

// Place is where a change stands in its database's log. Two can be compared if they have one Origin.
type Place struct {
	Origin uint32 `json:"origin,omitempty"`
	Major  uint64 `json:"major"`
	Minor  uint64 `json:"minor,omitempty"`
}

// Before reports whether a place is known to be earlier than another.
func (p Place) Before(other Place) bool {
	return p.Origin == other.Origin && (p.Major < other.Major || p.Major == other.Major && p.Minor < other.Minor)
}

// Message is a scanned record, whose bytes it refers to.
type Message struct {
	*kgo.Record
	// Key and Value are the record's as JSON. For Avro they lie in rewritten.
	Key, Value, rewritten []byte
	isAvro                bool

	Kind     Kind
	Producer Producer
	// Dialect is a change.Server's Kind, or empty if the message does not show it.
	Dialect string
	// Table is nil unless the message is about a table or a database.
	Table *Table
	// Op is that of a Change.
	Op change.Op
	// Time is when the change was committed, in microseconds since 1970.
	Time  int64
	Place Place
	// Stamped says that Place is a commit timestamp, which watermarks speak of.
	Stamped bool
	// ID, with the key and the new row, names the change for good. It is empty where nothing does.
	ID []byte

	parts
}

// parts holds the JSON of the members that a message has.
type parts struct {
	members int
	// schema is a Connect schema, or Canal's types.
	schema                                 []byte
	before, after, op, id, content         []byte
	statement, tableChanges, databaseName  []byte
	updated, resolved, topic, key, meta    []byte
	isDDL, action, keyNames, tidb          []byte
	status, position, millis, refusedShape []byte
	jsonNulls                              []byte
	source                                 sourceBlock
}

// sourceBlock holds the members that say where a change comes from, under whichever names.
type sourceBlock struct {
	version, connector, name, database, schema, table []byte
	millis, micros, snapshot                          []byte
	server, file, offset, commit                      []byte
}

// NewRow returns the JSON of a Change's new row.
func (m *Message) NewRow() []byte { return m.after }

// Statement returns the JSON of a schema change's statement.
func (m *Message) Statement() []byte { return m.statement }

func (m *Message) header(name string) []byte {
	for _, h := range m.Headers {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}
