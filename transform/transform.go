// Package transform applies a feed's options to its rows, once for every format and sink: it filters and splits changes,
// drops, masks and truncates columns, chooses keys, and deals with columns that the log left out.
package transform

import (
	"cmp"
	"log/slog"

	"github.com/tailrace-cdc/tailrace/change"
)

// Config holds the options. Its patterns match schema.table.column, where a partition also goes by the names of the
// tables above it. The zero Config is Debezium's defaults.
type Config struct {
	Columns change.Filter
	// The first selector that matches a table applies, beside Columns.
	Selectors []Selector
	// Virtual keeps or drops virtual generated columns. If it is nil they are kept, except for PostgreSQL.
	Virtual *bool
	// NullVirtual makes NULL of those that are kept, except in a key.
	NullVirtual bool
	// The first mask that matches a column applies, or failing that the first truncation.
	Masks       []Mask
	Truncations []Truncation
	// Keys lists key columns in order. A table in which none matches keeps its own key.
	Keys []change.Patterns

	Unlogged Unlogged

	// ShapesSchemaChanges gives a schema change the very columns and key that its table's rows have.
	ShapesSchemaChanges bool

	Split Split
	// Skipped lists the operations that are left out.
	Skipped []change.Op
	// SkipUnchanged leaves out the updates that are known to change no column of the row.
	SkipUnchanged bool
	// Every filter that matches a table applies.
	EventFilters []EventFilter
	RowFilters   []RowFilter
	// CaseSensitive applies to the tables of selectors and filters.
	CaseSensitive bool
	// Outbox, if it is set, matches the tables whose updates and deletes give no message, and must not become inserts.
	Outbox func(change.TableName) bool
}

// Transformer plans for the tables of one connection.
type Transformer struct {
	config       Config
	log          change.Log
	postgres     bool
	keepsVirtual bool
	logger       *slog.Logger
}

// New returns a Transformer, which with its plans is for one goroutine.
func New(config Config, log change.Log, logger *slog.Logger) *Transformer {
	t := &Transformer{config: config, log: log, postgres: log.Server().Kind == change.Postgres, logger: logger}
	if t.keepsVirtual = !t.postgres; config.Virtual != nil {
		t.keepsVirtual = *config.Virtual
	}
	return t
}

// fate is what the options say of one column.
type fate struct {
	excluded, virtual bool
	nulled            bool
	mask              *Mask
	truncateTo        *int
}

func (f fate) dropped() bool { return f.excluded || f.virtual }

// concealed says that the user wants the column's values kept out of the messages.
func (f fate) concealed() bool { return f.excluded || f.mask != nil }

// includes reports whether column.include.list, if there is one, has a column.
func (t *Transformer) includes(table *change.Table, column string) bool {
	list := t.config.Columns.Include
	return len(list) == 0 || matches(list, column, table.TableName) || matches(list, column, table.Ancestors...)
}

func (t *Transformer) fateOf(table *change.Table, c *change.Column, names []change.TableName, chosen selectors) (f fate) {
	f.excluded = !t.includes(table, c.Name) || matches(t.config.Columns.Exclude, c.Name, names...) || !chosen.selects(c.Name)
	f.virtual = c.Virtual && !t.keepsVirtual
	if f.nulled = c.Virtual && t.config.NullVirtual; f.nulled {
		return f
	}
	for _, name := range names {
		for i, mask := range t.config.Masks {
			if matches(mask.Columns, c.Name, name) {
				f.mask = &t.config.Masks[i]
				return f
			}
		}
	}
	for _, cut := range firstRules(t.config.Truncations, names, func(cut *Truncation, name change.TableName) bool { return matches(cut.Columns, c.Name, name) }) {
		if longest := cmp.Or(f.truncateTo, c.Declared.Length); longest == nil || *longest > cut.Length {
			f.truncateTo = &cut.Length
		}
	}
	return f
}

// fatesOf returns nil for a table whose columns all stay as they are.
func (t *Transformer) fatesOf(table *change.Table) (fates []fate) {
	names, chosen := t.namesOf(table), t.selectorsOf(table)
	for i := range table.Columns {
		if f := t.fateOf(table, &table.Columns[i], names, chosen); f != (fate{}) {
			if fates == nil {
				fates = make([]fate, len(table.Columns))
			}
			fates[i] = f
		}
	}
	return fates
}

// Shown returns the columns that a table's messages have.
func (t *Transformer) Shown(table *change.Table) (columns []*change.Column) {
	fates := t.fatesOf(table)
	for i := range table.Columns {
		if fates == nil || !fates[i].dropped() {
			columns = append(columns, &table.Columns[i])
		}
	}
	return columns
}

// withoutDefault returns the column without its default, which is the value of many rows.
func withoutDefault(c change.Column) change.Column {
	c.Default, c.Declared.Default, c.Filler = nil, nil, nil
	return c
}
