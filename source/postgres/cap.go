package postgres

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// capper keeps a connection from one look to the next.
type capper struct {
	source *Source
	log    *log
}

// NewCapper implements change.Retainer.
func (s *Source) NewCapper() change.Capper { return &capper{source: s} }

func (c *capper) Cap(ctx context.Context, limit int64, hasCheckpoint bool) (givenUp int64, err error) {
	if c.log != nil {
		// A connection that has waited may have been lost meanwhile.
		if givenUp, err = c.log.dropSlotOver(ctx, limit, hasCheckpoint); err == nil {
			return givenUp, nil
		}
		c.Close()
	}
	if c.log, err = c.source.openCatalog(ctx); err != nil {
		return 0, err
	}
	return c.log.dropSlotOver(ctx, limit, hasCheckpoint)
}

func (c *capper) Close() {
	if c.log != nil {
		c.log.Close()
		c.log = nil
	}
}

// dropSlotOver returns the bytes of log that the slot kept, if it has dropped it.
func (l *log) dropSlotOver(ctx context.Context, limit int64, hasCheckpoint bool) (int64, error) {
	slot, err := l.awaitSlot(ctx, 0)
	if err != nil || slot == nil || slot.Restart == "" {
		return 0, err
	}
	end, _, err := l.logEnd(ctx)
	kept := bytesBetween(parseLSN(slot.Restart), end)
	if err != nil || kept <= limit {
		return 0, err
	}
	if ours, err := l.madeByFeed(ctx, slot, hasCheckpoint); err != nil || !ours {
		return 0, err
	}
	// The reader may be back before the slot is dropped.
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		err = l.exec(ctx, "end the slot's reader", "select pg_terminate_backend(active_pid, 1000) from pg_replication_slots where slot_name = $1", l.slot)
		if err == nil {
			err = l.exec(ctx, "drop the replication slot", "select pg_drop_replication_slot($1)", l.slot)
		}
		if err == nil {
			return kept, nil
		} else if ctx.Err() != nil || time.Since(began) > 3*time.Second {
			return 0, err
		}
	}
}
