package postgres

import (
	"context"
	"slices"
	"sync"
)

// visibility ties readers' snapshots to the log, from both sides: a snapshot must see what the log has passed, and the
// log must pass what the snapshot sees.
type visibility struct {
	mu sync.Mutex
	// passed holds the transactions that the log has given, and that no snapshot has yet been found to see.
	passed []uint32
	// bounded is the last snapshot that needed an end of its own, and nudges holds the empty transactions since, with
	// which readers have had the log flushed.
	bounded *moment
	nudges  []uint32
}

func (v *visibility) pass(xid uint32) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.passed = append(v.passed, xid)
}

func (v *visibility) unproved() []uint32 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.passed)
}

// settle forgets what a moment makes needless, long before transaction ids could wrap.
func (v *visibility) settle(m *moment) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.passed = slices.DeleteFunc(v.passed, m.hasEnded)
	if !v.seesNothingNew(m) {
		v.bounded, v.nudges = nil, nil
	}
}

func (v *visibility) noteNudge(xid uint32) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.nudges = append(v.nudges, xid)
}

// bound gives a snapshot an earlier one's end if nothing has committed since. The log that was written in between, as
// by reading, need not be waited for.
func (v *visibility) bound(m *moment) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.seesNothingNew(m) {
		m.end = v.bounded.end
	} else {
		v.bounded, v.nudges = m, nil
	}
}

func (v *visibility) seesNothingNew(m *moment) bool {
	old := v.bounded
	if old == nil {
		return false
	}
	isNews := func(xid uint32) bool { return m.hasEnded(xid) && !slices.Contains(v.nudges, xid) }
	for xid := old.nextXID; int32(xid-m.nextXID) < 0; xid++ {
		if isNews(xid) {
			return false
		}
	}
	return !slices.ContainsFunc(old.running, isNews)
}

// readWriters returns, by table, the transactions that have written to it and not let go of it. They include any
// that an earlier run has passed and that queries do not see yet, and any whose writes came before the table was published.
func (l *log) readWriters(ctx context.Context) (map[uint32][]uint32, error) {
	rows, err := query[struct{ Table, XID uint32 }](ctx, l, "read the tables' locks", `
		with held as materialized (select * from pg_locks where granted)
		select distinct t.relation, x.transactionid::text::oid from held t join held x using (virtualtransaction)
		where t.mode = 'RowExclusiveLock' and t.database = (select oid from pg_database where datname = current_database())
		  and t.locktype = 'relation' and x.locktype = 'transactionid' and x.mode = 'ExclusiveLock'`)
	writers := map[uint32][]uint32{}
	for _, row := range rows {
		writers[row.Table] = append(writers[row.Table], row.XID)
	}
	return writers, err
}

// readHorizon returns a transaction id above all that have written so far. It is for a standby, which knows nothing of
// its primary's writers.
func (l *log) readHorizon(ctx context.Context) (uint64, error) {
	rows, err := query[struct{ XID int64 }](ctx, l, "read the running transactions",
		"select x::text::int8 + age(x::xid) from pg_snapshot_xmax(pg_current_snapshot()) x")
	if err != nil {
		return 0, err
	}
	return uint64(rows[0].XID), nil
}

// forgetEnded drops the writers that no copy need wait for any more.
func (p *planner) forgetEnded(m *moment) {
	for oid, xids := range p.writers {
		if p.writers[oid] = slices.DeleteFunc(xids, m.hasEnded); len(p.writers[oid]) == 0 {
			delete(p.writers, oid)
		}
	}
}
