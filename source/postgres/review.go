package postgres

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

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
	if err := p.log.reviewGlobs(s, p.known).Enforce(p.log.config.Logger); err != nil {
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

// advance takes in what has been learnt of the tables, with the log read as far as at.
func (p *planner) advance(at lsn) error {
	for _, s := range p.log.unfollowed.take() {
		if err := p.follow(s, at, 0); err != nil {
			return err
		}
	}
	return p.judgeRefiled(at)
}

// follow brings the dictionary up to a new listing, and reports what has happened to the tables outside the log.
// The run may stop at end, if that is known.
func (p *planner) follow(s *selection, at, end lsn) error {
	if p.listing != nil && p.listing.publication.Enums != s.publication.Enums {
		p.forgetLabels()
	}
	r := p.newReview()
	r.last, p.listing = p.listing, s
	s.dateNames(r.last)
	for _, plan := range p.plans {
		p.foreseeName(plan)
	}
	p.log.copies.forget()
	p.forgetEnded(s.readAt)
	if err := p.learn(s); err != nil {
		return err
	}
	r.compareStandings()
	err := r.judgeArrivals()
	if err == nil {
		err = r.planRenewals()
	}
	if err == nil {
		err = r.findDropped(at)
	}
	if err == nil {
		err = r.compareStorage(end)
	}
	if err == nil {
		err = r.compareKeys()
	}
	if err == nil {
		err = r.conclude()
	}
	if err != nil {
		return err
	}
	p.renewAt = p.known.dueRenewal(p.began)
	p.noteOthers(s)
	p.forgetOldNames()
	return p.judgeRefiled(at)
}

// review gathers what a listing shows. Nothing is remembered until all of it has been reported.
type review struct {
	*planner
	// found has the divergences by the OID of the table that has their name.
	found    map[uint32]*change.Divergence
	entries  map[uint32]knownTable
	arrivals []*relation
	// last is the connection's listing before this one, if any, and overlooked has the partitions that need a new sender.
	last       *selection
	overlooked []*relation
}

func (p *planner) newReview() *review {
	return &review{planner: p, found: map[uint32]*change.Divergence{}, entries: map[uint32]knownTable{}}
}

// report notes that a table's rows have diverged, if the feed has its name. The gravest of several kinds stands.
func (v *review) report(table *relation, kind change.DivergenceKind, replace bool, cause string) {
	if table == nil || !v.listing.isNamed(table) {
		return
	}
	d := cmp.Or(v.found[table.OID], &change.Divergence{Table: table.name()})
	if v.found[table.OID], d.Replace = d, d.Replace || replace; d.Kind == 0 || kind < d.Kind {
		d.Kind, d.Cause = kind, cause
	}
}

func (v *review) entry(oid uint32) knownTable {
	if t, found := v.entries[oid]; found {
		return t
	}
	return v.known.tables[oid]
}

func (v *review) edit(oid uint32, edit func(*knownTable)) {
	t := v.entry(oid)
	edit(&t)
	v.entries[oid] = t
}

func (v *review) conclude() error {
	var found []*relation
	for oid := range v.found {
		found = append(found, v.listing.byOID[oid])
	}
	slices.SortFunc(found, func(a, b *relation) int { return a.name().Compare(b.name()) })
	for _, r := range found {
		d, known := *v.found[r.OID], v.known.tables[r.OID]
		// A graver cause may have come with a rename.
		if d.Kind < change.Restated && known.lastName() != d.Table {
			d.Previous = cmp.Or(d.Previous, known.lastName())
		}
		if err := v.diverged(d); err != nil {
			return err
		}
	}
	for _, r := range found {
		if v.found[r.OID].Replace {
			v.known.setHolder(r.name(), r.OID)
		}
	}
	for oid, t := range v.entries {
		v.known.set(oid, t)
	}
	return nil
}

func (p *planner) forgetLabels() {
	clear(p.catalog.tables)
	clear(p.catalog.types)
	for _, plan := range p.plans {
		plan.current = plan.current && !plan.hasLabels()
	}
}

// learn adds the captured tables that the dictionary lacks, in case they are gone by the time their rows are read.
func (p *planner) learn(s *selection) error {
	oids := slices.DeleteFunc(oidsOf(s.captured()), func(oid uint32) bool {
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
			p.known.set(oid, knownTable{Key: now.key, Ancestors: now.ancestors, Left: !s.selected[oid]})
		}
	}
	return nil
}

// noteOthers remembers which tables exist outside the feed.
func (p *planner) noteOthers(s *selection) {
	outside := make(map[uint32]bool, len(p.known.others))
	for _, oid := range slices.AppendSeq(slices.Clone(s.unlogged), maps.Keys(s.byOID)) {
		if r := s.byOID[oid]; r == nil || !s.captures(r) {
			outside[oid] = true
			p.known.setOther(oid, true)
		}
	}
	for oid := range p.known.others {
		// One that only the log has shown may be newer than the listing.
		if !outside[oid] && (s.byOID[oid] != nil || p.passedOver == nil || s.readAt.sees(p.passedOver)) {
			p.known.setOther(oid, false)
		}
	}
}
