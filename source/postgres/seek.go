package postgres

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
)

// A slot has no history from before it was made. So a feed can begin in the past only on one that is there already:
// its own name's, which it then takes over, or another, which it copies.

var lsnForm = regexp.MustCompile(`^[[:xdigit:]]{1,8}/[[:xdigit:]]{1,8}$`)

// PositionOf implements change.Seeker.
func (*log) PositionOf(_ context.Context, text string) (change.Position, error) {
	if !lsnForm.MatchString(text) {
		return "", change.Configf("%s is no place in this log: write a time such as 2026-03-01T12:00:00Z or -2h, or an LSN such as 0/15456D0", secret.Mask(text))
	}
	return change.Position(parseLSN(text).String()), nil
}

// origin returns the log as the reader of the slot that has the history, and that slot, which is nil if there is none.
func (l *log) origin(ctx context.Context) (*log, *slotState, error) {
	o := &log{Source: l.Source, slot: cmp.Or(l.config.StartSlot, l.slot), settings: l.settings, catalog: l.catalog}
	slot, err := o.awaitSlot(ctx, 0)
	switch {
	case err != nil, slot == nil && l.config.StartSlot == "":
		return o, nil, err
	case slot == nil || !slot.Ours || slot.Invalid != "":
		return nil, nil, change.Configf("database %s has no valid pgoutput slot %s: give one that pg_replication_slots lists in --with start.slot", l.Database, o.slot)
	}
	return o, slot, nil
}

const (
	slotLimit   = "that is as far back as replication slot %s goes"
	noSlotLimit = "a new replication slot has no history (--with start.slot=NAME copies that of an older one)"
)

// CheckStart implements change.Seeker.
func (l *log) CheckStart(ctx context.Context, from, _ change.Waypoint) error {
	if from.Position != "" {
		if _, err := l.PositionOf(ctx, from.Position); err != nil {
			return err
		}
	}
	o, slot, err := l.origin(ctx)
	if err != nil {
		return err
	}
	end, _, err := l.logEnd(ctx)
	if err != nil {
		return err
	}
	at, since, limit := end, time.Now(), noSlotLimit
	if slot == nil {
		err = l.Check(ctx)
	} else if at, limit = parseLSN(slot.Confirmed), fmt.Sprintf(slotLimit, o.slot); from.Position == "" {
		since = o.firstTime(ctx, at, end)
	}
	switch wanted := parseLSN(from.Position); {
	case err != nil:
		return err
	case slot == nil && from.Position != "":
		return change.Configf("--start %s is not possible, because %s: the earliest start is --start now", from, limit)
	case slot == nil && !from.Time.IsZero() && from.Time.Before(since):
		return change.TooEarly(from, limit, "now", time.Time{})
	case from.Position != "" && wanted < at:
		return change.TooEarly(from, limit, change.Position(at.String()), time.Time{})
	case !from.Time.IsZero() && from.Time.Before(since):
		return change.TooEarly(from, limit, change.Position(at.String()), since)
	case wanted > end:
		return change.Configf("--start %s is past the end of the log, which is %s: correct it", from, end)
	case slot == nil:
		return nil
	}
	return l.checkOrigin(ctx, o.slot, slot)
}

// firstTime returns a time from which the slot has every commit. The server does not note when one was made or moved.
func (l *log) firstTime(ctx context.Context, at, end lsn) time.Time {
	since := time.Now()
	if age, waiting, known := l.oldestWaiting(ctx, at, end); waiting && known {
		since = since.Add(-age).Truncate(time.Millisecond).Add(time.Millisecond)
	}
	idle, _ := query[struct{ Since time.Time }](ctx, l, "read the replication slot", `
		select (newer ->> 'inactive_since')::timestamptz from pg_replication_slots s, to_jsonb(s) newer
		where slot_name = $1 and newer ->> 'inactive_since' is not null and newer ->> 'synced' = 'false'`, l.slot)
	if len(idle) > 0 && idle[0].Since.Before(since) {
		return idle[0].Since
	}
	return since
}

// checkOrigin examines the publication. One that is younger than the slot stops the stream, but the server says nothing
// of a table that was added to it later.
func (l *log) checkOrigin(ctx context.Context, name string, slot *slotState) error {
	s, err := l.selectTables(ctx)
	if err != nil {
		return err
	}
	switch {
	case name == l.slot && slot.ActivePID != 0:
		return change.Configf("replication slot %s is in use: use another --name, and copy the slot with --with start.slot=%[1]s", name)
	case !s.administered && (name != l.slot || !s.publication.Exists):
		return change.Configf("a feed that begins in the past needs the publication that slot %s has been read with: give it in --with publication.name", name)
	}
	var found change.Problems
	if s.administered {
		found = l.checkStarting(ctx, s)
	}
	if name != l.slot {
		if taken, err := l.awaitSlot(ctx, 0); taken != nil || err != nil {
			return cmp.Or(err, l.slotTakenError())
		}
		found.Add(l.checkRoom(ctx))
	}
	younger, err := query[struct{ Table string }](ctx, l, "compare the publication's age with the slot's", `
		select prrelid::regclass::text from pg_replication_slots, pg_publication p join pg_publication_rel r on prpubid = p.oid
		where slot_name = $1 and pubname = $2 and prrelid = any($3) and age(r.xmin) <= age(catalog_xmin) and age(r.xmin) < age(p.xmin) limit 1`,
		name, l.mainPublication(), oidsOf(s.captured()))
	if found.Add(err); len(younger) > 0 {
		found.Add(&change.Problem{
			Kind: "publication", Warning: true, Advice: "if it is, use --start snapshot",
			Cause: fmt.Sprintf("the place of %s in publication %s may be younger than slot %s, and the server sends no changes from before it", younger[0].Table, l.mainPublication(), name),
		})
	}
	return found.Enforce(l.config.Logger)
}

// CreateAt implements change.Seeker.
func (l *log) CreateAt(ctx context.Context, from, until change.Waypoint) (start change.Start, err error) {
	slot, err := l.awaitSlot(ctx, l.config.Timeout)
	if err == nil && slot == nil && l.checked == nil { // the run that checked may have been long ago
		err = l.CheckStart(ctx, from, until)
	}
	if err == nil && slot == nil && l.config.StartSlot != "" && !l.readOnly {
		_, err = l.command(ctx, l.replication, "copy the replication slot",
			fmt.Sprintf("select pg_copy_logical_replication_slot(%s, %s, %t)", literal(l.config.StartSlot), literal(l.slot), l.temporary()), 1)
	}
	if err == nil && slot == nil && l.readOnly {
		start.Position, err = l.foreseeSlot(ctx)
	} else if err == nil {
		start, err = l.Create(ctx)
	}
	at := parsePosition(start.Position)
	switch wanted := parseLSN(from.Position); {
	case err != nil:
		return start, err
	case from.Position != "" && wanted < at.at: // its reader has moved on since the check
		return start, change.TooEarly(from, fmt.Sprintf(slotLimit, l.slot), start.Position, time.Time{})
	case from.Position != "":
		at.at = wanted
	case !from.Time.IsZero():
		start.Since, at.lastTime = from.Time.UnixMicro(), from.Time.UnixMicro()
	}
	// What has no time of its own, and comes first, must not end the run.
	if !until.Time.IsZero() {
		at.lastTime = min(at.lastTime, until.Time.UnixMicro()-1)
	}
	start.Position = at.encode()
	return start, nil
}

// foreseeSlot returns where CreateAt would have a new slot begin.
func (l *log) foreseeSlot(ctx context.Context) (change.Position, error) {
	_, origin, err := l.origin(ctx)
	if err != nil {
		return "", err
	} else if origin != nil {
		return position{at: parseLSN(origin.Confirmed)}.encode(), nil
	}
	end, _, err := l.logEnd(ctx)
	return position{at: end}.encode(), err
}
