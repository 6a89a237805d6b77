package schema

import (
	"cmp"
	"slices"
	"strings"
)

// alteration is all that one statement does to a table; CREATE TABLE alters an empty one. The server applies the
// clauses together, not in turn: each name in them is that of a column as it was, so two can swap names.
type alteration struct {
	old *Table
	// inherited is the database's character set.
	inherited string

	edits              []columnEdit
	indexes            []Index
	droppedIndexes     []string
	foreignKeys        []ForeignKey
	droppedKeys        []string
	cascades           []string
	renamedIndexes     map[string]string
	charset, convertTo string
	comment            *string
	role               Role
}

// columnEdit adds a column, or changes the one named old.
type columnEdit struct {
	old        string
	drop       bool
	definition *definition
	rename     string
	// With newDefault, initial replaces the default.
	newDefault bool
	initial    *literal
	first      bool
	after      string
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

func (a *alteration) addIndex(index Index, ifMissing bool) {
	name := cmp.Or(index.Name, slices.Concat(index.Columns, []string{""})[0])
	exists := a.old.index(name) >= 0 && !hasName(a.droppedIndexes, name) || (&Table{Indexes: a.indexes}).index(name) >= 0
	if len(index.Columns) > 0 && (!ifMissing || !exists) {
		a.indexes = append(a.indexes, index)
	}
}

func (a *alteration) edit(e columnEdit) {
	if a.edits = append(a.edits, e); e.definition != nil {
		a.indexes = append(a.indexes, e.definition.indexes...)
		a.foreignKeys = append(a.foreignKeys, e.definition.foreignKeys...)
	}
}

// defines reports whether an earlier clause has defined a column of this name.
func (a *alteration) defines(name string) bool {
	return slices.ContainsFunc(a.edits, func(e columnEdit) bool { return e.definition != nil && strings.EqualFold(e.definition.name, name) })
}

// apply returns the table's next version, which is of no use if the parser has failed.
func (p *parser) apply(a *alteration) *Table {
	t := a.old.Clone()
	t.Charset, t.Comment, t.Role = cmp.Or(a.charset, a.convertTo, t.Charset), *cmp.Or(a.comment, &t.Comment), cmp.Or(a.role, t.Role)
	t.Cascades, t.ForeignKeys = a.cascades, a.foreignKeysOf(t)
	oldNames, later := p.editOldColumns(t, a)
	for _, e := range later {
		p.placeColumn(t, a, e)
	}
	for i := range t.Columns {
		if c := &t.Columns[i]; a.convertTo != "" && !a.defines(c.Name) {
			convert(c, a.convertTo)
		}
	}

	t.Indexes = nil
	for _, index := range a.old.Indexes {
		var columns []string
		for _, column := range index.Columns {
			// The server takes the first column that had the name, or that is new and has it.
			i := slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(cmp.Or(oldNames[c.Name], c.Name), column) })
			if i >= 0 {
				columns = append(columns, t.Columns[i].Name)
			} else if column == "" {
				columns = append(columns, "")
			}
		}
		if !hasName(a.droppedIndexes, index.Name) && columns != nil {
			index.Name, index.Columns = cmp.Or(a.renamedIndexes[strings.ToLower(index.Name)], index.Name), columns
			t.Indexes = append(t.Indexes, index)
		}
	}
	t.addIndexes(a.indexes)
	return t
}

// editOldColumns changes and drops columns where they stand. It returns the name that each changed one had, and
// the edits that add or move one.
func (p *parser) editOldColumns(t *Table, a *alteration) (oldNames map[string]string, later []columnEdit) {
	oldNames, edited := map[string]string{}, map[int]bool{}
	for _, e := range a.edits {
		place := a.old.column(e.old)
		if place < 0 || t.Columns[place].Name == "" {
			later = append(later, e)
			continue
		}
		if edited[place] {
			p.failf("column %s is changed twice, which servers take in different ways", e.old)
		}
		c := &t.Columns[place]
		edited[place] = true
		p.editColumn(c, t, a, e)
		if oldNames[c.Name] = a.old.Columns[place].Name; e.first || e.after != "" {
			later = append(later, columnEdit{old: c.Name, first: e.first, after: e.after})
		}
	}
	t.Columns = slices.DeleteFunc(t.Columns, func(c Column) bool { return c.Name == "" })
	return oldNames, later
}

func (p *parser) editColumn(c *Column, t *Table, a *alteration, e columnEdit) {
	switch {
	case e.drop:
		*c = Column{}
	case e.definition != nil:
		if a.convertTo != "" && e.definition.charset != "binary" {
			e.definition.charset = a.convertTo
			if !p.MariaDB && strings.HasSuffix(e.definition.base, "text") {
				p.failf("column %s is defined beside CONVERT TO, which makes MySQL choose its size", e.definition.name)
			}
		}
		*c = p.column(e.definition, t)
	case e.newDefault:
		p.setDefault(c, e.initial)
	default:
		c.Name = cmp.Or(e.rename, c.Name)
	}
}

// placeColumn adds a column, moves one, or changes one that the same statement has added.
func (p *parser) placeColumn(t *Table, a *alteration, e columnEdit) {
	var c Column
	place := len(t.Columns)
	if e.old != "" {
		if place = t.column(e.old); place < 0 || e.drop {
			p.failf("the table has no column %s", e.old)
			return
		}
		c = t.Columns[place]
		t.Columns = slices.Delete(t.Columns, place, place+1)
	}
	p.editColumn(&c, t, a, e)
	if e.first {
		place = 0
	} else if e.after != "" {
		place = t.column(e.after) + 1
	}
	switch {
	case e.after != "" && place == 0:
		p.failf("the table has no column %s", e.after)
	case t.column(c.Name) >= 0:
		p.failf("the table already has a column %s", c.Name)
	}
	t.Columns = slices.Insert(t.Columns, place, c)
}
