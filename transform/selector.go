package transform

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/rules"
)

// Selector chooses the columns of some tables.
type Selector struct {
	tables change.Matcher
	globs  []string
}

// forPathMatch respells a class's negation, and hides slashes, which a * would stop at.
var forPathMatch = strings.NewReplacer("[!", "[^", "/", "\x00")

// ParseSelectors reads the TOML of TiCDC's column-selectors.
func ParseSelectors(text string) ([]Selector, error) {
	kind := rules.Kind{Name: "column selector", Keys: "matcher and columns", Example: `{matcher = ["shop.users"], columns = ["*", "!password"]}`}
	return rules.Parse(kind, text, func(entry struct{ Matcher, Columns []string }) (s Selector, err error) {
		for _, written := range entry.Columns {
			glob := forPathMatch.Replace(strings.ToLower(strings.TrimSpace(written)))
			if _, err := path.Match(glob, ""); err != nil {
				return s, fmt.Errorf(`%q is not a glob: close its brackets, or put a \ before them`, written)
			}
			s.globs = append(s.globs, glob)
		}
		if !slices.ContainsFunc(s.globs, func(glob string) bool { return !strings.HasPrefix(glob, "!") }) {
			return s, errors.New(`it selects no columns: for all but some, write columns = ["*", "!NAME"]`)
		}
		s.tables, err = change.ParseMatcher(entry.Matcher)
		return s, err
	})
}

// selects lets the last glob that matches decide.
func (s *Selector) selects(column string) bool {
	name := strings.ReplaceAll(strings.ToLower(column), "/", "\x00")
	for _, glob := range slices.Backward(s.globs) {
		glob, excludes := strings.CutPrefix(glob, "!")
		if matched, _ := path.Match(glob, name); matched {
			return !excludes
		}
	}
	return false
}

// selectors are those of one table. A column must pass them all.
type selectors []*Selector

func (all selectors) selects(column string) bool {
	return !slices.ContainsFunc(all, func(s *Selector) bool { return !s.selects(column) })
}

func (t *Transformer) selectorsOf(table *change.Table) selectors {
	return firstRules(t.config.Selectors, t.namesOf(table), func(s *Selector, name change.TableName) bool { return s.tables.Has(name, t.config.CaseSensitive) })
}

// checkSelector refuses one that leaves a consumer no way to tell the rows of a table apart.
func (t *Transformer) checkSelector(table *change.Table) error {
	s := t.selectorsOf(table)
	dropped := func(i int) bool { return !s.selects(table.Columns[i].Name) }
	at := slices.IndexFunc(table.Key, dropped)
	if at < 0 || slices.ContainsFunc(table.UniqueKeys, func(key []int) bool { return !slices.ContainsFunc(key, dropped) }) {
		return nil
	}
	return change.Configf("its column selector leaves out %s, and with it every key: select that column, or choose another key with message.key.columns",
		table.Columns[table.Key[at]].Name)
}
