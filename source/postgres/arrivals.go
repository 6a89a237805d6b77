package postgres

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// judgeArrivals reports the tables that have come into the feed, or back, with rows that the log has not given it.
func (v *review) judgeArrivals() error {
	if len(v.arrivals) == 0 {
		return nil
	}
	born, err := v.findBorn()
	if err != nil {
		return err
	}
	var doubtful []*relation
	for _, r := range v.arrivals {
		// Whatever has happened to its files so far is either mended by a copy, or has happened since its birth.
		delete(v.refiled, r.OID)
		if v.edit(r.OID, func(t *knownTable) { t.Storage = nil }); born[r.OID] {
			v.edit(r.OID, func(t *knownTable) { t.Storage = &storage{Born: true} })
			continue
		}
		if !r.Partitioned && !r.empty {
			doubtful = append(doubtful, r)
		}
		if v.isOverlooked(r) {
			v.overlooked = append(v.overlooked, r)
		}
	}
	if err := v.log.markEmpty(v.ctx, doubtful); err != nil {
		return err
	}
	for _, r := range v.arrivals {
		if last := v.known.tables[r.OID].Shape; !born[r.OID] {
			v.judgeArrival(r)
		} else if last != nil && last.TableName != r.name() {
			v.reportRename(r, last.TableName)
		}
	}
	return v.noteWriters()
}

func (v *review) judgeArrival(r *relation) {
	bearer := v.listing.loggedAs(r)
	was, bearerWas := v.known.tables[r.OID].Standing, v.known.tables[bearer.OID].Standing
	hadEvents := bearerWas.Seen || v.known.holders[bearer.name()] != 0
	switch brings := !r.Partitioned && !r.empty; {
	case r == bearer && hadEvents && was.Left:
		v.report(r, change.Joined, true, "it is selected again, after a spell outside the feed")
	case r == bearer && v.found[r.OID] != nil && !was.Seen:
	case r == bearer && hadEvents:
		v.report(r, change.Missed, true, "it was unlogged or outside the publication for a while, or has a new row filter or column list")
	case r == bearer && brings:
		v.report(r, change.Joined, false, "it already had rows when it was published or selected")
	case r == bearer, hadEvents && bearerWas.Name.Name == "": // the root's own arrival is reported
	case was.Root == bearer.OID:
		v.report(bearer, change.Missed, true, "its partition "+r.name().String()+" was detached or outside the publication for a while")
	case brings && hadEvents:
		v.report(bearer, change.Missed, false, "its partition "+r.name().String()+" was attached with rows")
	case brings:
		v.report(bearer, change.Joined, false, "it already had rows when it was published or selected")
	}
}

// findBorn returns the arrivals that the publication has covered since they were created. OIDs are given out in turn, so
// they show which of a table and an entry came first. A table that was made and filled elsewhere shows in the rows of
// the catalogue that its move has touched: its columns' and its link's, or the one that ties it to its schema.
func (v *review) findBorn() (map[uint32]bool, error) {
	s, born := v.listing, map[uint32]bool{}
	var unsure []uint32
	for _, r := range v.arrivals {
		switch {
		case v.known.others[r.OID] || v.known.tables[r.OID].Standing.Seen:
		case !slices.ContainsFunc(s.coversOf(r), func(cover uint32) bool { return int32(r.OID-cover) > 0 }):
		case s.publication.AllTables && s.loggedAs(r) == r:
			born[r.OID] = true
		default:
			unsure = append(unsure, r.OID)
		}
	}
	if len(unsure) == 0 {
		return born, nil
	}
	unmoved, err := query[struct{ OID uint32 }](v.ctx, v.log, "look at the new tables", `
		select c.oid from unnest((select $1::oid[])) c(oid)
		cross join lateral (select xmin, cmin from pg_attribute where attrelid = c.oid and attnum = -1 offset 0) birth
		where not `+mayHaveMoved+`
		  and coalesce((select bool_and(h.xmin = birth.xmin and exists (
		                  select from pg_attribute a where attrelid = c.oid and attnum > 0 and a.xmin = birth.xmin and a.cmin = birth.cmin))
		                from pg_inherits h where inhrelid = c.oid and (select relispartition from pg_class where oid = c.oid)), true)`, unsure)
	stayed := map[uint32]bool{}
	for _, u := range unmoved {
		stayed[u.OID] = true
	}
	// A partition may have come along with a new table above it.
	moved := func(r *relation) bool { return !stayed[r.OID] && slices.Contains(unsure, r.OID) }
	for oid := range stayed {
		born[oid] = !slices.ContainsFunc(s.lineOf(s.byOID[oid]), moved)
	}
	return born, err
}

// noteWriters makes the copies of the arrivals wait for the transactions whose first writes were not published.
func (v *review) noteWriters() error {
	if len(v.found) == 0 {
		return nil
	}
	if v.log.Standby {
		horizon, err := v.log.readHorizon(v.ctx)
		for _, r := range v.arrivals {
			v.edit(v.listing.loggedAs(r).OID, func(t *knownTable) { t.Horizon = horizon })
		}
		return err
	}
	writers, err := v.log.readWriters(v.ctx)
	for _, r := range v.arrivals {
		v.writers[r.OID] = writers[r.OID]
	}
	return err
}
