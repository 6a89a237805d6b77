package feed

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tailrace-cdc/tailrace/change"
)

// DeadLetters is a second sink, for what the first rejects.
type DeadLetters struct {
	Sink change.Sink
	// Encode appends the letter's message. The rejection has its Row, if a row gave it.
	Encode func(out *change.Messages, server change.Server, d change.Delivery, r change.Rejection)
}

// letterBox is one connection to the dead letters. They are committed before the checkpoint that passes their rows, so
// a crash between the two repeats them.
type letterBox struct {
	*DeadLetters
	server  change.Server
	logger  *slog.Logger
	warning rate.Sometimes

	mu     sync.Mutex
	writer change.Writer
	mark   change.Mark
}

func (f *Feed) openDeadLetters(ctx context.Context, server change.Server) (*letterBox, error) {
	if f.config.DeadLetters == nil {
		return nil, nil
	}
	writer, _, err := f.config.DeadLetters.Sink.Open(ctx)
	if err != nil {
		return nil, fmt.Errorf("open the dead letters: %w", err)
	}
	box := &letterBox{DeadLetters: f.config.DeadLetters, server: server, logger: f.config.Logger, writer: writer}
	box.warning.First, box.warning.Interval = 10, 10*time.Second
	// A sink takes what it finds without a checkpoint for damage.
	if err := box.commit(ctx); err != nil {
		box.close()
		return nil, err
	}
	return box, nil
}

func (f *Feed) checkDeadLetters(ctx context.Context) change.Problems {
	if f.config.DeadLetters != nil {
		if store, can := f.config.DeadLetters.Sink.(change.Store); can {
			return store.Check(ctx)
		}
	}
	return nil
}

func (b *letterBox) close() {
	if b != nil {
		_ = b.writer.Close() // what matters is committed
	}
}

func (b *letterBox) park(ctx context.Context, d change.Delivery, r change.Rejection) error {
	var letter change.Messages
	b.Encode(&letter, b.server, d, r)
	acked := make(chan change.Mark, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.writer.Write(ctx, change.Delivery{
		Batch: new(change.Batch), Messages: &letter,
		Ack: func(mark change.Mark) { acked <- mark }, Reject: func(r change.Rejection) error { return r.Reason },
	})
	if err != nil {
		return err
	}
	select {
	case b.mark = <-acked:
		b.warning.Do(func() { b.logger.Warn("parked a dead letter; `tailrace status` counts them", "because", r.Reason) })
		return nil
	case <-b.writer.Life().Done():
		return context.Cause(b.writer.Life())
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *letterBox) commit(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.writer.Commit(ctx, b.mark, []change.Entry{new(checkpoint).entry()}); err != nil {
		return fmt.Errorf("commit the dead letters: %w", err)
	}
	return nil
}

// reject parks what the sink has rejected, or returns the error that stops the feed just before it.
func (p *pipeline) reject(u *unit, receipt *receipt, r change.Rejection) error {
	if r.Row == 0 && r.Message > 0 {
		r.Row = int(u.messages.List[r.Message-1].Row)
	}
	cause := fmt.Errorf("%w; or set such rows aside with --with dead-letter=URL", r.Reason)
	if p.letters != nil {
		err := p.letters.park(p.ctx, change.Delivery{Batch: &u.batch, Messages: &u.messages}, r)
		if err == nil {
			p.acks.park(receipt)
			return nil
		}
		return fmt.Errorf("park a dead letter: %w; the sink rejected it with: %s", err, r.Reason.Error())
	}
	if r.Row == 0 {
		return cause
	}
	if !u.batch.Txns[u.batch.Rows[r.Row-1].Txn].Copied {
		cause = fmt.Errorf("%w, or skip the transaction with `tailrace seek … next`", cause)
	}
	return newBadRow(u, r.Row-1, "deliver", cause)
}
