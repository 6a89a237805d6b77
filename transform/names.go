package transform

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// namesOf returns the names by which rules reach a table. Where only one rule can apply, an earlier name's does.
func (t *Transformer) namesOf(table *change.Table) []change.TableName {
	return append([]change.TableName{table.TableName}, table.Ancestors...)
}

// covers reports whether a rule is for a table, by any of its names.
func (t *Transformer) covers(rule change.Matcher, table *change.Table) bool {
	return slices.ContainsFunc(t.namesOf(table), func(name change.TableName) bool { return rule.Has(name, t.config.CaseSensitive) })
}

// matches reports whether the patterns match a column under any of its table's names.
func matches(patterns change.Patterns, column string, names ...change.TableName) bool {
	return slices.ContainsFunc(names, func(name change.TableName) bool { return patterns.Match(name.Schema, name.Name, column) })
}

// firstRules returns the first rule of each name. It leaves out one that also matches the table's own name, which
// comes first, and has given way there to an earlier rule.
func firstRules[R any](rules []R, names []change.TableName, has func(*R, change.TableName) bool) (found []*R) {
	for place, name := range names {
		for i := range rules {
			if rule := &rules[i]; has(rule, name) {
				if place == 0 || !has(rule, names[0]) {
					found = append(found, rule)
				}
				break
			}
		}
	}
	return found
}

// renamed returns the table under another name.
func renamed(table *change.Table, name change.TableName) *change.Table {
	other := *table
	other.TableName = name
	return &other
}
