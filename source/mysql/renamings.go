package mysql

import (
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
	if r := (change.Renaming{Previous: only(old, now), Names: only(now, old)}); len(r.Previous) > 0 && len(r.Names) > 0 {
		return []change.Renaming{r}, nil
	}
	return nil, nil
}
