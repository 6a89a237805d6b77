// Package schema follows MySQL's and MariaDB's DDL, to know each table as it was at any place in the log.
//
// It reads only what the server has already accepted, so it does not judge syntax, and passes over expressions and
// options that cannot change a row's shape. Whatever it cannot read leaves the table unknown, never stale.
package schema

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Table is one version of a table. Once it is in a Catalog it does not change.
type Table struct {
	Database string `json:"database"`
	Name     string `json:"name"`
	// Columns is empty if the table's definition is not known.
	Columns []Column `json:"columns,omitempty"`
	// Indexes is in the server's order.
	Indexes     []Index      `json:"indexes,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	// Cascades names the keys that change the table's rows, in a dictionary that was stored without ForeignKeys. The name is
	// empty where the server made it up.
	Cascades []string `json:"cascades,omitempty"`
	Charset  string   `json:"charset,omitempty"`
	Comment  string   `json:"comment,omitempty"`
	Role     Role     `json:"role,omitempty"`
}

// Role sets apart the tables whose rows are not simply the application's.
type Role string

// The roles besides the ordinary one, which is empty.
const (
	// Shadow is a copy that an online migration is filling, or that migration's own notes.
	Shadow Role = "shadow"
	// Sequence is a MariaDB sequence, which is logged as a table of one row.
	Sequence Role = "sequence"
	// Versioned is a MariaDB table WITH SYSTEM VERSIONING.
	Versioned Role = "versioned"
)

// Column is in the words of MySQL 8's information_schema, so that what is stored does not depend on how it is used.
type Column struct {
	Name     string  `json:"name"`
	Type     string  `json:"type"`
	Charset  string  `json:"charset,omitempty"`
	Nullable bool    `json:"nullable,omitempty"`
	Default  *string `json:"default,omitempty"`
	Extra    string  `json:"extra,omitempty"`
	// DefaultIsExpression is known only to the run that has read the column's definition.
	DefaultIsExpression bool `json:"-"`
	// Labels holds, by their numbers, the labels that are known to be exact although they have a question mark,
	// which is how the catalogue shows a character past U+FFFF.
	Labels   map[int]string     `json:"labels,omitempty"`
	Declared change.Declaration `json:"declared,omitzero"`
}

// The words of Column.Extra.
const (
	virtualColumn   = "VIRTUAL GENERATED"
	storedColumn    = "STORED GENERATED"
	computedDefault = "DEFAULT_GENERATED"
)

// IsVirtual reports whether the column is generated and not stored.
func (c *Column) IsVirtual() bool { return strings.Contains(c.Extra, virtualColumn) }

// IsGenerated reports whether the column is virtual or stored.
func (c *Column) IsGenerated() bool { return c.IsVirtual() || strings.Contains(c.Extra, storedColumn) }

// Index is an index. Those that are not unique matter only for the names that they take.
type Index struct {
	Name string `json:"name"`
	// Columns has "" for an expression.
	Columns []string `json:"columns"`
	Unique  bool     `json:"unique,omitempty"`
	// Prefixed says that it covers only the start of some column.
	Prefixed bool `json:"prefixed,omitempty"`
	// Implied marks one that the server made for a foreign key, and drops when another can serve.
	Implied bool `json:"implied,omitempty"`
}

// PrimaryKey is the name of the primary key's index.
const PrimaryKey = "PRIMARY"

// TableName returns the table's name with its database.
func (t *Table) TableName() change.TableName {
	return change.TableName{Schema: t.Database, Name: t.Name}
}

// IsKnown reports whether there is a table, and enough is known of it to deal with its rows.
func (t *Table) IsKnown() bool { return t != nil && (len(t.Columns) > 0 || t.Role != "") }

// Key returns the primary key's columns, or else those of the first unique index that has no nullable column.
func (t *Table) Key() []string {
	if i := slices.IndexFunc(t.Indexes, t.identifies); i >= 0 {
		return t.Indexes[i].Columns
	}
	return nil
}

func (t *Table) identifies(index Index) bool {
	return index.Unique && !slices.ContainsFunc(index.Columns, func(name string) bool {
		i := t.column(name)
		return i < 0 || t.Columns[i].Nullable
	})
}

// Clone returns a copy whose columns and indexes can be replaced.
func (t *Table) Clone() *Table {
	clone := *t
	clone.Columns, clone.Indexes = slices.Clone(t.Columns), slices.Clone(t.Indexes)
	return &clone
}

// column returns a column's place, or -1. Like an index's, its name ignores letter case.
func (t *Table) column(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

func (t *Table) index(name string) int {
	return slices.IndexFunc(t.Indexes, func(index Index) bool { return strings.EqualFold(index.Name, name) })
}
