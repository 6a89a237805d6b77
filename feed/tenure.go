package feed

import (
	"context"

	"github.com/tailrace-cdc/tailrace/change"
)

// openSink fences the feed's last process. In a cluster it first makes sure that it is not that one itself, and does so again
// afterwards, since it may have been frozen in between. Only then may it take the source from the other.
func (f *Feed) openSink(ctx context.Context, log change.Log) (change.Writer, change.State, error) {
	confirm := f.config.Tenure
	if confirm == nil {
		return f.config.Sink.Open(ctx)
	}
	if err := confirm(ctx); err != nil {
		return nil, nil, err
	}
	writer, state, err := f.config.Sink.Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	err = confirm(ctx)
	if source, can := log.(change.Evictor); can && err == nil && state[change.CheckpointKey] != nil {
		err = source.Evict(ctx)
	}
	if err != nil {
		_ = writer.Close() // it has written nothing
		return nil, nil, err
	}
	return writer, state, nil
}
