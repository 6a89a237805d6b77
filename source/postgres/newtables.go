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

// publications returns the names to stream from, after bringing the feed's own up to date.
func (l *log) publications(ctx context.Context) ([]string, error) {
	if l.config.Publication == "" {
		err := l.patiently(func() error { return l.syncPublications(ctx) })
		return slices.Clone(l.own), err
	}
	s, err := l.selectTables(ctx)
	if err != nil {
		return nil, err
	}
	l.selected.Store(new(oidsOf(s.leaves)))
	return []string{l.config.Publication}, l.patiently(func() error { return l.reportAdministered(ctx, s) })
}

// watchTables keeps the publications up to date until ctx ends, using a small share of one server process.
func (l *log) watchTables(ctx context.Context) error {
	for took := time.Duration(0); l.config.Publication == ""; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(time.Second, 50*took)):
		}
		began := time.Now()
		switch err := l.syncPublications(ctx); {
		case err == nil:
			took = time.Since(began)
		case errors.Is(err, errTableBusy):
			l.config.Logger.Warn("the publication is not up to date yet", "cause", err)
		default:
			return err
		}
	}
	return nil
}

// syncPublications adds the selected tables that are new, and takes out those that are no longer selected or have
// lost their replica identity. A table's changes are logged for us only once it is added, so one that already has
// rows is a gap.
func (l *log) syncPublications(ctx context.Context) error {
	switch found, err := l.findOwnPublications(ctx); {
	case err != nil:
		return err
	case !found:
		return l.gapInPublicationError("publication " + l.slot + " is gone")
	case l.config.KeylessInserts && len(l.own) == 1:
		// Decoding fails on log that is older than a publication.
		return change.Configf("keyless.tables=inserts must be given from a feed's first run: leave it out, and set REPLICA IDENTITY FULL on the table")
	}
	s, err := l.selectTables(ctx)
	if err != nil {
		return err
	}
	var fresh []*relation
	var refusal error
	for _, r := range s.leaves {
		if !s.logged[r.OID] {
			fresh = append(fresh, r)
		} else if s.wanted[r.OID] == "" {
			refusal = l.noIdentityError(r)
		}
	}
	if refusal == nil {
		refusal = l.refuseWritten(ctx, s, fresh)
	}
	if refusal != nil {
		// Only take out what would harm the application. All else waits for the user's decision.
		harmful := slices.DeleteFunc(slices.Clone(s.all), func(r relation) bool {
			return r.Listed != l.slot || s.wanted[r.OID] != "" || r.HasIdentity && !r.Partitioned
		})
		return cmp.Or(l.edit(ctx, s, harmful), refusal)
	}
	if err := l.edit(ctx, s, s.all); err != nil {
		return err
	}
	if err := l.confirmAdded(ctx, s, slices.DeleteFunc(fresh, func(r *relation) bool { return s.wanted[r.OID] == "" })); err != nil {
		return err
	}
	l.reportEdits(s)
	l.selected.Store(new(oidsOf(s.leaves)))
	return nil
}

// confirmAdded looks again, since a row may have been written between the first look and the edit. Undoing the edit
// makes the next run refuse the table too, so not even a stop may cut this short.
func (l *log) confirmAdded(ctx context.Context, s *selection, fresh []*relation) error {
	ctx = context.WithoutCancel(ctx)
	refusal := l.patiently(func() error { return l.refuseWritten(ctx, s, fresh) })
	if refusal == nil {
		return nil
	}
	added := slices.DeleteFunc(slices.Clone(s.all), func(r relation) bool { return r.Listed != "" })
	for i := range added {
		added[i].Listed = s.wanted[added[i].OID]
	}
	if err := l.patiently(func() error { return l.edit(ctx, &selection{}, added) }); err != nil {
		return fmt.Errorf("the first rows of a new table, such as %s, may be missing from the feed: check them before running it again (%s)",
			fresh[0].name(), err.Error()) // not wrapped: a retry would pass over the gap
	}
	return refusal
}

func (l *log) reportEdits(s *selection) {
	for _, r := range s.leaves {
		switch s.wanted[r.OID] {
		case r.Listed:
		case l.insertsPublication():
			l.config.Logger.Warn("capturing only inserts, for want of a replica identity", "table", r.name())
		default:
			l.config.Logger.Info("capturing", "table", r.name())
		}
	}
}

func (l *log) edit(ctx context.Context, s *selection, relations []relation) error {
	if statements := s.edits(relations); statements != "" {
		return l.exec(ctx, editingPublication, statements)
	}
	return nil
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
