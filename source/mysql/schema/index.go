package schema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

var constraintKinds = []string{"PRIMARY KEY", "UNIQUE", "FOREIGN KEY", "CHECK"}

// atIndex reports whether an index or a constraint comes next, and not a column.
func (p *parser) atIndex() bool {
	return p.at(constraintKinds...) || p.at("CONSTRAINT", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "PERIOD FOR", "PERIOD IF", "VECTOR INDEX", "VECTOR KEY")
}

// index reads an index or a constraint into the alteration.
func (p *parser) index(a *alteration) {
	var index Index
	if p.take("CONSTRAINT IF NOT EXISTS", "CONSTRAINT") && !p.at(constraintKinds...) {
		index.Name = p.lastName()
	}
	constraint := index.Name
	kind := p.which("PRIMARY KEY", "UNIQUE", "FOREIGN KEY", "CHECK", "PERIOD", "FULLTEXT", "SPATIAL", "VECTOR")
	if kind == "CHECK" || kind == "PERIOD" {
		p.skipClause()
		return
	}
	p.take("KEY", "INDEX")
	ifMissing := p.take("IF NOT EXISTS")
	if !p.at("(", "USING") {
		if name := p.lastName(); kind != "FOREIGN KEY" || index.Name == "" {
			index.Name = name
		}
	}
	for !p.done() && !p.at("(") {
		p.next()
	}
	if kind == "PRIMARY KEY" {
		index.Name = PrimaryKey
	}
	index.Unique, index.Implied = kind == "PRIMARY KEY" || kind == "UNIQUE", kind == "FOREIGN KEY"
	if p.indexParts(&index); index.Implied {
		if p.MariaDB {
			constraint = index.Name
		}
		a.foreignKeys = append(a.foreignKeys, p.references(constraint, index.Columns))
	}
	p.skipClause()
	a.addIndex(index, ifMissing)
}

func (p *parser) indexParts(index *Index) {
	p.list(func() {
		name := ""
		if !p.at("(") {
			name = p.name()
			index.Prefixed = index.Prefixed || p.at("(")
		}
		index.Columns = append(index.Columns, name)
		p.skipItem()
	})
}

// addIndexes names and orders the indexes as the server does, since a later statement drops one by that name,
// and the first may be the table's key.
func (t *Table) addIndexes(added []Index) {
	all := slices.Concat(t.Indexes, added)
	t.Indexes = nil
	for i, index := range all {
		if index.Implied && isCovered(all, i) {
			continue
		}
		index.Columns = slices.Clone(index.Columns)
		for part, name := range index.Columns {
			if place := t.column(name); place >= 0 {
				c := &t.Columns[place]
				index.Columns[part], c.Nullable = c.Name, c.Nullable && index.Name != PrimaryKey
			}
		}
		if index.Name == "" {
			index.Name = t.freeIndexName(cmp.Or(index.Columns[0], "functional_index"))
		}
		t.Indexes = append(t.Indexes, index)
	}
	slices.SortStableFunc(t.Indexes, func(a, b Index) int { return t.rank(a) - t.rank(b) })
}

// isCovered reports whether another index can serve the foreign key that has implied this one.
func isCovered(all []Index, implied int) bool {
	columns := all[implied].Columns
	for i, other := range all {
		begins := len(other.Columns) >= len(columns) && slices.EqualFunc(columns, other.Columns[:len(columns)], strings.EqualFold)
		if begins && (!other.Implied || len(other.Columns) > len(columns) || i > implied) {
			return true
		}
	}
	return false
}

func (t *Table) freeIndexName(column string) string {
	name := column
	for n := 2; t.index(name) >= 0 || strings.EqualFold(name, PrimaryKey); n++ {
		name = column + "_" + strconv.Itoa(n)
	}
	return name
}

func (t *Table) rank(index Index) int {
	switch {
	case index.Name == PrimaryKey:
		return 0
	case !index.Unique:
		return 4
	case !t.identifies(index):
		return 3
	case index.Prefixed:
		return 2
	}
	return 1
}
