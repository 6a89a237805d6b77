package postgres

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// The server's sender decides at a partition's first change whether it is published, and under which table's name. It does
// not decide again when a table above it moves to another schema or, before version 15, is attached or detached. Only a
// sender that begins after that, and after the partition's writers of the time, gets it right.

// renewal is a partition's need of a new sender.
type renewal struct {
	// At is where that must begin.
	At lsn `json:"at"`
	// Writers were open there; on a standby, so may be any below Horizon. Once they have ended, the sender is renewed again.
	Writers []uint32 `json:"writers,omitempty"`
	Horizon uint64   `json:"horizon,omitempty"`
}

func (r *renewal) awaits(m *moment) bool {
	return m.oldest < r.Horizon || slices.ContainsFunc(r.Writers, func(xid uint32) bool { return !m.hasEnded(xid) })
}

// isOverlooked takes a table whose standing has changed, and reports whether a table above it may be the cause.
func (v *review) isOverlooked(r *relation) bool {
	s, wasRoot := v.listing, v.known.tables[r.OID].Standing.Root
	if !s.administered || r.Partitioned || len(r.Ancestors) == 0 { // the feed's own publication names each partition
		return false
	}
	line, moved, relinked := s.lineOf(r), false, wasRoot != 0 && !slices.Contains(r.Ancestors, wasRoot)
	for _, above := range line[1:] {
		if v.last == nil || v.last.byOID[above.OID] == nil {
			moved, relinked = moved || above.Moved, relinked || above.Link != 0
		} else {
			was := v.last.byOID[above.OID]
			moved, relinked = moved || above.Move != was.Move, relinked || above.Link != was.Link
		}
	}
	return moved && !s.publication.AllTables && (wasRoot != 0 || slices.ContainsFunc(line, s.isCoveredBySchema)) || relinked && v.log.Version < 150000
}

// planRenewals asks for a new sender for the overlooked partitions, and again for those whose writers have ended.
func (v *review) planRenewals() error {
	for oid, t := range v.known.tables {
		if r, was := v.listing.byOID[oid], t.Renewal; r != nil && (was.Writers != nil || was.Horizon != 0) && !was.awaits(v.listing.readAt) {
			v.report(v.listing.loggedAs(r), change.Missed, true, "a transaction was open when a table above "+r.name().String()+" moved")
			v.edit(oid, func(t *knownTable) { t.Renewal = renewal{At: v.listing.readAt.end} })
		}
	}
	if len(v.overlooked) == 0 {
		return nil
	}
	var horizon uint64
	writers, err := v.log.readWriters(v.ctx)
	if err == nil && v.log.Standby {
		horizon, err = v.log.readHorizon(v.ctx)
	}
	if err != nil {
		return err
	}
	now, err := v.log.now(v.ctx, nil)
	if err != nil {
		return err
	}
	for _, r := range v.overlooked {
		next := renewal{now.end, writers[r.OID], horizon}
		if !next.awaits(now) {
			next = renewal{At: now.end}
		}
		v.edit(r.OID, func(t *knownTable) { t.Renewal = next })
	}
	return nil
}

// dueRenewal returns the first place at which a sender that began at start must make way for a new one, or 0.
func (d *dictionary) dueRenewal(start lsn) (due lsn) {
	for _, t := range d.tables {
		if at := t.Renewal.At; at > start && (due == 0 || at < due) {
			due = at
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
