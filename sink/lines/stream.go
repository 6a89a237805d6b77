package lines

import (
	"context"
	"maps"
	"os"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// Stream is a sink that writes to a terminal or a pipe. What it has written cannot be taken back, so it delivers
// at least once.
type Stream struct {
	Out    *os.File
	Layout Layout
	// StateDir is the feed's own state folder. Without one the state lasts as long as the Stream.
	StateDir string

	memory change.State
}

// Traits implements change.Sink.
func (s *Stream) Traits() change.Traits { return s.Layout.traits() }

// Open implements change.Sink. Closing does not wait for a write, which a reader that has stopped reading would block for good.
func (s *Stream) Open(context.Context) (change.Writer, change.State, error) {
	write := func(lines []byte) (change.Mark, error) {
		_, err := s.Out.Write(lines)
		return change.Mark{}, outputError(err)
	}
	if s.StateDir == "" {
		if s.memory == nil {
			s.memory = change.State{}
		}
		return &throwawayWriter{startQueue(life.New(), s.Layout, write), s.memory}, maps.Clone(s.memory), nil
	}
	keeper, state, err := s.store().Keep()
	if err != nil {
		return nil, nil, err
	}
	return &streamWriter{startQueue(keeper.Alive, s.Layout, write), keeper, s.Out}, state, nil
}

func (s *Stream) store() statedir.Store { return statedir.Store(s.StateDir) }

// Peek implements change.Sink.
func (s *Stream) Peek(ctx context.Context) ([]byte, error) { return s.store().Peek(ctx) }

// Drop implements change.Sink.
func (s *Stream) Drop(ctx context.Context) error { return s.store().Drop(ctx) }

// Look implements change.Store.
func (s *Stream) Look(ctx context.Context) (change.Look, error) { return s.store().Look(ctx) }

// Post implements change.Store.
func (s *Stream) Post(ctx context.Context, request change.Entry) error {
	return s.store().Post(ctx, request)
}

// Check implements change.Store.
func (s *Stream) Check(ctx context.Context) change.Problems { return s.store().Check(ctx) }

type streamWriter struct {
	*queue
	*statedir.Keeper
	out *os.File
}

// Commit first syncs an output that has been redirected to a file.
func (w *streamWriter) Commit(ctx context.Context, mark change.Mark, entries []change.Entry) error {
	if info, err := w.out.Stat(); err == nil && info.Mode().IsRegular() {
		if err := w.life.Unless(func() error { return outputError(w.out.Sync()) }); err != nil {
			return err
		}
	}
	return w.Keeper.Commit(ctx, mark, entries)
}

// throwawayWriter keeps the state in memory.
type throwawayWriter struct {
	*queue
	memory change.State
}

func (w *throwawayWriter) Life() context.Context { return w.life }

func (w *throwawayWriter) Requests() (change.State, error) { return nil, nil }

func (w *throwawayWriter) Commit(_ context.Context, _ change.Mark, entries []change.Entry) error {
	return w.life.Unless(func() error {
		w.memory.Apply(entries)
		return nil
	})
}

func (w *throwawayWriter) Close() error {
	w.life.End()
	return nil
}
