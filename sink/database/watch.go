package database

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

func (w *writer) Requests() (change.State, error) {
	var all stored
	err := w.ask(func(ctx context.Context) (err error) {
		all, err = w.sink.read(ctx, w.watch, change.RequestPrefix)
		return err
	})
	return all.Requests, err
}

// ask uses the session that watches. The first failure there is the writer's.
func (w *writer) ask(job func(context.Context) error) error {
	w.asking.Lock()
	defer w.asking.Unlock()
	ctx, cancel := w.sink.bounded(w.life)
	defer cancel()
	err := job(ctx)
	if err != nil {
		w.fail(err)
	}
	return err
}

// watchServer notices a server that has stopped answering. The statements that write have no time limit, since altering or
// emptying a large table takes as long as it takes.
func (w *writer) watchServer() error {
	s := w.sink
	var reported int64
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-w.life.Done():
			return nil
		case <-ticks:
		}
		var holder string
		err := w.ask(func(ctx context.Context) (err error) {
			holder, err = w.watch.holder(ctx, s.lockName(rowsLock))
			return err
		})
		switch {
		case err != nil:
			return err
		case holder != w.rows.id():
			return change.Transientf("the target has ended the feed's session")
		}
		if since := w.busySince.Load(); since != 0 && since != reported && time.Since(time.UnixMicro(since)) > s.config.Timeout {
			reported = since
			s.config.Logger.Warn("the target is slow to take some rows: check that its disk has room, and that the table has an index on its key", "session", holder)
		}
	}
}
