package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// watchTables looks at the tables again and again until ctx ends, using a small share of one server process.
func (l *log) watchTables(ctx context.Context) error {
	for took := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(time.Second, 50*took)):
		}
		s, err := l.look(ctx)
		if err != nil {
			return err
		}
		took = s.took
	}
}

// look lists the tables, brings the publications up to date unless a lock is in the way, and leaves the listing for the planner.
func (l *log) look(ctx context.Context) (*selection, error) {
	l.looking.Lock()
	defer l.looking.Unlock()
	s, err := l.selectTables(ctx)
	if err != nil {
		return nil, err
	}
	l.visibility.settle(s.readAt)
	if err := l.syncPublications(ctx, s); errors.Is(err, errTableBusy) {
		l.config.Logger.Warn("the publication is not up to date yet", "cause", err)
	} else if err != nil {
		return nil, err
	}
	l.unfollowed.Store(s)
	return s, nil
}

// withListing does work on a listing of the tables, and then patiently on new ones while schema changes get in its way.
// It returns the last.
func (l *log) withListing(ctx context.Context, s *selection, work func(context.Context, *selection) error) (*selection, error) {
	stale := false
	err := l.patiently(func() (err error) {
		if stale {
			if s, err = l.selectTables(ctx); err != nil {
				return err
			}
		}
		stale = true
		return work(ctx, s)
	})
	return s, err
}

// syncPublications brings the feed's own up to date, and reports what an administrator's leaves out.
func (l *log) syncPublications(ctx context.Context, s *selection) error {
	err := l.checkPublications(s)
	if err == nil && !s.administered {
		err = l.syncOwn(ctx, s)
	}
	if err == nil {
		for _, warning := range l.checkCoverage(s) {
			l.warnOnce(warning.Error())
		}
	}
	return err
}

// checkPublications reports one that a feed which has started needs, and that is not there.
func (l *log) checkPublications(s *selection) error {
	switch {
	case !s.publication.Exists:
		return l.gapInPublicationError("publication " + l.mainPublication() + " is gone")
	case !s.administered && l.config.KeylessInserts && len(s.publication.Names) == 1:
		// Decoding fails on log that is older than a publication.
		return change.Configf("keyless.tables=inserts must be given from a feed's first run: leave it out, and set REPLICA IDENTITY FULL on the table")
	}
	return nil
}

// syncOwn adds the selected tables that are new, and takes out those that are no longer selected or have lost their
// replica identity. A table's changes are logged for us only once it is added, so one that already has rows is a gap.
func (l *log) syncOwn(ctx context.Context, s *selection) error {
	var refusal error
	for _, r := range s.leaves {
		if s.wanted[r.OID] == "" && s.logged(r) {
			refusal = l.noIdentityError(r)
		}
	}
	if refusal == nil {
		refusal = l.refuseWritten(ctx, s, s.unpublished())
	}
	leaves, parents := s.misplaced()
	if refusal != nil {
		// Only take out what would harm the application. All else waits for the user's decision.
		harmful := slices.DeleteFunc(slices.Concat(parents, leaves), func(r *relation) bool {
			return r.Listed != l.slot || s.wanted[r.OID] != "" || r.HasIdentity && !r.Partitioned
		})
		return cmp.Or(l.move(ctx, harmful, nil), refusal)
	}
	for part := range slices.Chunk(leaves, tablesToAnEdit) {
		fresh := slices.DeleteFunc(slices.Clone(part), func(r *relation) bool { return s.loggedAs(r) != nil })
		if err := l.move(ctx, part, s.wanted); err != nil {
			return err
		}
		if err := l.confirmAdded(ctx, s, fresh); err != nil {
			return err
		}
		l.reportMoves(part)
	}
	// Last, so that a partition is named by itself before its parent stops covering it, and is checked before its parent starts to.
	return l.move(ctx, parents, s.wanted)
}

// confirmAdded looks again, since a row may have been written between the first look and the edit. Undoing the edit
// makes the next run refuse the table too, so not even a stop may cut this short.
func (l *log) confirmAdded(ctx context.Context, s *selection, fresh []*relation) error {
	ctx = context.WithoutCancel(ctx)
	refusal := l.patiently(func() error { return l.refuseWritten(ctx, s, fresh) })
	if refusal == nil {
		return nil
	}
	if err := l.patiently(func() error { return l.move(ctx, fresh, nil) }); err != nil {
		return fmt.Errorf("the first rows of a new table, such as %s, may be missing from the feed: check them before running it again (%s)",
			fresh[0].name(), err.Error()) // not wrapped: a retry would pass over the gap
	}
	return refusal
}

func (l *log) reportMoves(tables []*relation) {
	for _, r := range tables {
		switch {
		case r.Listed == "":
		case r.Listed == l.insertsPublication():
			l.config.Logger.Warn("capturing only inserts, for want of a replica identity", "table", r.name())
		default:
			l.config.Logger.Info("capturing", "table", r.name())
		}
	}
}

// refuseWritten returns an error if one of these tables, which no publication covered, has ever been written to.
func (l *log) refuseWritten(ctx context.Context, s *selection, tables []*relation) error {
	if len(tables) == 0 {
		return nil
	}
	written, err := query[struct{ Place int }](ctx, l, "look at the new tables",
		`select place - 1 from unnest($1::oid[]) with ordinality t(oid, place) 
		 where pg_relation_size(oid) > 0 or pg_stat_get_tuples_inserted(oid) > 0`, oidsOf(tables))
	for _, w := range written {
		switch r := tables[w.Place]; {
		case s.wanted[r.OID] == "":
			return l.noIdentityError(r)
		case !l.config.AdoptNewTables:
			return fmt.Errorf("table %s is new to the feed and already has rows, or has had some, that its log does not hold, and this version cannot copy them: "+
				"run once with --with new.tables=now to capture it from here on without them, or leave it out with %s", r.name(), l.config.Tables.Without(r.name()))
		}
	}
	return err
}
