package statedir

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
)

// CommitPause suits a sink whose messages are seen as soon as they are written, so that a commit need not hurry.
const CommitPause = 200 * time.Millisecond

// Store is the folder of a sink that delivers at least once. It is that sink's Peek and Drop, and its change.Store.
type Store string

// Peek implements change.Sink's.
func (s Store) Peek(context.Context) ([]byte, error) { return Peek(string(s)), nil }

// Drop implements change.Sink's.
func (s Store) Drop(context.Context) error { return Remove(string(s)) }

// Look implements change.Store.
func (s Store) Look(context.Context) (change.Look, error) {
	seen, _, err := LookNoted(string(s))
	return seen, err
}

// Post implements change.Store.
func (s Store) Post(_ context.Context, request change.Entry) error { return Post(string(s), request) }

// Check implements change.Store.
func (s Store) Check(context.Context) (found change.Problems) {
	if s == "" {
		return nil
	}
	if found.Add(CheckWritable(string(s))); found == nil {
		_, last, err := LookNoted(string(s))
		found.Add(err, s.checkNote(last))
	}
	return found
}

func (s Store) checkNote(last Note) error {
	if last.Path != "" {
		return change.Configf("this feed's checkpoint in %s is that of a file, which would miss what is written "+
			"here: give --to file:%s as before, or use another --name", s, last.Path)
	}
	return nil
}

// Keep locks the folder and reads the state.
func (s Store) Keep() (*Keeper, change.State, error) {
	dir, state, last, err := OpenNoted(string(s))
	if err != nil {
		return nil, nil, err
	}
	if err := s.checkNote(last); err != nil {
		_ = dir.Close()
		return nil, nil, err
	}
	return &Keeper{life.New(), dir}, state, nil
}

// Keeper is a change.Writer and a change.Inbox but for Write. What that acknowledges must be durable already.
type Keeper struct {
	Alive *life.Life
	dir   *Dir
}

// Life implements change.Writer's.
func (k *Keeper) Life() context.Context { return k.Alive }

// Commit implements change.Writer's.
func (k *Keeper) Commit(_ context.Context, _ change.Mark, entries []change.Entry) error {
	entries, _ = Note{}.Attach(entries)
	return k.Alive.Unless(func() error { return k.dir.Save(entries) })
}

// Requests implements change.Inbox.
func (k *Keeper) Requests() (change.State, error) { return k.dir.Requests() }

// Close implements change.Writer's.
func (k *Keeper) Close() error {
	k.Alive.End()
	return k.dir.Close()
}
