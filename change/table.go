// Package change is the vocabulary that sources, formats, sinks and the engine share: tables, values, batches,
// positions, and the interfaces between the parts. It imports only the standard library.
package change

import "slices"

// Type says how a column's values are held. A value of any type may also be Null or NotLogged.
type Type uint8

// The column types, each with the kind of Value that carries it.
const (
	Bool        Type = iota + 1 // Scalar: 0 or 1
	Int                         // Scalar: an int64
	Uint                        // Scalar: a uint64
	Float                       // Scalar: the bits of a float64
	Decimal                     // Scalar: the digits at the column's scale; or Span: a literal such as -1.50 or NaN
	Text                        // Span: UTF-8
	Bytes                       // Span
	JSON                        // Span: a JSON document
	UUID                        // Span: the canonical text
	Enum                        // Span: the label
	Year                        // Scalar
	Date                        // Scalar: days since 1970; or Span: text that is no calendar date, such as infinity
	Time                        // Scalar: microseconds since midnight, which MySQL lets be negative or exceed a day
	TimeTZ                      // Scalar: microseconds since midnight in UTC
	Timestamp                   // Scalar: microseconds since 1970, in no time zone; or Span, as for Date
	TimestampTZ                 // Scalar: microseconds since 1970 in UTC; or Span, as for Date
)

// Column describes one column of one version of a table.
type Column struct {
	Name string
	Type Type
	// SQLType is the type as the source spells it.
	SQLType  string
	Nullable bool
	// Bits is the width of an Int, Uint or Float.
	Bits int
	// Precision is a Decimal's number of digits; with 0, each value has a scale of its own.
	Precision int
	// Scale is the number of digits after the point, of a Decimal or of a time's seconds.
	Scale  int
	Labels []string
	// Default is the default value, in the text that Batch.Parse reads.
	Default *string
	// DefaultIsCall says that a function, such as now(), gives the default.
	DefaultIsCall bool
}

// TableName is a PostgreSQL schema or MySQL database, and a table in it.
type TableName struct {
	Schema, Name string
}

func (n TableName) String() string { return n.Schema + "." + n.Name }

// Table is one version of a table. It never changes once a row refers to it, so its address identifies the version
// and plans made for it can be kept.
type Table struct {
	TableName
	Columns []Column
	// Key lists, in key order, the columns that identify a row. It is empty for a table without a key.
	Key []int
	// UniqueKeys lists the table's unique indexes over plain columns.
	UniqueKeys [][]int
}

// Indexes returns the places of the named columns, or nil unless the table has them all.
func (t *Table) Indexes(names []string) (indexes []int) {
	for _, name := range names {
		i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
		if i < 0 {
			return nil
		}
		indexes = append(indexes, i)
	}
	return indexes
}
