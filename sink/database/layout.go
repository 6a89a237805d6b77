package database

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// layout is a table as the target has it.
type layout struct {
	name    change.TableName
	columns []*column
	indexes []index
	stamp   string
	// only keeps a statement from the tables that inherit from this one.
	only string
	// foldsNames says that letter case does not tell columns apart.
	foldsNames bool
	// obstacle says why the table cannot be written as it is.
	obstacle error
	// related says that it has a foreign key, or that one refers to it.
	related bool
	// cascadesDeletes says that a foreign key acts on a delete here, and cascadesUpdates lists the columns on whose update one does.
	cascadesDeletes bool
	cascadesUpdates []string
}

// column is one of the target's. Its Length is that of a string, in characters or bytes.
type column struct {
	change.Column
	// base is the type without a length or a domain, and modified says that SQLType has more than that.
	base     string
	modified bool
	// padded marks a type of fixed length, and rounds one that keeps only Scale digits after the point.
	padded, rounds bool
	hasDefault     bool
	// fixed marks an identity that no UPDATE can set.
	fixed bool
	// sequence is the quoted name of the one that fills it in.
	sequence string

	charset, collation string
	// counts marks AUTO_INCREMENT, and stamps ON UPDATE.
	counts, stamps bool
}

type index struct {
	name            string
	columns         []string
	primary, unique bool
	// identifies marks a unique index that checks each row at once.
	identifies bool
}

func (l *layout) sameName(a, b string) bool { return a == b || l.foldsNames && strings.EqualFold(a, b) }

func (l *layout) column(name string) *column {
	if i := slices.IndexFunc(l.columns, func(c *column) bool { return l.sameName(c.Name, name) }); i >= 0 {
		return l.columns[i]
	}
	return nil
}

// covers reports whether an index is over just these columns, in any order.
func (l *layout) covers(i index, names []string) bool {
	return len(i.columns) == len(names) && !slices.ContainsFunc(names, func(name string) bool {
		return !slices.ContainsFunc(i.columns, func(other string) bool { return l.sameName(name, other) })
	})
}

// identifies reports whether a unique index keeps one row for each value of these columns.
func (l *layout) identifies(names []string) bool {
	return slices.ContainsFunc(l.indexes, func(i index) bool { return i.identifies && l.covers(i, names) })
}

// finds reports whether an index begins with one of the columns.
func (l *layout) finds(names []string) bool {
	return slices.ContainsFunc(l.indexes, func(i index) bool {
		return slices.ContainsFunc(names, func(name string) bool { return l.sameName(name, i.columns[0]) })
	})
}

// addIndexColumn takes the columns of each index in order.
func (l *layout) addIndexColumn(i index, name string) {
	if n := len(l.indexes); n == 0 || l.indexes[n-1].name != i.name {
		l.indexes = append(l.indexes, i)
	}
	last := &l.indexes[len(l.indexes)-1]
	last.columns = append(last.columns, name)
}
