package mysql

import (
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// Renamings implements change.RenameFinder. Nothing but its name identifies a table, so any that is new may be any that has gone.
func (l *log) Renamings(before, after change.Dictionary) ([]change.Renaming, error) {
	old, err := l.decodeDictionary(before)
	if err != nil {
		return nil, err
	}
	now, err := l.decodeDictionary(after)
	if err != nil {
		return nil, err
	}
	only := func(in, notIn *dictionary) []change.TableName {
		return namesWhere(l.capturedIn(in), func(t *schema.Table) bool { return notIn.Table(t.TableName()) == nil })
	}
	found := lookalikes(l.capturedIn(old), l.capturedIn(now), old)
	if r := (change.Renaming{Previous: only(old, now), Names: only(now, old)}); len(r.Previous) > 0 && len(r.Names) > 0 {
		found = append(found, r)
	}
	return append(found, doubts(l.capturedIn(old), l.capturedIn(now), old)...), nil
}

// doubts finds the columns that nothing before accounts for. A rename of which the old name is taken again looks just
// like a new column, and one of a table that is altered too like a new table.
func doubts(before, after []*schema.Table, old *dictionary) (found []change.Renaming) {
	layouts := map[string]bool{}
	for _, t := range before {
		layouts[strings.Join(layoutOf(t), "\x00")] = true
	}
	for _, t := range after {
		r, is := change.Renaming{Names: []change.TableName{t.TableName()}}, layoutOf(t)
		was := layoutOf(old.Table(t.TableName()))
		// Of two that have changed places, either may have the other's values.
		kept := slices.DeleteFunc(slices.Clone(was), func(column string) bool { return !slices.Contains(is, column) })
		r.Foreign = len(was) == 0 || len(kept) < len(was)
		place := 0
		for i, column := range is {
			stays := slices.Contains(kept, column)
			if !stays || kept[place] != column {
				r.Columns = append(r.Columns, t.Columns[i].Name)
			}
			if stays {
				place++
			}
		}
		// The guesses of Renamings cover a new table that is just like an old one.
		if r.Columns != nil && (len(was) > 0 || !layouts[strings.Join(is, "\x00")]) {
			found = append(found, r)
		}
	}
	return found
}

// layoutOf returns the name and type of each column.
func layoutOf(t *schema.Table) (layout []string) {
	if t != nil {
		for _, c := range t.Columns {
			layout = append(layout, c.Name+"\x00"+c.Type)
		}
	}
	return layout
}

// lookalikes finds the renames after which another table may have the old name: a name has come to have all the columns
// that another had.
func lookalikes(before, after []*schema.Table, old *dictionary) (found []change.Renaming) {
	changed := slices.DeleteFunc(slices.Clone(after), func(t *schema.Table) bool { return hasColumnsOf(old.Table(t.TableName()), t) })
	alike := map[string][]*schema.Table{}
	for _, t := range before {
		var names strings.Builder
		for _, c := range t.Columns {
			names.WriteString(c.Name + "\x00")
		}
		alike[names.String()] = append(alike[names.String()], t)
	}
	for _, columns := range slices.Sorted(maps.Keys(alike)) {
		tables := alike[columns]
		heirs := namesWhere(changed, func(t *schema.Table) bool {
			return hasColumnsOf(t, tables[0]) && !hasColumnsOf(old.Table(t.TableName()), tables[0])
		})
		if columns != "" && len(heirs) > 0 {
			found = append(found, change.Renaming{Previous: namesWhere(tables, (*schema.Table).IsKnown), Names: heirs})
		}
	}
	return found
}

func hasColumnsOf(t, other *schema.Table) bool {
	return t != nil && !slices.ContainsFunc(other.Columns, func(wanted schema.Column) bool {
		return !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Name == wanted.Name })
	})
}
