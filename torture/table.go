package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// column keeps its identity when it is renamed.
type column struct {
	kind *kind
	// fill is what the rows that are older than the column have in it.
	fill string
}

// Every table begins with these. An id is a row's key to the oracle, whatever key the table declares, and a stamp is the
// number of the statement that last wrote the row. A tag follows from the id, and is there to be part of a key.
var (
	idColumn    = &column{kind: bigint}
	stampColumn = &column{kind: bigint}
	tagColumn   = &column{kind: varchar}
)

const fixedColumns = 3

// field is a column under the name that it has in one layout.
type field struct {
	name string
	*column
}

// layout is one version of a table's columns. It never changes.
type layout []field

func (l layout) names() []string {
	names := make([]string, len(l))
	for i, f := range l {
		names[i] = f.name
	}
	return names
}

// row never changes either. It is nil where there is no row.
type row map[*column]string

func (r row) get(c *column) string {
	if value, has := r[c]; has {
		return value
	}
	return c.fill
}

// table is a table's definition, and all that has been committed to it.
type table struct {
	name string
	// key is its primary key's columns, or empty.
	key     string
	layouts []layout
	// partial says that the log may leave out old values, and the new ones that a statement did not set.
	partial bool
	// absorbing says that a copy of it may stand in for any changes before it, and may begin again after a truncate event.
	absorbing bool
	// recopied says that the feed has announced another copy, as it does when PostgreSQL's catalogue no longer explains DDL.
	recopied bool
	// steps are each id's committed changes.
	steps map[int64][]*step

	named int
}

func newTable(name, key string) *table {
	fixed := layout{{"id", idColumn}, {"stamp", stampColumn}, {"tag", tagColumn}}
	return &table{name: name, key: key, layouts: []layout{fixed}, steps: map[int64][]*step{}}
}

func randomTable(r *rand.Rand, name, key string) *table {
	t := newTable(name, key)
	t.layouts[0] = append(t.layouts[0], t.newField(largeText))
	for range 1 + r.IntN(7) {
		t.layouts[0] = append(t.layouts[0], t.newField(pick(r, kinds)))
	}
	return t
}

func (t *table) layout() layout { return t.layouts[len(t.layouts)-1] }

func (t *table) newName() string {
	t.named++
	return "c" + strconv.Itoa(t.named)
}

func (t *table) newField(k *kind) field { return field{t.newName(), &column{k, null}} }

// create returns one transaction, so that the feed never finds the table without a replica identity.
func (t *table) create(d dialect) string {
	var parts []string
	for i, f := range t.layout() {
		if parts = append(parts, f.name+" "+f.kind.declared[d]); i < fixedColumns {
			parts[i] += " not null"
		}
	}
	if t.key != "" {
		parts = append(parts, "primary key ("+t.key+")")
	}
	needsIndex := !strings.HasPrefix(t.key, "id")
	if needsIndex && d == mysql {
		parts = append(parts, "key (id)")
	}
	sql := fmt.Sprintf("create table %s (%s)", t.name, strings.Join(parts, ", "))
	if needsIndex && d == postgres {
		sql += "; create index on " + t.name + " (id)"
	}
	if !t.partial && d == postgres {
		sql += "; alter table " + t.name + " replica identity full"
	}
	return sql
}

// tagOf sorts otherwise than the ids do, and otherwise under each collation.
func tagOf(id int64) string {
	return []string{"a", "B", "é", "水", "_'"}[id%5] + strconv.FormatInt(id, 10)
}

func (t *table) ids() []int64 { return slices.Sorted(maps.Keys(t.steps)) }
