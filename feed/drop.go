package feed

import (
	"context"
)

// Drop removes what the feed keeps at its source, and then its state.
func (f *Feed) Drop(ctx context.Context) error {
	sealed, err := f.config.Sink.Peek(ctx)
	if err != nil {
		return err
	}
	if err := f.config.Source.Drop(ctx, sealed != nil); err != nil {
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
