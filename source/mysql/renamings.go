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
	return found, nil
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
