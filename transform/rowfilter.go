package transform

import (
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/rules"
	"github.com/tailrace-cdc/tailrace/transform/condition"
)

// RowFilter keeps those rows of some tables that meet a condition.
type RowFilter struct {
	tables change.Matcher
	text   string
	where  *condition.Condition
}

// ParseRowFilters reads TOML.
func ParseRowFilters(text string) ([]RowFilter, error) {
	kind := rules.Kind{Name: "row filter", Keys: "matcher and where", Example: `{matcher = ["shop.orders"], where = 'region == "eu"'}`}
	return rules.Parse(kind, text, func(entry struct {
		Matcher []string
		Where   string
	}) (f RowFilter, err error) {
		if f.tables, err = change.ParseMatcher(entry.Matcher); err != nil {
			return f, err
		}
		if entry.Where == "" {
			return f, errors.New("it has no condition: write it as " + kind.Example)
		}
		f.text = entry.Where
		f.where, err = condition.Parse(entry.Where)
		return f, err
	})
}

func (t *Transformer) testsOf(table *change.Table) (tests []*condition.Test, _ error) {
	for _, f := range t.config.RowFilters {
		if t.covers(f.tables, table) {
			test, err := f.where.Plan(table)
			if err != nil {
				return nil, change.Configf("its row filter %w", err)
			}
			tests = append(tests, test)
		}
	}
	return tests, nil
}

// passes reports whether an image meets every row filter.
func (p *Plan) passes(b *change.Batch, image []change.Value, age string) (bool, error) {
	var undecided *condition.Test
	for _, test := range p.tests {
		if v := test.Of(b, image); v == condition.No {
			return false, nil
		} else if v == condition.Unknown {
			undecided = test
		}
	}
	if undecided == nil {
		return true, nil
	}
	c := &p.source.Columns[undecided.Lacking(image)]
	if p.transformer.postgres && c.Virtual {
		return false, fmt.Errorf("its row filter needs the column %s, which is generated and never logged: test the columns that it is made of", c.Name)
	}
	return false, fmt.Errorf("its row filter needs the column %s, which is not logged in the %s row: %s; to get past the changes logged before that, "+
		"let them through by beginning the filter with !logged(%[1]s) ||; nothing is lost", c.Name, age, p.logAllFix())
}

// passesBoth tests an update's old and new rows. One that leaves the filter has an old image afterwards.
func (p *Plan) passesBoth(b *change.Batch, update *change.Row) (was, is bool, err error) {
	if p.tests == nil {
		return true, true, nil
	}
	before := update.Before
	if b.Image(before) == nil { // PostgreSQL logs none if the key is the same
		var values []change.Value
		before, values = b.NewImage(len(p.source.Columns))
		for _, i := range p.source.Key {
			values[i] = b.Image(update.After)[i]
		}
	}
	if was, err = p.passes(b, b.Image(before), "old"); err == nil {
		is, err = p.passes(b, b.Image(update.After), "new")
	}
	if was && !is {
		update.Before = before
	}
	return was, is, err
}
