package feed

import (
	"context"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/panics"
)

const capPause = 5 * time.Second

// capLog holds the source's log to Config.LogCap, whatever the sink is doing, until stop is called. Its first look is
// over when it returns, so that a feed which cannot even start still keeps to the cap.
func (f *Feed) capLog(ctx context.Context) (stop func()) {
	source, retains := f.config.Source.(change.Retainer)
	if !retains || f.config.LogCap == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	capper := source.NewCapper()
	look := func() {
		defer panics.Recover(func(err error) { f.config.Logger.Error("cannot hold the log to its cap", "cause", err) })
		switch givenUp, err := capper.Cap(ctx, f.config.LogCap, f.hasCheckpoint.Load()); {
		case givenUp > 0:
			f.config.Logger.Error("gave up the log, which had passed its cap; the feed will go on from the log's end, and mend the sink", "bytes", givenUp)
		case err != nil && ctx.Err() == nil:
			f.config.Logger.Warn("cannot hold the log to its cap", "cause", err)
		}
	}
	look()
	var looking sync.WaitGroup
	looking.Go(func() {
		for ticks := time.Tick(capPause); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				look()
			}
		}
	})
	return func() {
		cancel()
		looking.Wait()
		capper.Close()
	}
}
