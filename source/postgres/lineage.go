package postgres

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// lineage returns change.Table.Ancestors, given the tables that are now above this one.
func (t *knownTable) lineage(now []change.TableName) []change.TableName {
	names := slices.Clone(now)
	for _, name := range slices.Concat(t.Ancestors, t.Former) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// guessParents is for a table that may have been made as a partition, and was dropped or detached before the feed saw
// it. Nothing records its parent, so it takes the rules of each partitioned table that has its columns.
func (p *planner) guessParents(m *relationMessage, t *knownTable, now *description, txn *change.Txn) error {
	if _, seen := p.known.tables[m.oid]; seen || t.Ancestors != nil || now.oid != 0 && !t.Orphan {
		return nil
	}
	for i := range p.listing.all {
		r := &p.listing.all[i]
		if !r.Partitioned || p.listing.loggedAs(r) == nil {
			continue
		}
		parent, err := p.catalog.table(p.ctx, r.OID, txn, len(p.known.tables))
		if err != nil {
			return err
		}
		lacks := func(c loggedColumn) bool { return !slices.Contains(parent.Logged, c.name) }
		// An orphan is a partition for certain, and its parent may have gained columns since.
		if !slices.ContainsFunc(m.columns, lacks) && (t.Orphan || len(m.columns) == len(parent.Logged)) {
			t.Former = append(t.Former, r.name())
		}
	}
	return nil
}

// Ancestors implements change.Genealogist.
func (l *log) Ancestors(ctx context.Context, entries change.Dictionary, tables []change.TableName) (map[change.TableName][]change.TableName, error) {
	known, err := openDictionary(entries, nil)
	if err != nil {
		return nil, err
	}
	s, err := l.selectTables(ctx)
	if err != nil {
		return nil, err
	}
	ancestors := map[change.TableName][]change.TableName{}
	for _, name := range tables {
		if r := s.byName(name); r != nil {
			t := known.tables[r.OID]
			ancestors[name] = t.lineage(s.ancestorsOf(r))
		}
	}
	return ancestors, nil
}
