package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// moment says which transactions a query could see, at the least. The log gives out a commit before queries see it:
// for an instant, or for as long as it waits for a synchronous standby.
type moment struct {
	// end is where the log ended. A standby's snapshot does not list the running transactions.
	end lsn
	// oldest is the id of the oldest running transaction, in 64 bits.
	oldest  uint64
	nextXID uint32
	running []uint32
}

// sees is false for a nil moment.
func (m *moment) sees(txn *change.Txn) bool {
	return m != nil && lsn(txn.Order) < m.end && m.hasEnded(txn.XID)
}

func (m *moment) hasEnded(xid uint32) bool {
	return int32(xid-m.nextXID) < 0 && !slices.Contains(m.running, xid)
}

// visibilityPatience is short, since the standby that a commit waits for may be the feed itself.
const visibilityPatience = 500 * time.Millisecond

// now returns the present moment, after waiting a little for it to see a transaction, if one is given.
func (l *log) now(ctx context.Context, txn *change.Txn) (*moment, error) {
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		rows, err := query[struct {
			End     string
			Oldest  int64
			NextXID uint32
			Running []uint32
		}](ctx, l, "read the running transactions", `
			select `+insertPosition+`, pg_snapshot_xmin(s)::text::int8, pg_snapshot_xmax(s)::xid::text::oid,
			       array(select pg_snapshot_xip(s)::xid::text::oid) from pg_current_snapshot() s`)
		if err != nil {
			return nil, err
		}
		m := &moment{parseLSN(rows[0].End), uint64(rows[0].Oldest), rows[0].NextXID, rows[0].Running}
		if txn == nil || m.sees(txn) || time.Since(began) > visibilityPatience {
			return m, nil
		}
	}
}
