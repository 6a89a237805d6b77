package transform

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// Review refuses row filters and column selectors that do not fit the tables as they are, before any has a change.
// It warns of rules that do nothing, which are no error since their tables may come later.
func (t *Transformer) Review(ctx context.Context) error {
	lister, can := t.log.(change.Lister)
	if !can || len(t.config.RowFilters)+len(t.config.Selectors)+len(t.config.EventFilters) == 0 {
		return nil
	}
	tables, err := lister.List(ctx)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if _, err = t.testsOf(table); err == nil {
			err = t.checkSelector(t.rekey(table))
		}
		// What a migration has left behind may lack a column that its table's rules need, and has no changes.
		if err != nil && (t.postgres || !setAside.MatchString(table.Name)) {
			return fmt.Errorf("table %s: %w", table.TableName, err)
		}
	}
	for _, f := range t.config.RowFilters {
		t.reviewMatcher("a row filter", f.tables, tables)
	}
	for _, s := range t.config.Selectors {
		t.reviewMatcher("a column selector", s.tables, tables)
	}
	for _, f := range t.config.EventFilters {
		matched := t.reviewMatcher("an event filter", f.tables, tables)
		for _, name := range f.quiet {
			if len(matched) > 0 && !slices.ContainsFunc(matched, func(table *change.Table) bool { return table.Find(name) >= 0 }) {
				t.logger.Warn("ignore-update-only-columns names a column that none of its tables has", "matcher", f.tables, "column", name)
			}
		}
	}
	return nil
}

// reviewMatcher returns the tables that a rule is for, and warns if there are none.
func (t *Transformer) reviewMatcher(rule string, matcher change.Matcher, tables []*change.Table) (matched []*change.Table) {
	for _, table := range tables {
		if t.covers(matcher, table) {
			matched = append(matched, table)
		}
	}
	if matched == nil {
		t.logger.Warn(rule+" matches no table, so it keeps nothing out", "matcher", matcher)
	}
	return matched
}
