package feed

import (
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// deliver writes the batches in order. For a transactional sink it also commits, so that no write runs beside a commit.
func (p *pipeline) deliver() error {
	var beats <-chan time.Time
	var encoder change.Encoder
	if interval := p.feed.config.Heartbeat; interval > 0 && p.feed.config.Format != nil {
		beats, encoder = time.Tick(interval), p.newEncoder()
	}
	for {
		select {
		case <-beats:
			if err := p.beat(encoder); err != nil {
				return err
			}
		case <-p.ctx.Done():
			return nil
		case <-p.committer.due():
			if err := p.committer.commitWhenDue(p.ctx); err != nil {
				return err
			}
		case u, more := <-p.toDeliver:
			if !more {
				return p.finish(errDrained)
			}
			u.turn <- struct{}{}
			select {
			case <-p.ctx.Done():
				return nil
			case err := <-u.encoded:
				<-u.turn
				if err != nil {
					return p.abandon(u, err)
				}
			}
			if err := p.writeInTurn(u); err != nil {
				return err
			}
		}
	}
}

// beat writes a heartbeat. It is made here, since an idle source calls nothing.
func (p *pipeline) beat(encoder change.Encoder) error {
	u := p.spares.take()
	u.batch.Heartbeat, u.batch.Turn = true, func() (context.Context, error) { return p.ctx, nil }
	if err := encoder.Encode(&u.batch, &u.messages); err != nil {
		return err
	}
	return p.writeInPlace(u)
}

// abandon ends at a batch that could not be encoded. A throwaway feed first writes the part that could.
func (p *pipeline) abandon(u *unit, cause error) error {
	if bad, ok := errors.AsType[*badRow](cause); ok && p.feed.config.Throwaway {
		bad.alone = true
		if err := p.writeInPlace(u); err != nil {
			return err
		}
	}
	return p.finish(cause)
}

// writeInPlace writes messages without moving the checkpoint.
func (p *pipeline) writeInPlace(u *unit) error {
	u.checkpoint, u.midTransaction, u.dictionary = p.written.checkpoint, p.written.midTransaction, nil
	return p.write(u)
}

// finish commits all that was written, and then returns the reason for finishing.
func (p *pipeline) finish(reason error) error {
	if err := p.committer.commitAll(p.ctx); err != nil {
		return err
	}
	return reason
}

func (p *pipeline) write(u *unit) error {
	if err := p.awaitTick(u); err != nil {
		return err
	}
	rows, messages := p.weight(u.batch.Size()), p.weight(u.messages.Size())
	if err := p.messageBudget.Acquire(p.ctx, messages); err != nil {
		return err
	}
	empty := len(u.messages.List) == 0 && (p.feed.config.Format != nil || len(u.batch.Txns) == 0)
	size, midTransaction := u.size(), u.midTransaction
	whole := !p.omits && p.written.checkpoint.hasAllRows() && u.checkpoint.hasAllRows()
	p.written = receipt{checkpoint: u.checkpoint, midTransaction: midTransaction}
	receipt := p.acks.add(u, empty)
	ack := func(mark change.Mark) {
		if !p.acks.ack(receipt, mark) {
			p.fail(errors.New("the sink acknowledged one batch twice, so its acks cannot be trusted"))
			return
		}
		p.spares.put(u)
		p.rowBudget.Release(rows)
		p.messageBudget.Release(messages)
	}
	reject := func(r change.Rejection) error { return p.reject(u, receipt, r) }
	if empty {
		ack(change.Mark{})
	} else if err := p.writer.Write(p.ctx, change.Delivery{
		Batch: &u.batch, Messages: &u.messages, Ack: ack, Reject: reject,
		Whole: whole, CommitEarlier: func() error { return p.committer.commitEarlier(p.ctx) },
	}); err != nil {
		return err
	}
	return p.committer.wrote(p.ctx, size, midTransaction)
}
