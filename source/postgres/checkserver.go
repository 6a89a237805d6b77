package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	oldestVersion = 140000
	// enoughLogMB is the least limit on a slot's log that passes without a warning.
	enoughLogMB = 10 << 10
)

func (s *settings) checkSettings() error {
	switch {
	case s.Version < oldestVersion:
		return change.Configf("the server is PostgreSQL %s: upgrade it to 14 or later", s.VersionName)
	case s.WALLevel != "logical":
		return &change.Problem{
			Kind: "setting", Cause: "the server's wal_level is " + s.WALLevel + ", which logs too little",
			SQL: []string{"ALTER SYSTEM SET wal_level = logical"}, Advice: "then restart the server",
			RDS: "set rds.logical_replication=1 in the parameter group, and reboot", CloudSQL: "set the flag cloudsql.logical_decoding=on",
		}
	}
	return nil
}

// reloading is the warning for a setting that changes without a restart.
func reloading(kind, cause, name, value, inUnits string) error {
	return &change.Problem{
		Kind: kind, Warning: true, Cause: cause, SQL: []string{fmt.Sprintf("ALTER SYSTEM SET %s = %s", name, literal(value)), "SELECT pg_reload_conf()"},
		RDS: fmt.Sprintf("set %s=%s in the parameter group", name, inUnits), CloudSQL: fmt.Sprintf("set the flag %s=%s", name, inUnits),
	}
}

// checkRoom reports a server that has no slot to spare.
func (l *log) checkRoom(ctx context.Context) error {
	free, err := l.freeSlots(ctx)
	if err != nil || free > 0 {
		return err
	}
	return &change.Problem{
		Kind: "setting", Cause: fmt.Sprintf("all %d of the server's max_replication_slots are in use", l.MostSlots),
		SQL: []string{fmt.Sprint("ALTER SYSTEM SET max_replication_slots = ", l.MostSlots+10)}, Advice: "then restart the server; or drop a slot that is not used",
		RDS: "raise it in the parameter group, and reboot", CloudSQL: "raise the flag of that name",
	}
}

func (l *log) freeSlots(ctx context.Context) (int, error) {
	slots, err := query[struct{}](ctx, l, "count the replication slots", "select from pg_replication_slots")
	return l.MostSlots - len(slots), err
}

// checkRetention warns of limits that would invalidate the slot of a feed that is stopped for a while.
func (l *log) checkRetention(ctx context.Context) (found change.Problems) {
	limits, err := query[struct {
		Name, Shown string
		Value       int
	}](ctx, l, "read the server's settings", `
		select name, current_setting(name), setting::int from pg_settings where name in ('max_slot_wal_keep_size', 'idle_replication_slot_timeout') order by 1 desc`)
	found.Add(err)
	for _, limit := range limits {
		switch bySize := limit.Name == "max_slot_wal_keep_size"; {
		case bySize && limit.Value >= 0 && limit.Value < enoughLogMB:
			cause := fmt.Sprintf("the server's %s is %s, so a feed that falls further behind than that has a gap", limit.Name, limit.Shown)
			found.Add(reloading("retention", cause, limit.Name, "10GB", fmt.Sprint(enoughLogMB)))
		case !bySize && limit.Value > 0 && float64(limit.Value) < change.EnoughRetention.Seconds():
			cause := fmt.Sprintf("the server's %s is %s, so a feed that is stopped for longer than that has a gap", limit.Name, limit.Shown)
			found.Add(reloading("retention", cause, limit.Name, "7d", "604800"))
		}
	}
	return found
}

func (l *log) checkFeedback() error {
	if !l.Standby || l.Feedback {
		return nil
	}
	return &change.Problem{
		Kind: "retention", Warning: true, Cause: "the primary may remove catalogue rows that the slot needs, which would end the feed", Advice: keepCatalogRows,
	}
}

// checkSynchronous warns of a wildcard, which the feed's connection matches as any standby's does.
func (s *settings) checkSynchronous() error {
	if !strings.Contains(s.SynchronousStandbys, "*") || s.Standby {
		return nil
	}
	return &change.Problem{
		Kind: "setting", Warning: true, Advice: "list the standbys by name",
		Cause: "the server's synchronous_standby_names has a *, so commits may wait for the feed, and count on it in place of a standby",
	}
}
