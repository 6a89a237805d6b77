package postgres

import (
	"reflect"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// standing is how a table belonged to the feed at the last look. A change of it can gain or lose rows that the log
// never mentions.
type standing struct {
	// Seen says that it has been captured at some look, and Left that it was not selected at the last.
	Seen      bool `json:"seen,omitempty"`
	Left      bool `json:"left,omitempty"`
	Published bool `json:"published,omitempty"`
	// Its changes bore either its Name, or that of the partitioned table Root.
	Name change.TableName `json:"name,omitzero"`
	Root uint32           `json:"root,omitempty"`
	// Link changes when it, or a table above it, is attached anew. It is 0 where that would not matter.
	Link uint32 `json:"link,omitempty"`
	// Move changes when the table through whose schema it is published, if any, leaves that and comes back.
	Move uint32 `json:"move,omitempty"`
	// Covers has the publication's entries that covered it, unless the feed had just edited them. While one of them
	// lasts, the log has every change.
	Covers []uint32 `json:"covers,omitempty"`
	// Narrowing is its entry, if that has a row filter or a column list. A change of those makes the entry anew.
	Narrowing uint32 `json:"narrowing,omitempty"`
	// Parents has the tables above a partition whose changes bore its Name.
	Parents []parent `json:"parents,omitempty"`
}

type parent struct {
	OID  uint32           `json:"oid"`
	Name change.TableName `json:"name"`
}

func (s *selection) standingOf(r *relation) standing {
	now := standing{Seen: true, Left: !s.selected[r.OID], Published: s.captures(r)}
	if !now.Published {
		return now
	}
	if bearer := s.loggedAs(r); bearer != r {
		now.Root = bearer.OID
	} else if now.Name = r.name(); r.Narrowed {
		now.Narrowing = r.Membership
	}
	line, edited := s.lineOf(r), false
	covered := s.loggedAs(r)
	if now.Root == 0 {
		covered = line[slices.IndexFunc(line, func(link *relation) bool { return link.Listed != "" })]
	}
	if s.isCoveredBySchema(covered) {
		now.Move = covered.Move
	}
	for _, link := range line {
		if link != r && now.Root == 0 {
			now.Parents = append(now.Parents, parent{link.OID, link.name()})
		}
		if edited = edited || link.edited; now.Root != 0 || r.Listed == "" {
			now.Link += link.Link
		}
	}
	if !edited {
		now.Covers = s.coversOf(r)
	}
	return now
}

// lineOf returns a table and those above it.
func (s *selection) lineOf(r *relation) []*relation {
	line := []*relation{r}
	for _, oid := range r.Ancestors {
		if parent := s.byOID[oid]; parent != nil {
			line = append(line, parent)
		}
	}
	return line
}

// coversOf returns the entries that covered a table when it was listed.
func (s *selection) coversOf(r *relation) (covers []uint32) {
	for _, link := range s.lineOf(r) {
		covers = append(covers, link.Covers...)
	}
	return slices.Compact(covers)
}

// unbroken reports whether the log has had all of a table's changes, under the same table's name, since the last look.
func (s *selection) unbroken(r *relation, was, now standing) bool {
	lasts := func(cover uint32) bool { return was.Covers == nil || slices.Contains(was.Covers, cover) }
	same := func(a, b uint32) bool { return a == b || a == 0 || b == 0 }
	return was.Published && was.Root == now.Root && same(was.Link, now.Link) && same(was.Move, now.Move) && slices.ContainsFunc(s.coversOf(r), lasts)
}

func (v *review) compareStandings() {
	s := v.listing
	for i := range s.all {
		r := &s.all[i]
		t, known := v.known.tables[r.OID]
		if !known {
			continue
		}
		was, now := t.Standing, s.standingOf(r)
		if holder := v.known.holders[r.name()]; holder != 0 && holder != r.OID {
			v.reportHeir(r)
		}
		if was.Root != 0 && was.Root != now.Root {
			v.report(s.byOID[was.Root], change.Missed, true, "its partition "+r.name().String()+" was detached")
			if v.isOverlooked(r) {
				v.overlooked = append(v.overlooked, r)
			}
		}
		if now.Published {
			v.reportRenamedParents(was.Parents)
		}
		switch {
		case !now.Published:
			if was.Published && was.Root == 0 && !t.Left {
				v.log.config.Logger.Warn("a table has left the publication or the selection; its changes are no longer captured", "table", r.name())
			}
			now.Seen = was.Seen
			// Under its last name it has only been copied, so no schema change would show a row to have left that name's rules.
			if was.Name.Name != "" && t.Shape != nil && t.Shape.TableName != was.Name {
				v.edit(r.OID, func(t *knownTable) { t.Left = true })
			}
		case !s.unbroken(r, was, now):
			v.arrivals = append(v.arrivals, r)
		case was.Narrowing != now.Narrowing:
			v.report(r, change.Missed, true, "its row filter or column list has changed")
		case was.Name != now.Name:
			v.reportRename(r, was.Name)
		}
		if !reflect.DeepEqual(was, now) || t.Dropped != 0 {
			v.edit(r.OID, func(t *knownTable) { t.Standing, t.Dropped = now, 0 })
		}
	}
}

// findDropped asks about the tables that the listing lacks, since they may only be newer than it. Each is forgotten
// once the log is past its last row.
func (v *review) findDropped(at lsn) error {
	var missing []uint32
	for oid, t := range v.known.tables {
		switch {
		case v.listing.byOID[oid] != nil:
		case t.Dropped == 0:
			missing = append(missing, oid)
		case t.Dropped <= at:
			v.forget(oid)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	dropped, err := query[struct{ OID uint32 }](v.ctx, v.log, "look for dropped tables",
		"select t.oid from unnest($1::oid[]) t(oid) where not exists (select from pg_class c where c.oid = t.oid and relpersistence = 'p')", missing)
	if len(dropped) == 0 {
		return err
	}
	end, _, err := v.log.logEnd(v.ctx)
	for _, d := range dropped {
		switch was := v.known.tables[d.OID].Standing; {
		case was.Root != 0:
			v.report(v.listing.byOID[was.Root], change.Missed, true, "one of its partitions was dropped, or made unlogged")
		case was.Name.Name != "" && v.listing.byName(was.Name) == nil:
			v.log.config.Logger.Warn("a table was dropped, or made unlogged; its rows go without events", "table", was.Name)
		}
		v.edit(d.OID, func(t *knownTable) { t.Standing, t.Storage, t.Dropped = standing{Seen: t.Standing.Seen}, nil, end })
	}
	return err
}

func (p *planner) forget(oid uint32) {
	p.known.forget(oid)
	delete(p.catalog.tables, oid)
	delete(p.plans, oid)
	delete(p.renamed, oid)
}
