package database

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// alteration is what one schema change does to a table of the target. Each name in it is that of a column as it was.
type alteration struct {
	origin     string
	dropsIndex *index
	drops      []*column
	edits      []edit
	adds       []*versionColumn
	// retypes says that an edit converts values, and kept names the columns that stay although the source has none such.
	retypes bool
	kept    []string
}

// edit changes a column that stays.
type edit struct {
	*column
	name string
	// retyped is nil unless its type changes.
	retyped  *versionColumn
	nullable bool
}

func (a *alteration) isEmpty() bool {
	return a.dropsIndex == nil && len(a.drops)+len(a.edits)+len(a.adds) == 0
}

func (a *alteration) edit(e edit) {
	if e.name != e.Name || e.retyped != nil || e.nullable != e.Nullable {
		a.edits = append(a.edits, e)
	}
}

// comparison finds out what has become of a table's columns.
type comparison struct {
	alteration
	known  *shape
	layout *layout
	// numbered says that the columns' numbers tell which is which, and origins that the statement does.
	numbered bool
	origins  map[string]string
}

// compare returns what turns a table into one for a version, and its shape after that. A column goes only if it is certain
// that it has not been renamed. With setAside, one whose type changes is kept under another name, beside an empty one.
func compare(d tableDialect, known *shape, l *layout, v *version, statement *change.SchemaChange, setAside bool) (*alteration, *shape, error) {
	c := &comparison{known: known, layout: l, numbered: v.OID != 0 && v.OID == known.OID}
	if c.origin = v.origin; statement != nil {
		c.origins = statement.Origins
	}
	next := v.shape(l.name)
	next.Applied, next.Unkeyed = known.Applied, known.Unkeyed

	heirs, gone := map[*shapeColumn]*versionColumn{}, []*shapeColumn(nil)
	var added []*versionColumn
	for i := range v.columns {
		if was := c.formerly(v, &v.columns[i]); was != nil {
			heirs[was] = &v.columns[i]
		} else {
			added = append(added, &v.columns[i])
		}
	}
	rekeyed := known.Columns != nil && (len(known.Key) != len(v.Key) || known.Unique != v.unique)
	for i := range known.Columns {
		was := &known.Columns[i]
		is, actual, wasKey := heirs[was], l.column(was.Name), slices.Contains(known.Key, was.Name)
		if rekeyed = rekeyed || wasKey && (is == nil || !is.inKey); is == nil {
			gone = append(gone, was)
			continue
		}
		if actual == nil && l.column(is.Name) != nil { // it has been renamed by hand
			continue
		} else if actual == nil {
			return nil, nil, known.droppedError(fmt.Sprintf("column %s of table %s", was.Name, l.name))
		}
		e := edit{column: actual, name: actual.Name, nullable: actual.Nullable || is.Nullable && !was.Nullable}
		if was.Name != is.Name {
			e.name = is.Name
		}
		// A type that the target's owner has chosen stays.
		switch retyped := is.declared != was.Declared && d.isDeclared(actual, was.Declared) && !actual.Generated; {
		case retyped && setAside:
			empty := *is
			empty.Filler, empty.Computed = nil, true
			e.name, e.nullable, rekeyed = c.spareName(actual.Name), true, rekeyed || wasKey
			c.adds, c.kept = append(c.adds, &empty), append(c.kept, e.name)
		case retyped:
			e.retyped, c.retypes = is, true
		}
		c.edit(e)
	}

	replaced := v.OID != 0 && known.OID != 0 && !c.numbered
	certain := v.origin != "" && statement != nil && (c.numbered || replaced || c.origins != nil || added == nil)
	taken := func(name string) bool {
		return slices.ContainsFunc(v.columns, func(is versionColumn) bool { return l.sameName(is.Name, name) })
	}
	for _, was := range gone {
		switch actual := l.column(was.Name); {
		case actual == nil:
		case certain || taken(was.Name):
			c.drops = append(c.drops, actual)
		default:
			// PostgreSQL's schema change may be yet to come, after a copy that has seen it.
			if c.edit(edit{column: actual, name: actual.Name, nullable: true}); c.numbered || v.origin == "" {
				next.Columns = append(next.Columns, *was)
			} else {
				c.kept = append(c.kept, was.Name)
			}
		}
	}
	for _, is := range added {
		actual := l.column(is.Name)
		vacated := slices.Contains(c.drops, actual) || slices.ContainsFunc(c.edits, func(e edit) bool { return e.column == actual && e.name != e.Name })
		if actual == nil || vacated {
			c.adds = append(c.adds, is)
		}
	}
	if rekeyed {
		c.dropKey(v)
		next.Unkeyed = true
	}
	return &c.alteration, next, nil
}

// formerly returns what a column was, or nil for a new one.
func (c *comparison) formerly(v *version, is *versionColumn) *shapeColumn {
	if c.numbered && is.Number != 0 {
		if was := c.known.find(func(was shapeColumn) bool { return was.Number == is.Number }); was != nil {
			return was
		}
	}
	name, told := c.origins[is.Name]
	if !told {
		name = is.Name
	}
	was := c.known.column(name)
	if was == nil && v.origin == change.MySQL {
		was = c.known.find(func(was shapeColumn) bool { return strings.EqualFold(was.Name, name) })
	}
	if was == nil || told {
		return was
	}
	// A column of its name is not its past if that had another number, or has become another.
	if c.numbered && was.Number != 0 && is.Number != 0 {
		return nil
	}
	for _, other := range v.columns {
		if c.origins[other.Name] == was.Name || c.numbered && was.Number != 0 && other.Number == was.Number {
			return nil
		}
	}
	return was
}

// dropKey leaves the old key's index where the new key has one of its own.
func (c *comparison) dropKey(v *version) {
	l, old := c.layout, c.known.Key
	if v.unique && l.identifies(v.KeyNames()) && !l.covers(index{columns: old}, v.KeyNames()) {
		return
	}
	ours := func(i index) bool {
		return l.covers(i, old) && (i.primary || !i.unique && (c.known.Unkeyed || !c.known.Unique))
	}
	if i := slices.IndexFunc(l.indexes, ours); i >= 0 {
		c.dropsIndex = &l.indexes[i]
	}
}

func (c *comparison) spareName(name string) string {
	if letters := []rune(name); len(name) > 50 {
		name = string(letters[:min(len(letters), 12)])
	}
	for n := 1; ; n++ {
		spare := fmt.Sprintf("%s_old%d", name, n)
		if c.layout.column(spare) == nil && !slices.Contains(c.kept, spare) {
			return spare
		}
	}
}
