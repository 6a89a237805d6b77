package transform

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Hides reports whether any rule keeps rows or values out of the messages of the tables that it names.
func (t *Transformer) Hides() bool {
	dropsRows := func(f EventFilter) bool { return f.operations&rowKinds["all dml"] != 0 }
	return len(t.config.RowFilters) > 0 || slices.ContainsFunc(t.config.EventFilters, dropsRows) || t.HidesColumns()
}

// CheckRename refuses a table whose name takes it out of a rule that hid something under its previous one. It goes by
// this run's rules, so the next run gets past it if they cover both names or neither.
func (t *Transformer) CheckRename(previous change.TableName, table *change.Table) error {
	if !t.postgres && migrates(previous, table.TableName) {
		return nil
	}
	old := renamed(table, previous)
	lost := append(t.lostFilters(old, table), t.lostColumns(old, table)...)
	if len(lost) == 0 {
		return nil
	}
	return fmt.Errorf("table %s was renamed to %s, which takes it out of %s: make the rules cover both names, "+
		"or leave it out with '!%[2]s' in --tables; to send what was hidden, take %[1]s out of the rules; nothing is lost", previous, table.TableName, strings.Join(lost, ", "))
}

// CheckCapturedRename is CheckRename for a captured table that is known only by its name, or for a partitioned one.
func (t *Transformer) CheckCapturedRename(ctx context.Context, previous, name change.TableName) error {
	tables, err := t.list(ctx)
	if err != nil {
		return err
	}
	table := &change.Table{TableName: name}
	for _, listed := range tables {
		if listed.TableName == name {
			return t.CheckRename(previous, listed)
		} else if i := slices.Index(listed.Ancestors, name); i >= 0 {
			// A partition has its parent's columns, and keeps the old name among its ancestors.
			table = renamed(listed, name)
			table.Ancestors = slices.DeleteFunc(slices.Clone(listed.Ancestors[i+1:]), func(above change.TableName) bool { return above == previous })
		}
	}
	return t.CheckRename(previous, table)
}

// Captures reports whether the table of a schema change is captured. PostgreSQL shows one only ahead of its rows.
func (t *Transformer) Captures(ctx context.Context, name change.TableName) (bool, error) {
	if t.postgres {
		return true, nil
	}
	tables, err := t.list(ctx)
	return slices.ContainsFunc(tables, func(table *change.Table) bool { return table.TableName == name }), err
}

func (t *Transformer) list(ctx context.Context) ([]*change.Table, error) {
	if lister, can := t.log.(change.Lister); can {
		return lister.List(ctx)
	}
	return nil, nil
}

var shadow = regexp.MustCompile(`(?s)^_(.+)_(?:gho|new)$`)

// migrates reports whether a rename is half of an online migration's swap. The tools cut a long name short.
func migrates(from, to change.TableName) bool {
	madeFrom := func(pattern *regexp.Regexp, made, name string) bool {
		m := pattern.FindStringSubmatch(made)
		return m != nil && from.Schema == to.Schema && strings.HasPrefix(strings.TrimLeft(name, "_"), strings.TrimLeft(m[1], "_"))
	}
	const longestName = 64
	return madeFrom(shadow, from.Name, to.Name) || len(to.Name) == longestName && madeFrom(setAside, to.Name, from.Name)
}

func (t *Transformer) lostFilters(old, table *change.Table) (lost []string) {
	for _, f := range t.config.RowFilters {
		same := func(other RowFilter) bool { return other.text == f.text && t.covers(other.tables, table) }
		if t.covers(f.tables, old) && !slices.ContainsFunc(t.config.RowFilters, same) {
			lost = append(lost, "the row filter for "+f.tables.String())
		}
	}
	var ignored operations
	for _, f := range t.config.EventFilters {
		if t.covers(f.tables, table) {
			ignored |= f.operations
		}
	}
	for _, f := range t.config.EventFilters {
		if t.covers(f.tables, old) && f.operations&rowKinds["all dml"]&^ignored != 0 {
			lost = append(lost, "the event filter for "+f.tables.String())
		}
	}
	return lost
}

func (t *Transformer) lostColumns(old, table *change.Table) (lost []string) {
	before, after := t.fatesOf(old), t.fatesOf(table)
	// A table of which nothing was included is one that the list was not written for.
	if before == nil || !slices.ContainsFunc(old.Columns, func(c change.Column) bool { return t.includes(old, c.Name) }) {
		return nil
	}
	if after == nil {
		after = make([]fate, len(before))
	}
	oldKey, key := t.rekey(old).Key, t.rekey(table).Key
	for i, c := range old.Columns {
		switch was, is := before[i], after[i]; {
		case was.concealed() && slices.Contains(key, i) && !slices.Contains(oldKey, i):
			lost = append(lost, "message.key.columns, which kept "+c.Name+" out of the key")
		case is.concealed(), is.virtual, is.nulled:
		case was.excluded:
			lost = append(lost, "the selector or column list that left out "+c.Name)
		case was.mask != nil:
			lost = append(lost, "the mask of "+c.Name)
		case was.truncateTo != nil && is.truncateTo == nil:
			lost = append(lost, "the truncation of "+c.Name)
		}
	}
	return lost
}
