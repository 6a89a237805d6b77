package postgres

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// The server's sender keeps each table's description, and whether it is published, until a statement on that table or on a
// publication makes it look again. The rename or move of a partitioned table does not reach its partitions, nor does ATTACH or
// DETACH before version 15, nor a schema's rename its tables before 16. The log does not show where such a statement was, so the
// feed takes it to be at the look that finds it: a copy from there mends what came between.

// dateNames notes the first of a connection's looks that found each table under its name.
func (s *selection) dateNames(last *selection) {
	for oid, r := range s.byOID {
		r.namedAt = s.readAt
		if last == nil {
			continue
		}
		if was := last.byOID[oid]; was != nil && was.name() == r.name() {
			r.namedAt = was.namedAt
		}
	}
}

// foreseeName gives a plan the next name that a later look has found, if the server may never tell of it.
func (p *planner) foreseeName(plan *tablePlan) {
	was, r := plan.message.name, p.listing.byOID[plan.message.oid]
	if plan.renamed != nil || r == nil || r.name() == was {
		return
	}
	if untold := r.Partitioned || r.Schema != was.Schema && p.log.Version < 160000; untold && r.namedAt.sees(&plan.describedIn) {
		plan.renamed = r
	}
}

// noteParentMoved takes a table whose standing has changed, and asks for a new sender if a table above it may be the cause.
func (v *review) noteParentMoved(r *relation) {
	s, wasRoot := v.listing, v.known.tables[r.OID].Standing.Root
	if !s.administered || len(r.Ancestors) == 0 { // the feed's own publication names each partition
		return
	}
	line := s.lineOf(r)
	bySchema := func(link *relation) bool { return link.Listed != "" && link.Membership == 0 }
	moved := !s.publication.AllTables && slices.ContainsFunc(line[1:], func(above *relation) bool { return above.Moved }) &&
		(wasRoot != 0 || slices.ContainsFunc(line, bySchema))
	attached := slices.ContainsFunc(line[1:], func(above *relation) bool { return above.Link != 0 && int32(above.Link-r.Link) >= 0 })
	detached := wasRoot != 0 && !slices.Contains(r.Ancestors, wasRoot)
	if moved || v.log.Version < 150000 && (attached || detached) {
		v.edit(r.OID, func(t *knownTable) { t.ParentMoved = s.readAt.end })
	}
}

// dueRenewal returns the first place at which a sender that began at start must make way for a new one, or 0.
func (d *dictionary) dueRenewal(start lsn) (due lsn) {
	for _, t := range d.tables {
		if t.ParentMoved > start && (due == 0 || t.ParentMoved < due) {
			due = t.ParentMoved
		}
	}
	return due
}

func (p *planner) bar(to lsn) (lsn, error) {
	const cause = "a partitioned table has been moved, attached or detached, and only a new connection gets its changes right"
	switch {
	case p.renewAt == 0 || to <= p.renewAt:
		return 0, nil
	case p.log.temporary():
		return p.renewAt, fmt.Errorf("%s: run again, or give the feed a --name to let it reconnect", cause)
	}
	return p.renewAt, change.Transientf("%s", cause)
}
