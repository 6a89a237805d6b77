package transform

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/rules"
)

// EventFilter drops some kinds of change to some tables.
type EventFilter struct {
	tables     change.Matcher
	operations operations
	ddl        []func(*change.Row) bool
	statements []*regexp.Regexp
	// quiet names the columns whose changes are not worth an update.
	quiet []string
}

// ReadsStatements reports whether the filter needs the text of schema changes.
func (f EventFilter) ReadsStatements() bool { return f.statements != nil }

var rowKinds = map[string]operations{
	"insert": operationsOf(change.Insert), "update": operationsOf(change.Update), "delete": operationsOf(change.Delete),
	"all dml": operationsOf(change.Insert, change.Update, change.Delete),
	// For TiCDC a truncate is a schema change.
	"truncate table": operationsOf(change.Truncate), "all ddl": operationsOf(change.Truncate),
}

var ddlKinds = map[string]func(*change.Row) bool{
	"all ddl":      func(*change.Row) bool { return true },
	"create table": func(r *change.Row) bool { return r.Schema.Kind == change.CreateTable },
	"drop table":   func(r *change.Row) bool { return r.Schema.Kind == change.DropTable },
	"alter table":  func(r *change.Row) bool { return r.Schema.Kind == change.AlterTable && !renames(r) },
	"rename table": renames,
}

func renames(r *change.Row) bool {
	_, gone := r.Gone()
	return gone && r.Schema.Kind != change.DropTable
}

type eventFilterText struct {
	Matcher    []string
	Events     []string `toml:"ignore-event"`
	Statements []string `toml:"ignore-sql"`
	Quiet      []string `toml:"ignore-update-only-columns"`
}

// ParseEventFilters reads the TOML of TiCDC's event-filters.
func ParseEventFilters(text string) ([]EventFilter, error) {
	return rules.Parse(rules.Kind{
		Name: "event filter", Keys: "matcher, ignore-event, ignore-sql and ignore-update-only-columns; for a condition on values, use --with row-filters",
		Example: `{matcher = ["shop.*"], ignore-event = ["delete"]}`,
	}, text, parseEventFilter)
}

func parseEventFilter(entry eventFilterText) (f EventFilter, err error) {
	if len(entry.Events)+len(entry.Statements)+len(entry.Quiet) == 0 {
		return f, errors.New("it ignores nothing: give it ignore-event, ignore-sql or ignore-update-only-columns")
	}
	for _, kind := range entry.Events {
		ops, is := rowKinds[strings.ToLower(kind)], ddlKinds[strings.ToLower(kind)]
		if f.operations |= ops; is != nil {
			f.ddl = append(f.ddl, is)
		} else if ops == 0 {
			known := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(rowKinds)), maps.Keys(ddlKinds)))))
			return f, fmt.Errorf("%q is no kind of event: use %s; or match its statement with ignore-sql", kind, strings.Join(known, ", "))
		}
	}
	for _, text := range entry.Statements {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return f, fmt.Errorf("%w: use RE2's syntax", err)
		}
		f.statements = append(f.statements, pattern)
	}
	f.quiet = entry.Quiet
	f.tables, err = change.ParseMatcher(entry.Matcher)
	return f, err
}

// Ignores reports whether an event filter drops a schema change. That of a renamed table goes by its old name.
func (t *Transformer) Ignores(row *change.Row) bool {
	return slices.ContainsFunc(t.config.EventFilters, func(f EventFilter) bool {
		return t.covers(f.tables, renamed(row.Table, cmp.Or(row.Schema.Previous, row.Table.TableName))) &&
			(slices.ContainsFunc(f.ddl, func(is func(*change.Row) bool) bool { return is(row) }) ||
				slices.ContainsFunc(f.statements, func(p *regexp.Regexp) bool { return p.MatchString(row.Schema.Statement) }))
	})
}

// DropsTruncates reports whether a table's are filtered out. It needs only the table's names.
func (t *Transformer) DropsTruncates(table *change.Table) bool {
	return slices.Contains(t.config.Skipped, change.Truncate) ||
		slices.ContainsFunc(t.config.EventFilters, func(f EventFilter) bool { return f.operations.has(change.Truncate) && t.covers(f.tables, table) })
}

func (p *Plan) planEventFilters() {
	for _, f := range p.transformer.config.EventFilters {
		if !p.transformer.covers(f.tables, p.source) {
			continue
		}
		if p.ignored |= f.operations; len(f.quiet) == 0 {
			continue
		}
		var loud []int
		keys := p.keyColumns()
		for i, c := range p.source.Columns {
			quiet := slices.ContainsFunc(f.quiet, func(name string) bool { return p.source.Find(name) == i })
			// What PostgreSQL never logs follows from the other columns.
			if slices.Contains(keys, i) || !quiet && (!c.Virtual || !p.transformer.postgres) {
				loud = append(loud, i)
			}
		}
		p.loud = append(p.loud, loud)
	}
}

// planUnchanged makes an update quiet if it changes only columns that are dropped.
func (p *Plan) planUnchanged(fates []fate) {
	loud := slices.Clone(p.keyColumns())
	for i, c := range p.source.Columns {
		if (fates == nil || !fates[i].dropped()) && (!c.Virtual || !p.transformer.postgres) {
			loud = append(loud, i)
		}
	}
	p.loud = append(p.loud, loud)
}

// isQuiet reports whether an update is known to change only the columns that some filter lists.
func (p *Plan) isQuiet(b *change.Batch, update *change.Row) bool {
	before, after := b.Image(update.Before), b.Image(update.After)
	return before != nil && slices.ContainsFunc(p.loud, func(columns []int) bool {
		// A new row lacks only columns that have stayed the same.
		return !slices.ContainsFunc(columns, func(i int) bool { return after[i].Kind != change.NotLogged && !b.Equal(before[i], after[i]) })
	})
}
