package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// publications returns the names to stream from, after bringing the feed's own up to date.
func (l *log) publications(ctx context.Context) ([]string, error) {
	if l.config.Publication != "" {
		_, err := l.administered(ctx)
		return []string{l.config.Publication}, err
	}
	names, err := l.ownPublications(ctx)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(names, l.slot):
		return nil, fmt.Errorf("publication %s is gone, so there is a gap: give the publication.name that the feed had, or %s", l.slot, startAgain)
	case l.config.KeylessInserts && len(names) == 1:
		// Decoding fails on log that is older than a publication.
		return nil, change.Configf("keyless.tables=inserts must be given from a feed's first run: leave it out, and set REPLICA IDENTITY FULL on the table")
	}
	return names, l.syncPublications(ctx)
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
		if err := l.syncPublications(ctx); err != nil {
			return err
		}
		took = time.Since(began)
	}
	return nil
}

// syncPublications adds the selected tables that are new, and takes out those that are no longer selected or have
// lost their replica identity. A table's changes are logged for us only once it is added, so one that already has
// rows is a gap.
func (l *log) syncPublications(ctx context.Context) error {
	s, err := l.selectTables(ctx)
	if err != nil {
		return err
	}
	var fresh []uint32
	var refusal error
	for _, r := range s.leaves {
		if !s.logged[r.OID] {
			fresh = append(fresh, r.OID)
		} else if s.wanted[r.OID] == "" {
			refusal = l.noIdentityError(r)
		}
	}
	if refusal == nil {
		refusal = l.refuseWritten(ctx, s, fresh)
	}
	editable := s.all
	if refusal != nil {
		// Only take out what would harm the application. All else waits for the user's decision.
		editable = slices.DeleteFunc(slices.Clone(s.all), func(r relation) bool {
			return r.Listed != l.slot || s.wanted[r.OID] != "" || r.HasIdentity && !r.Partitioned
		})
	}
	if err := l.edit(ctx, s, editable); err != nil || refusal != nil {
		return errors.Join(refusal, err)
	}
	// A row may have been written between the look and the edit. Undoing the edit makes the next run refuse it too.
	if refusal = l.refuseWritten(ctx, s, slices.DeleteFunc(fresh, func(oid uint32) bool { return s.wanted[oid] == "" })); refusal != nil {
		added := slices.DeleteFunc(slices.Clone(s.all), func(r relation) bool { return r.Listed != "" })
		for i := range added {
			added[i].Listed = s.wanted[added[i].OID]
		}
		return errors.Join(refusal, l.edit(context.WithoutCancel(ctx), &selection{}, added))
	}
	return nil
}

func (l *log) edit(ctx context.Context, s *selection, relations []relation) error {
	if statements := s.edits(relations); statements != "" {
		return l.exec(ctx, "update the publication", statements)
	}
	return nil
}

// refuseWritten returns an error if one of these tables, which no publication covered, has ever been written to.
func (l *log) refuseWritten(ctx context.Context, s *selection, oids []uint32) error {
	if len(oids) == 0 {
		return nil
	}
	written, err := query[struct{ OID uint32 }](ctx, l, "look at the new tables",
		`select oid from unnest($1::oid[]) oid where pg_relation_size(oid) > 0`, oids)
	if err != nil {
		return err
	}
	for _, r := range s.leaves {
		switch {
		case !slices.Contains(written, struct{ OID uint32 }{r.OID}):
		case s.wanted[r.OID] == "":
			return l.noIdentityError(r)
		case !l.config.AdoptNewTables:
			return fmt.Errorf("table %s is new to the feed and already has rows that its log does not hold, and this version cannot copy them: "+
				"run once with --with new.tables=now to capture it from here on without them, or leave it out with %s", r.name(), l.config.Tables.Without(r.name()))
		}
	}
	return nil
}
