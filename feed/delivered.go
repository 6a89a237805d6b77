package feed

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/change"
)

// findDelivered moves a place into the next transaction, past the rows that the partner has sent.
func (f *Feed) findDelivered(ctx context.Context, h change.Handover, at *place) error {
	log, err := f.config.Source.Connect(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	counter := &deliveredCounter{delivered: h.Delivered, at: at}
	if counter.end, err = log.End(ctx); err != nil {
		return err
	}
	if err := log.Stream(ctx, h.Start, counter); !errors.Is(err, errCaughtUp) {
		return err
	}
	return nil
}

// deliveredCounter is a change.Receiver that reads no further than the first transaction.
type deliveredCounter struct {
	delivered func(*change.Batch, *change.Txn, *change.Row) bool
	at        *place
	end       change.Position

	cursor change.Cursor
	txn    change.Txn
	id     string
	batch  change.Batch
}

func (c *deliveredCounter) Attach(cursor change.Cursor) error {
	c.cursor = cursor
	return c.Commit()
}

func (c *deliveredCounter) Begin(txn change.Txn, id []byte) error {
	c.txn, c.id = txn, string(id)
	return nil
}

func (c *deliveredCounter) Batch() *change.Batch {
	c.batch.Reset()
	return &c.batch
}

func (c *deliveredCounter) Append(row change.Row) error {
	switch {
	case row.Op == change.DDL:
		return nil
	case !c.delivered(&c.batch, &c.txn, &row):
		return errCaughtUp
	case c.at.Txn == "":
		c.at.Position, c.at.Txn, c.at.Rows = c.cursor.Position(), c.id, map[string]uint64{}
	}
	c.at.Rows[row.Table.String()]++
	return nil
}

func (c *deliveredCounter) Commit() error {
	if c.id != "" || c.cursor.Reached(c.end) {
		return errCaughtUp
	}
	return nil
}

func (*deliveredCounter) Flush() error { return nil }

func (*deliveredCounter) Remember(string, []byte) {}

func (*deliveredCounter) Diverged(change.Divergence) error { return nil }
