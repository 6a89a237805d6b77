// Package change is the vocabulary that sources, formats, sinks and the engine share: tables, values, batches,
// positions, and the interfaces between the parts. It imports only the standard library.
package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// TableName is a PostgreSQL schema or MySQL database, and a table in it.
type TableName struct {
	Schema, Name string
}

func (n TableName) String() string { return n.Schema + "." + n.Name }

// Quoted sets the two parts apart whatever they hold, for a key of the dictionary.
func (n TableName) Quoted() string { return fmt.Sprintf("%q %q", n.Schema, n.Name) }

// Compare orders names by their schemas first.
func (n TableName) Compare(other TableName) int {
	return cmp.Or(cmp.Compare(n.Schema, other.Schema), cmp.Compare(n.Name, other.Name))
}

// Spelled returns the names as text. It is never nil, so that JSON has a list.
func Spelled(tables []TableName) []string {
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.String()
	}
	return names
}

// Table is one version of a table. It never changes once a row refers to it, so its address identifies the version
// and plans made for it can be kept.
type Table struct {
	TableName
	// OID, unless it is 0, stays the same when a PostgreSQL table is renamed.
	OID uint32
	// Ancestors names the partitioned tables above a PostgreSQL partition, the nearest first, and then those that it is
	// known to have been under: the log does not say which it was under when a row was written.
	Ancestors []TableName
	Columns   []Column
	// Key lists, in key order, the columns that identify a row. It is empty for a table without a key.
	Key []int
	// UniqueKeys lists the table's unique indexes over plain columns.
	UniqueKeys [][]int
	// KeyDeferrable says that two rows may share the Key until their statement or transaction ends.
	KeyDeferrable bool
	// Inherited marks a PostgreSQL table that others inherit from, and are not partitions of.
	Inherited bool
	// Cascades has, for a sink that does their work, the keys that change this table and all that a change to it can set off.
	Cascades []Cascade
	// Charset is a MySQL table's default character set.
	Charset, Comment string
}

// MessageTable is the table of every logical message: a Row whose Op is Emit has these columns in its new image.
var MessageTable = &Table{Columns: []Column{{Name: "prefix", Type: Text}, {Name: "content", Type: Bytes}}, Key: []int{0}}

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

// Find returns the place of a column that a user has named, in any letter case unless one has that very name; or -1.
func (t *Table) Find(name string) int {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// KeyNames returns the names of the Key's columns, or nil for a table without one.
func (t *Table) KeyNames() (names []string) {
	for _, i := range t.Key {
		names = append(names, t.Columns[i].Name)
	}
	return names
}

// SameShape reports whether another version of the table has the same columns and key.
func (t *Table) SameShape(other *Table) bool {
	return t == other || slices.Equal(t.Key, other.Key) && slices.EqualFunc(t.Columns, other.Columns, func(a, b Column) bool {
		return a.Name == b.Name && a.SQLType == b.SQLType
	})
}
