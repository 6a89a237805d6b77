package outbox

import (
	"bytes"
	"errors"
	"strconv"
)

// The places of an event's columns.
const (
	idColumn = iota
	keyColumn
	payloadColumn
	routeColumn
	timestampColumn
	versionColumn
	traceColumn
	typeColumn
	firstAdditional
)

// namingOptions holds the option that names the column at each place.
var namingOptions = [...]string{
	"table.field.event.id", "table.field.event.key", "table.field.event.payload", "route.by.field", "table.field.event.timestamp",
	"table.field.event.schema.version", "tracing.span.context.field", "table.field.event.type", "table.fields.additional.placement",
}

// names returns the name of the column at each place, or "" where none is read.
func (c *Config) names() []string {
	n := c.Columns
	names := []string{n.ID, n.Key, n.Payload, n.Route, n.Timestamp, n.Version, n.Trace, ""}
	if c.CloudEvents {
		names[typeColumn] = n.Type
	}
	for _, p := range c.Additional {
		names = append(names, p.Column)
	}
	return names
}

// needs reports whether an event must have the column that is named for a place.
func (c *Config) needs(place int) bool {
	return place != traceColumn && (place < firstAdditional || !c.IgnoreMissing)
}

// event is what has been read from a row or a logical message.
type event struct {
	columns []datum
	trace   traceContext
	// time is in milliseconds, or 0.
	time int64
	// schemaPrefix and schemaSuffix surround the routing value in the name of an envelope's schema.
	schemaPrefix, schemaSuffix string
}

// datum is one column of an event.
type datum struct {
	kind kind
	data []byte
	// schema lacks its closing brace. A document has none: its own is inferred.
	schema []byte
	// source is a document as it was written.
	source []byte
}

// kind says what a datum's data is.
type kind uint8

const (
	missing kind = iota
	null
	text
	binary
	// literal is JSON that fits the datum's schema.
	literal
	// document is compact JSON.
	document
)

func (d *datum) isBlank() bool {
	return d.kind == null || d.kind == text && len(bytes.TrimLeftFunc(d.data, func(r rune) bool { return r <= ' ' })) == 0
}

var errNoNumber = errors.New("the value is not a whole number from 0 to 2147483647: name another column")

// number reads a partition or a version.
func (d *datum) number() (uint64, error) {
	n, err := strconv.ParseUint(string(d.data), 10, 31)
	if err != nil {
		return 0, errNoNumber
	}
	return n, nil
}
