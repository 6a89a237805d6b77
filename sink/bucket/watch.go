package bucket

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/folder"
)

// A bucket charges for each listing.
const localPoll, remotePoll = 250 * time.Millisecond, 5 * time.Second

// watch looks for requests, and for a successor, whom an idle feed would otherwise never notice.
func (w *writer) watch() {
	pause := remotePoll
	if _, local := w.config.Folder.(folder.Local); local {
		pause = localPoll
	}
	for ticks := time.Tick(pause); ; {
		select {
		case <-w.life.Done():
			return
		case <-ticks:
		}
		if err := w.poll(w.life); err != nil && !errors.Is(err, change.ErrTransient) {
			w.life.Die(err)
		}
	}
}

func (w *writer) poll(ctx context.Context) error {
	w.stateMu.Lock()
	defer w.stateMu.Unlock()
	found, err := w.store.listState(ctx)
	switch {
	case err != nil:
		return err
	case found.newest > w.last.Sequence:
		return w.fencedError()
	case found.newest < w.last.Sequence:
		return fmt.Errorf("the feed's state was removed from %s while it ran: restore %s, or run the feed again to start anew", w.config.Location, stateFolder)
	}
	requests, err := w.store.readRequests(ctx, found.requests)
	if err == nil {
		w.requests.Store(&requests)
	}
	return err
}

// Requests implements change.Inbox, from the latest listing.
func (w *writer) Requests() (change.State, error) { return maps.Clone(*w.requests.Load()), nil }
