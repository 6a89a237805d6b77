package postgres

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// anticipate looks at the tables at once when the log shows one that the last look has not, so that what the feed
// lacks of it is reported ahead of its rows. A table that is new under a publication of all tables lacks nothing.
func (p *planner) anticipate(m *relationMessage, txn *change.Txn) error {
	t, known := p.known.tables[m.oid]
	switch {
	case t.Standing.Name == m.name, p.listing.readAt.sees(txn):
		return nil
	case p.listing.publication.AllTables && !known && !p.known.others[m.oid] && p.known.holders[m.name] == 0:
		// A partition under a name that is new too may be one whose parent has been renamed.
		now, err := p.catalog.table(p.ctx, m.oid, txn, len(p.known.tables))
		if err != nil || !slices.ContainsFunc(now.ancestors, func(name change.TableName) bool { return p.listing.byName(name) == nil }) {
			return err
		}
	case p.listing.administered && !p.log.selects(m.name, nil) && p.known.others[m.oid]:
		return nil
	}
	_, err := p.log.now(p.ctx, txn)
	if err == nil {
		_, err = p.log.look(p.ctx)
	}
	if err != nil {
		return err
	}
	return p.advance(p.log.decoder.at)
}

// reviewName notes whose rows the log is giving under a name. Where the listing is later than the log, it also finds
// the renames and replacements that came and went between two looks.
func (p *planner) reviewName(m *relationMessage, captured bool, txn *change.Txn) error {
	s, v := p.listing, p.newReview()
	r, later := s.byOID[m.oid], s.readAt.sees(txn)
	if later && r != nil && s.captures(r) && lsn(txn.Order) >= p.renamed[m.oid] {
		if bearer := s.loggedAs(r); bearer.name() != m.name {
			kind := change.Restated
			if !p.log.selects(m.name, s.ancestorsOf(r)) {
				kind = change.Joined
			}
			v.report(bearer, kind, p.known.holders[bearer.name()] != 0, "it had changes under the name "+m.name.String())
			if p.renamed[m.oid] = s.readAt.end; kind == change.Restated && v.found[m.oid] != nil {
				v.found[m.oid].Previous = m.name
			}
		}
	}
	// A sink that follows renames would carry the other table's rows along to this one's last name.
	if holder, last := p.known.holders[m.name], p.known.tables[m.oid].Shape; captured && later && r != nil && r.name() != m.name &&
		holder != 0 && holder != m.oid && (last == nil || last.TableName != m.name) {
		v.report(r, change.Missed, true, "it had changes under the name of another table, "+m.name.String())
	}
	if !captured && !p.known.tables[m.oid].Standing.Published && (!later || r != nil) {
		p.known.setOther(m.oid, true)
		p.passedOver = new(*txn)
	}
	// It may have had the name before, too, and only lent it.
	if heir := s.byName(m.name); captured && later && heir != nil && heir != r {
		v.reportHeir(heir)
	}
	if err := v.conclude(); err != nil || !captured {
		return err
	}
	p.known.setHolder(m.name, cmp.Or(p.known.holders[m.name], m.oid))
	return nil
}

func (v *review) reportRename(r *relation, from change.TableName) {
	v.report(r, change.Restated, v.known.holders[r.name()] != 0, "it was renamed from "+from.String())
	if v.renamed[r.OID] = v.listing.readAt.end; v.found[r.OID] != nil {
		v.found[r.OID].Previous = from
	}
}

// reportRenamedParents takes the tables that were above a captured partition at the last look.
func (v *review) reportRenamedParents(parents []parent) {
	for _, was := range parents {
		if r := v.listing.byOID[was.OID]; r != nil && r.name() != was.Name && !v.listing.isNamed(r) {
			v.found[r.OID] = &change.Divergence{Table: r.name(), Kind: change.ParentRenamed, Previous: was.Name, Cause: "it was renamed from " + was.Name.String()}
		}
	}
}

// lastName returns the name that a table's changes last bore, if they have borne its own.
func (t *knownTable) lastName() change.TableName {
	if t.Standing.Name.Name == "" && t.Shape != nil {
		return t.Shape.TableName
	}
	return t.Standing.Name
}

func (v *review) reportHeir(r *relation) {
	v.report(r, change.Missed, true, "it has replaced another table of its name")
}

// mostOldNames bounds what a feed remembers of a database that makes and drops tables without end.
const mostOldNames = 10_000

// forgetOldNames forgets the older half of the names of dropped tables, once there are too many.
func (p *planner) forgetOldNames() {
	holders := p.known.holders
	if len(holders) <= len(p.known.tables)+mostOldNames {
		return
	}
	old := slices.DeleteFunc(slices.Collect(maps.Keys(holders)), func(name change.TableName) bool { return p.listing.byName(name) != nil })
	slices.SortFunc(old, func(a, b change.TableName) int { return cmp.Compare(holders[a], holders[b]) })
	for _, name := range old[:len(old)/2] {
		p.known.setHolder(name, 0)
	}
}
