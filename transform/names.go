package transform

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// namesOf returns the names by which rules reach a table. Where only one rule can apply, an earlier name's does.
func (t *Transformer) namesOf(table *change.Table) []change.TableName {
	names := append([]change.TableName{table.TableName}, table.Ancestors...)
	if m := setAside.FindStringSubmatch(table.Name); m != nil && !t.postgres {
		names = append(names, change.TableName{Schema: table.Schema, Name: m[1]})
		if strings.HasPrefix(m[1], "_") { // pt-online-schema-change adds underscores until the name is free
			names = append(names, change.TableName{Schema: table.Schema, Name: strings.TrimLeft(m[1], "_")})
		}
	}
	return names
}

// setAside matches the names under which gh-ost and pt-online-schema-change leave a migrated table's old rows.
var setAside = regexp.MustCompile(`(?s)^_(.+?)(?:_old|(?:_\d{14})?_del)$`)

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
