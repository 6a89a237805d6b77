package feed

import (
	"context"

	"github.com/tailrace-cdc/tailrace/change"
)

// Drop removes what the feed keeps at its source, and then its state.
func (f *Feed) Drop(ctx context.Context) error {
	sealed, err := f.config.Sink.Peek(ctx)
	if err != nil {
		return err
	}
	if err := f.dropAtSource(ctx, sealed); err != nil {
		return err
	}
	if err := f.config.Sink.Drop(ctx); err != nil {
		return err
	}
	if letters := f.config.DeadLetters; letters != nil {
		if err := letters.Sink.Drop(ctx); err != nil {
			return err
		}
	}
	switch saved, err := openCheckpoint(sealed); {
	case sealed == nil:
		f.config.Logger.Warn("found no checkpoint to remove: if the feed has one, give the --name, --to and --state that it ran with")
	case err != nil:
		f.config.Logger.Info("removed a damaged checkpoint")
	default:
		f.config.Logger.Info("removed the checkpoint", "source", saved.Source)
	}
	return nil
}

// Reset has the next run begin as a new feed's does. Unlike Drop it removes a partner's position too, and leaves a
// checkpoint without a position, so that the feed's own topics are not taken for the partner's traces.
func (f *Feed) Reset(ctx context.Context) error {
	if f.config.Partner == nil {
		return f.Drop(ctx)
	}
	log, err := f.config.Source.Connect(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	share, err := f.config.Partner.Find(ctx, log, true, "")
	if err != nil {
		return err
	} else if share != nil {
		defer share.Close()
		if err := share.CheckStopped(ctx); err != nil {
			return err
		}
	}
	writer, state, err := f.config.Sink.Open(ctx)
	if err != nil {
		return err
	}
	defer writer.Close()
	if err = f.config.Source.Drop(ctx, share != nil || state[change.CheckpointKey] != nil); err == nil && share != nil {
		err = share.Forget(ctx)
	}
	if err != nil {
		return err
	}
	var removals []change.Entry
	for key := range state {
		if key != change.CheckpointKey {
			removals = append(removals, change.Entry{Key: key})
		}
	}
	return writer.Commit(ctx, change.Mark{}, append([]change.Entry{new(checkpoint).entry()}, removals...))
}

// dropAtSource leaves what a partner would need to go on.
func (f *Feed) dropAtSource(ctx context.Context, sealed []byte) (err error) {
	var shared bool
	if partner := f.config.Partner; partner != nil {
		if saved, unreadable := openCheckpoint(sealed); unreadable == nil && saved.Partner != "" {
			shared = true
		} else if shared, err = partner.Keeps(ctx); err != nil {
			return err
		}
	}
	if _, keepsLog := f.config.Source.(change.Retainer); shared && keepsLog {
		f.config.Logger.Warn("the replication slot is left for the connector, and keeps the log until that reads it: " +
			"if it will not run again, remove the slot with pg_drop_replication_slot")
	}
	if shared {
		return nil
	}
	return f.config.Source.Drop(ctx, sealed != nil)
}
