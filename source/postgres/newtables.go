package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/beat"
)

// pulse is where the log ended by the server's last keepalive, and when that was read.
type pulse struct {
	end   lsn
	heard time.Time
}

const (
	// A schema change is logged before it is visible, so looking goes on for stillAfter once the log has stopped. One that
	// waits longer for a synchronous standby is found within stillPause.
	stillAfter, stillPause = 3 * time.Second, 10 * time.Second
	// pulseAge is the oldest keepalive that says anything of the present. A stream that is behind reads none.
	pulseAge = 1500 * time.Millisecond
	// lookPause is a little under a beat.
	lookPause = 900 * time.Millisecond
)

// streams are those of the process. Each lists all of its database's tables, so many of them look less often.
var streams beat.Crowd

// watchTables looks at the tables again and again until ctx ends, using a small share of one server process. It seldom
// does while the server logs nothing at all.
func (l *log) watchTables(ctx context.Context) error {
	var end lsn
	var moved, looked time.Time
	for took := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-beat.Next(time.Second):
		}
		now := time.Now()
		p := l.pulse.Load()
		unheard := p == nil || now.Sub(p.heard) > pulseAge
		if unheard || l.behindOnEdits.Load() {
			moved = now
		} else if p.end != end {
			moved, end = now, p.end
		}
		if since := now.Sub(looked); since < streams.Stretch(max(50*took, lookPause)) || looked.Sub(moved) > stillAfter && since < stillPause {
			if unheard { // a stream that is stuck has no other way to learn that the server is shutting down
				if err := l.exec(ctx, "reach the server", "select"); err != nil {
					return err
				}
			}
			continue
		}
		s, err := l.look(ctx)
		if err != nil {
			return err
		}
		took, looked = s.took, now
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
	err = l.syncPublications(ctx, s)
	if l.behindOnEdits.Store(err != nil); errors.Is(err, errTableBusy) {
		l.config.Logger.Warn("the publication is not up to date yet", "cause", err)
	} else if err != nil {
		return nil, err
	}
	l.unfollowed.add(s)
	return s, nil
}

// listings holds those that the planner has yet to follow: the newest, and any that tell of edits.
type listings struct {
	mu      sync.Mutex
	list    []*selection
	waiting atomic.Bool
}

func (q *listings) add(s *selection) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := len(q.list); n > 0 && !slices.ContainsFunc(q.list[n-1].all, func(r relation) bool { return r.edited }) {
		q.list = q.list[:n-1]
	}
	q.list = append(q.list, s)
	q.waiting.Store(true)
}

func (q *listings) take() (list []*selection) {
	if q.waiting.Swap(false) {
		q.mu.Lock()
		defer q.mu.Unlock()
		list, q.list = q.list, nil
	}
	return list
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
// replica identity.
func (l *log) syncOwn(ctx context.Context, s *selection) error {
	var refusal error
	for _, r := range s.leaves {
		if s.wanted[r.OID] == "" && s.logged(r) {
			refusal = l.noIdentityError(r)
		}
	}
	if refusal == nil {
		refusal = l.refuseWritten(ctx, slices.DeleteFunc(s.unpublished(), func(r *relation) bool { return s.wanted[r.OID] != "" }))
	}
	if l.readOnly {
		return refusal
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
		// Only now, since a row may be written up to the edit.
		if err := l.markEmpty(ctx, fresh); err != nil {
			return err
		}
		l.reportMoves(part)
	}
	// Last, so that a partition is named by itself before its parent stops covering it, and is checked before its parent starts to.
	return l.move(ctx, parents, s.wanted)
}

// markEmpty marks the tables that have no rows, not even uncommitted ones. A lock on one leaves them all unmarked.
func (l *log) markEmpty(ctx context.Context, tables []*relation) error {
	for part := range slices.Chunk(tables, tablesToAnEdit) {
		empty, err := query[struct{ Place int }](ctx, l, "look at the new tables",
			"select place - 1 from unnest($1::oid[]) with ordinality t(oid, place) where coalesce(pg_relation_size(oid), 0) = 0", oidsOf(part))
		if err != nil && !errors.Is(err, errTableBusy) {
			return err
		}
		for _, e := range empty {
			part[e.Place].empty = true
		}
	}
	return nil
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

// refuseWritten returns an error if one of these tables, which cannot be published, has ever been written to.
func (l *log) refuseWritten(ctx context.Context, tables []*relation) error {
	if len(tables) == 0 {
		return nil
	}
	written, err := query[struct{ Place int }](ctx, l, "look at the new tables",
		`select place - 1 from unnest($1::oid[]) with ordinality t(oid, place)
		 where pg_relation_size(oid) > 0 or pg_stat_get_tuples_inserted(oid) > 0`, oidsOf(tables))
	if len(written) > 0 {
		return l.noIdentityError(tables[written[0].Place])
	}
	return err
}
