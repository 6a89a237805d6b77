package database

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// A session that writes rows holds the one lock, and one that alters MySQL's tables the other.
const rowsLock, tablesLock = "rows", "tables"

func (s *Sink) lockName(job string) string {
	return fmt.Sprintf("tailrace %s %.16x", job, sha256.Sum256([]byte(s.state.Schema+"\x00"+s.config.Feed)))
}

var (
	errLocked = errors.New("another session has the feed's lock in the target")
	errFenced = change.Fencedf("another process has taken over the feed, or its state has been removed: run only one for each --name")
)

// awaitLock takes a lock, and ends the session that has it if it may.
func (s *Sink) awaitLock(ctx context.Context, c conn, job string, patience time.Duration, mayEnd func(id string) bool) error {
	var ended string
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		holder, err := c.lock(ctx, s.lockName(job))
		switch {
		case err != nil || holder == c.id():
			return err
		case time.Now().After(deadline):
			return change.Transientf("%w (%s): stop the process that it belongs to, or wait until the server has undone its transaction", errLocked, holder)
		case holder == "" || holder == ended || mayEnd == nil:
		case !mayEnd(holder):
			return change.Transientf("%w (%s)", errLocked, holder)
		default:
			if err := c.end(ctx, holder); err != nil {
				return err
			}
			ended = holder
		}
	}
}

// Open implements change.Sink. A new process ends the sessions of the last, which may be cut off and still hold rows.
// That one then finds another owner in the state, and stops.
func (s *Sink) Open(ctx context.Context) (_ change.Writer, _ change.State, err error) {
	w := newWriter(s)
	defer func() {
		if err != nil {
			_ = w.Close()
		}
	}()
	for _, c := range []*conn{&w.watch, &w.rows} {
		if *c, err = s.server.connect(ctx); err != nil {
			return nil, nil, err
		}
	}
	if w.ddl = w.rows; s.server.kind() == change.MySQL {
		if w.ddl, err = s.server.connect(ctx); err != nil {
			return nil, nil, err
		}
	}
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	all, err := s.claim(ctx, w)
	if err != nil {
		return nil, nil, err
	}
	w.start(all)
	return w, all.State, nil
}

func (s *Sink) claim(ctx context.Context, w *writer) (all stored, err error) {
	c, first := w.rows, s.sessions == nil
	if first {
		err = s.checkApart(ctx, c)
	}
	if err == nil {
		all, err = s.readIfAny(ctx, c, headerKey)
	}
	if err != nil {
		return all, err
	}
	if !first && all.header.Owner != s.owner {
		return all, errFenced
	}
	mayEnd := func(id string) bool { return first || slices.Contains(s.sessions, id) }
	if err = s.awaitLock(ctx, c, rowsLock, s.config.Timeout/2, mayEnd); err == nil {
		err = s.awaitLock(ctx, w.ddl, tablesLock, s.config.Timeout/2, mayEnd)
	}
	if err == nil && all.header.Owner == "" {
		err = s.createState(ctx, c)
	}
	if err == nil {
		all, err = s.read(ctx, c, "")
	}
	switch {
	case err != nil:
	case first:
		err = execute(ctx, c, "write the feed's state", s.setting(c, change.Entry{Key: headerKey, Value: s.header()}))
	case all.header.Owner != s.owner:
		err = errFenced
	}
	if err == nil {
		s.sessions = []string{c.id(), w.ddl.id()}
	}
	return all, err
}

// createState allows for another feed that does the same at that moment.
func (s *Sink) createState(ctx context.Context, c conn) (err error) {
	for range 3 {
		var exists bool
		if exists, err = c.exists(ctx, s.state); exists || err != nil {
			return err
		}
		if err = c.createSchema(ctx, s.state.Schema); err == nil {
			err = c.createState(ctx, s.state)
		}
		if err == nil {
			break
		}
	}
	return err
}
