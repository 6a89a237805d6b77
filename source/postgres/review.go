package postgres

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// standing is how a table belonged to the feed at the last look. A change of it can gain or lose rows that the log
// never mentions.
type standing struct {
	Published bool `json:"published,omitempty"`
	// Parent is the partitioned table right above it.
	Parent uint32 `json:"parent,omitempty"`
	// Membership identifies its entry in an administrator's publication, which is made anew when its filter changes.
	Membership uint32 `json:"membership,omitempty"`
}

func (s *selection) standingOf(r *relation) standing {
	now := standing{Published: s.selected[r.OID] && s.logged(r)}
	if len(r.Ancestors) > 0 {
		now.Parent = r.Ancestors[0]
	}
	if s.administered {
		now.Membership = r.Membership
	}
	return now
}

// reviewGlobs compares this run's choice of tables with the last one's.
func (l *log) reviewGlobs(s *selection, known *dictionary) change.Problems {
	var leaving []change.TableName
	for _, r := range s.all {
		// A partition that has been detached is not the user's choice.
		if t, seen := known.tables[r.OID]; seen && !t.Left && !s.selected[r.OID] && !l.selects(r.name(), t.Ancestors) {
			leaving = append(leaving, r.name())
		}
	}
	return l.config.Tables.Review(namesOfAll(s), leaving)
}

// reviewSelection comes before the publication is made to follow this run's choice.
func (p *planner) reviewSelection(s *selection) error {
	if err := p.log.reviewGlobs(s, p.known).Enforce(); err != nil {
		return err
	}
	for oid, t := range p.known.tables {
		if t.Left == s.selected[oid] {
			t.Left = !t.Left
			p.known.set(oid, t)
		}
	}
	return nil
}

// follow brings the dictionary up to a new listing of the tables, with the log read as far as at, and warns of what
// has happened to them outside the log.
func (p *planner) follow(s *selection, at lsn) error {
	if p.listing != nil && p.listing.publication.Enums != s.publication.Enums {
		p.forgetLabels()
	}
	p.listing = s
	p.log.copies.forget()
	for oid, xids := range p.writers {
		if p.writers[oid] = slices.DeleteFunc(xids, s.readAt.hasEnded); len(p.writers[oid]) == 0 {
			delete(p.writers, oid)
		}
	}
	if err := p.learn(s.captured()); err != nil {
		return err
	}
	var missing []uint32
	for oid, t := range p.known.tables {
		switch r := s.byOID[oid]; {
		case r != nil:
			if now := s.standingOf(r); now != t.Standing || t.Dropped != 0 {
				p.reportStanding(r, t, now)
				t.Standing, t.Dropped = now, 0
				p.known.set(oid, t)
			}
		case t.Dropped == 0:
			missing = append(missing, oid)
		case t.Dropped <= at:
			p.known.forget(oid)
			delete(p.catalog.tables, oid)
			delete(p.plans, oid)
		}
	}
	return p.noteDropped(missing)
}

func (p *planner) forgetLabels() {
	clear(p.catalog.tables)
	clear(p.catalog.types)
	for _, plan := range p.plans {
		plan.current = plan.current && !plan.hasLabels()
	}
}

// learn adds those of the tables that the dictionary lacks, in case they are gone by the time their rows are read.
func (p *planner) learn(tables []*relation) error {
	oids := slices.DeleteFunc(oidsOf(tables), func(oid uint32) bool {
		_, known := p.known.tables[oid]
		return known
	})
	if len(oids) == 0 {
		return nil
	}
	if err := p.catalog.read(p.ctx, oids, nil); err != nil {
		return err
	}
	for _, oid := range oids {
		if now := p.catalog.tables[oid]; now.oid != 0 {
			p.known.set(oid, knownTable{Key: now.key(), Ancestors: now.ancestors})
		}
	}
	return nil
}

func (p *planner) reportStanding(r *relation, t knownTable, now standing) {
	var news string
	switch was := t.Standing; {
	case was.Published && was.Parent != 0 && now.Parent != was.Parent:
		news = "a partition was detached; its rows leave the partitioned table without events"
	case t.Left:
	case now.Published && now.Parent != was.Parent && r.Attached:
		news = "a partition was attached; the rows that it brings give no events"
	case was.Published && !now.Published:
		news = "a table has left the publication; its changes are no longer captured"
	case now.Published && now.Membership != was.Membership:
		news = "a table has joined the publication, or has a new filter or column list; what was not published before is not in the feed"
	}
	if news != "" {
		p.log.config.Logger.Warn(news, "table", r.name())
	}
}

// noteDropped asks about tables that a listing lacks, since they may only be newer than it.
func (p *planner) noteDropped(missing []uint32) error {
	if len(missing) == 0 {
		return nil
	}
	dropped, err := query[struct{ OID uint32 }](p.ctx, p.log, "look for dropped tables",
		"select t.oid from unnest($1::oid[]) t(oid) where not exists (select from pg_class c where c.oid = t.oid and relpersistence = 'p')", missing)
	if len(dropped) == 0 {
		return err
	}
	end, _, err := p.log.logEnd(p.ctx)
	if err != nil {
		return err
	}
	for _, d := range dropped {
		t := p.known.tables[d.OID]
		if t.Standing.Published && t.Shape != nil {
			p.log.config.Logger.Warn("a table was dropped, or made unlogged; its rows go without events", "table", t.Shape.TableName)
		}
		t.Dropped = end
		p.known.set(d.OID, t)
	}
	return nil
}
