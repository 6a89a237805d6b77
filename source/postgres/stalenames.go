package postgres

import "github.com/tailrace-cdc/tailrace/change"

// The server's sender describes a table again only after a statement on that table or on a publication. So it never tells
// of a root's new name, which does not reach the partitions, nor before version 16 of a schema's. Such names come from the
// looks at the catalogue. The log does not show where the rename was; the copy that follows one mends what came between.

// laterName is one that a look has found a table under.
type laterName struct {
	change.TableName
	// The name holds from the place of the look and, unless given is 0, from the first transaction that began after that one.
	from  lsn
	given uint32
}

// dateNames notes the first of a connection's looks that found each table under its name.
func (s *selection) dateNames(last *selection) {
	for oid, r := range s.byOID {
		r.namedAt = s.readAt.end
		if last == nil {
			continue
		}
		if was := last.byOID[oid]; was != nil && was.name() == r.name() {
			r.namedAt = was.namedAt
		}
	}
}

// foreseeName adds the last look's name to a plan, if the look is later than its message and no message may tell of it.
func (p *planner) foreseeName(plan *tablePlan) {
	was, r := plan.message.name, p.listing.byOID[plan.message.oid]
	if n := len(plan.laterNames); n > 0 {
		was = plan.laterNames[n-1].TableName
	}
	if r == nil || r.name() == was || !p.listing.readAt.sees(&plan.describedIn) {
		return
	}
	if r.Partitioned || r.Schema != was.Schema && p.log.Version < 160000 {
		later := laterName{TableName: r.name(), from: r.namedAt}
		// The rename may have committed long after it began, and a change must not take a name early if that would drop it.
		if p.listing.isNamed(r) {
			later.given = r.NameStamp
		}
		plan.laterNames = append(plan.laterNames, later)
	}
}

// takeName gives the plan the last of its later names that holds in a transaction.
func (p *tablePlan) takeName(txn *change.Txn) {
	for i := len(p.laterNames) - 1; i >= 0; i-- {
		if later := p.laterNames[i]; lsn(txn.Order) >= later.from || later.given != 0 && int32(txn.XID-later.given) > 0 {
			p.message.name, p.laterNames = later.TableName, p.laterNames[i+1:]
			p.raw, p.current, p.description = "", false, nil
			return
		}
	}
}
