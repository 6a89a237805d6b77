// Package connect is what the formats share: Kafka Connect's schemas, the mapping of each SQL type to a schema and a
// writer of JSON, and the writing of rows and keys from a plan. The mappings are Debezium's, under its modes; another
// format overrides those in which it differs.
package connect

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// Writer appends, as JSON, one value that is neither NULL nor unlogged.
type Writer func(dst []byte, b *change.Batch, v change.Value) ([]byte, error)

// Mapping is how a column travels: its schema and the writer of its values.
type Mapping struct {
	Schema Schema
	Write  Writer
	// Zero is the JSON that stands in a required field for which there is no value.
	Zero string
}

// Mapper plans tables for one encoder. Its writers share its memory, so it must not be copied or used by two goroutines.
type Mapper struct {
	Modes
	// Server is a change.Server's Kind.
	Server string
	// Schemas refuses the values that JSON could carry and their schema cannot, such as an array of two dimensions.
	Schemas bool
	// Binary32 says that a float has only 32 bits in the output, as in Avro.
	Binary32 bool
	// Readable gives ISO 8601 times and embedded JSON, and leaves out unlogged columns. Its schemas are incomplete.
	Readable   bool
	FieldNames Adjustment
	// Override, if it is set, maps every column and array element in place of Standard.
	Override func(*change.Column) Mapping

	buffers buffers
	columns []Schema
}

// buffers is the memory that a Mapper's writers reuse.
type buffers struct {
	unscaler       jsonw.Unscaler
	raw, unescaped []byte
	coordinates    []float64
	order          []uint64
	// elements is a stack, with an entry for each array that is being written.
	elements change.Batch
}

// Map returns the mapping of a column's type.
func (mp *Mapper) Map(c *change.Column) Mapping {
	if mp.Override != nil {
		return mp.Override(c)
	}
	return mp.Standard(c)
}

// Written renders a value from its SQL text while a plan is made.
func (m Mapping) Written(c *change.Column, text string) (string, error) {
	var b change.Batch
	v, err := b.Parse(c, []byte(text))
	if err != nil {
		return "", err
	}
	value, err := m.Write(nil, &b, v)
	return string(value), err
}

// withZero sets the zero from SQL text that is known to be good.
func (m Mapping) withZero(c *change.Column, text string) Mapping {
	m.Zero, _ = m.Written(c, text)
	return m
}
