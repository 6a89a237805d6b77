package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

type slotState struct {
	// Ours says that the slot decodes this database with pgoutput.
	Ours      bool
	ActivePID int
	// Confirmed is where its reader goes on, and Restart where the log that it keeps begins.
	Confirmed, Restart string
	// Invalid is the server's reason for having invalidated it, if it has.
	Invalid string
	// Failover says that standbys may keep a copy of it, and Synced that it is such a copy.
	Failover, Synced bool
}

// awaitSlot returns the slot, or nil if there is none, once it is free or the patience has run out.
// The server takes a moment to notice that a reader has died.
func (l *log) awaitSlot(ctx context.Context, patience time.Duration) (*slotState, error) {
	for began, warned := time.Now(), false; ; time.Sleep(20 * time.Millisecond) {
		slots, err := query[slotState](ctx, l, "read the replication slots", `
			select coalesce(database = current_database() and plugin = 'pgoutput', false), coalesce(active_pid, 0),
			       coalesce(confirmed_flush_lsn::text, ''), coalesce(restart_lsn::text, ''),
			       coalesce(newer ->> 'invalidation_reason', case when newer ->> 'conflicting' = 'true' then 'conflict' when wal_status = 'lost' then 'wal_removed' end, ''),
			       coalesce(newer ->> 'failover' = 'true', false), coalesce(newer ->> 'synced' = 'true', false)
			from pg_replication_slots s, to_jsonb(s) newer where slot_name = $1`, l.slot)
		if err != nil || len(slots) == 0 {
			return nil, err
		}
		slot := &slots[0]
		if slot.ActivePID == 0 || l.temporary() || time.Since(began) >= patience {
			return slot, nil
		}
		if !warned && time.Since(began) > 3*time.Second {
			l.config.Logger.Warn("waiting for another reader to let go of the slot", "slot", l.slot, "server process", slot.ActivePID)
			warned = true
		}
	}
}

// madeByFeed tells the feed's slot from another program's, though a slot bears no mark: by the feed's publication
// beside it or, where the publication is an administrator's, by the feed's checkpoint.
func (l *log) madeByFeed(ctx context.Context, slot *slotState, hasCheckpoint bool) (bool, error) {
	own, err := l.readPublication(ctx, "")
	return slot.Ours && (own.Exists || l.config.Publication != "" && hasCheckpoint), err
}

func (l *log) slotTakenError() error {
	return change.Configf("replication slot %s exists, but there is no checkpoint for it: give the --to and --state that the feed had, "+
		"or remove the feed with `tailrace drop`; or, if the slot is something else's, use another --name", l.slot)
}

func (l *log) Create(ctx context.Context) (start change.Start, err error) {
	slot, err := l.awaitSlot(ctx, l.config.Timeout)
	if err != nil {
		return start, err
	}
	if slot == nil {
		if slot, err = l.setUp(ctx); err != nil {
			return start, err
		}
	} else if ours, err := l.madeByFeed(ctx, slot, true); err != nil || !ours {
		return start, cmp.Or(err, l.slotTakenError())
	}
	s := l.checked
	if s == nil {
		if s, err = l.selectTables(ctx); err != nil {
			return start, err
		}
	}
	return l.firstStart(ctx, slot, s)
}

// firstStart returns the place of a slot, with the tables as they are.
func (l *log) firstStart(ctx context.Context, slot *slotState, s *selection) (change.Start, error) {
	start := change.Start{Position: position{at: parseLSN(slot.Confirmed), lastTime: time.Now().UnixMicro()}.encode(), Dictionary: change.Dictionary{}}
	known := newDictionary(func(key string, value []byte) { start.Dictionary[key] = value })
	return start, newPlanner(ctx, l, known).adopt(s)
}

// setUp makes the publication first: decoding looks it up as of each change, so it must be older than the slot.
func (l *log) setUp(ctx context.Context) (slot *slotState, err error) {
	if l.checked == nil {
		err = l.Check(ctx)
	}
	if err != nil {
		return nil, err
	}
	if !l.checked.administered {
		l.checked, err = l.withListing(ctx, l.checked, l.createPublications)
	}
	if err == nil {
		slot, err = l.createSlot(ctx)
	}
	// After any failure but a refusal the server may still make the slot, which then needs its publication.
	if errors.Is(err, change.ErrConfig) {
		_ = l.dropPublications(ctx) // the next run, or drop, removes what is left
	}
	return slot, err
}

func (l *log) createSlot(ctx context.Context) (*slotState, error) {
	lifetime, options := "", "NOEXPORT_SNAPSHOT"
	if l.temporary() {
		lifetime = "TEMPORARY"
	}
	if l.canFailOver() {
		options = "(SNAPSHOT 'nothing', FAILOVER)"
	}
	slow := time.AfterFunc(3*time.Second, func() {
		if l.Standby {
			l.config.Logger.Warn("creating the slot waits for the primary to log its open transactions, and for those to end: "+
				"if it is idle, run SELECT pg_log_standby_snapshot() there", "slot", l.slot)
		} else {
			l.config.Logger.Warn("creating the slot waits for the transactions that are open or prepared on the server to end", "slot", l.slot)
		}
	})
	defer slow.Stop()
	row, err := l.command(ctx, l.replication, "create the replication slot",
		fmt.Sprintf(`CREATE_REPLICATION_SLOT "%s" %s LOGICAL pgoutput %s`, l.slot, lifetime, options), 2)
	if err != nil {
		return nil, err
	}
	return &slotState{Confirmed: string(row[1])}, nil
}

func (l *log) dropSlot(ctx context.Context, slot *slotState, hasCheckpoint bool) error {
	ours, err := l.madeByFeed(ctx, slot, hasCheckpoint)
	switch {
	case err != nil:
		return err
	case !slot.Ours:
		return change.Configf("replication slot %s belongs to another database or program: check --from and --name", l.slot)
	case slot.ActivePID != 0:
		return fmt.Errorf("replication slot %s is in use by server process %d: stop the feed first", l.slot, slot.ActivePID)
	case !ours:
		return change.Configf("replication slot %s has no publication of this feed's beside it, so it may be something else's: "+
			"give the --name, --to, --state and publication.name that the feed had; or, if nothing needs the slot, run SELECT pg_drop_replication_slot('%[1]s') and drop the feed again", l.slot)
	}
	if err = l.exec(ctx, "drop the replication slot", "select pg_drop_replication_slot($1)", l.slot); err == nil {
		l.config.Logger.Info("removed the replication slot", "slot", l.slot)
	}
	return err
}

var errTemporarySlotLost = errors.New("the connection was lost, and with it the temporary slot, so there is a gap: give the feed a --name to let it resume")

// invalidations holds, for each of the server's reasons, the cause and how to keep it from happening again.
var invalidations = map[string][2]string{
	"wal_removed":            {"its log was discarded", "raise max_slot_wal_keep_size"},
	"idle_timeout":           {"nothing read it for too long", "raise idle_replication_slot_timeout"},
	"wal_level_insufficient": {"the primary logged too little", "set wal_level = logical on the primary"},
}

// checkSlot makes sure that the slot can give everything after from. The server would start later without a word.
func (l *log) checkSlot(ctx context.Context, from lsn, patience time.Duration) (*slotState, error) {
	slot, err := l.awaitSlot(ctx, patience)
	if err == nil {
		err = l.checkStandby(slot)
	}
	switch {
	case err != nil:
		return nil, err
	case slot == nil && l.temporary():
		return nil, errTemporarySlotLost
	case slot == nil || !slot.Ours:
		return nil, change.LogLostf("replication slot %s is gone, so there is a gap after position %s: %s", l.slot, from, change.StartAgain)
	case slot.Invalid != "":
		why, known := invalidations[slot.Invalid]
		if !known {
			why = [2]string{"the primary removed catalogue rows that it needs, or logged too little", keepCatalogRows}
		}
		return nil, change.LogLostf("the server has invalidated replication slot %s (%s), so there is a gap after position %s: %s, then %s", l.slot, why[0], from, why[1], change.StartAgain)
	case parseLSN(slot.Confirmed) > from:
		return nil, change.LogLostf("replication slot %s is at %s, past the checkpoint at %s, so there is a gap: it was made anew or read by something else, "+
			"or the state is an old copy: restore the newest state, or %s", l.slot, slot.Confirmed, from, change.StartAgain)
	}
	switch _, flushed, err := l.logEnd(ctx); {
	case err != nil || flushed >= from:
		return slot, err
	case l.Standby:
		return nil, change.Transientf("the standby has replayed its log to %s, before the checkpoint at %s: wait for it to catch up", flushed, from)
	default:
		return nil, fmt.Errorf("the server's log ends at %s, before the checkpoint at %s: it was restored to an earlier time, and changes already "+
			"delivered are no longer in it: run `tailrace drop` and start again", flushed, from)
	}
}
