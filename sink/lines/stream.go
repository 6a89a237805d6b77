package lines

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"syscall"

	"github.com/tailrace-cdc/tailrace/change"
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

// Open implements change.Sink.
func (s *Stream) Open(context.Context) (change.Writer, change.State, error) {
	w := &streamWriter{stream: s}
	if s.memory == nil {
		s.memory = change.State{}
	}
	state := maps.Clone(s.memory)
	if s.StateDir != "" {
		var err error
		var last fileNote
		if w.dir, state, last, err = openState(s.StateDir); err != nil {
			return nil, nil, err
		}
		if err := s.checkNote(last); err != nil {
			_ = w.dir.Close()
			return nil, nil, err
		}
	}
	w.queue = startQueue(s.Layout, func(lines []byte) (change.Mark, error) {
		_, err := s.Out.Write(lines)
		return change.Mark{}, outputError(err)
	})
	return w, state, nil
}

func (s *Stream) checkNote(last fileNote) error {
	if last.Path != "" {
		return change.Configf("this feed's checkpoint in %s is that of a file, which would miss what is written "+
			"here: give --to file:%s as before, or use another --name", s.StateDir, last.Path)
	}
	return nil
}

// Peek implements change.Sink.
func (s *Stream) Peek(context.Context) ([]byte, error) { return peek(s.StateDir), nil }

// Drop implements change.Sink.
func (s *Stream) Drop(context.Context) error { return statedir.Remove(s.StateDir) }

type streamWriter struct {
	*queue
	stream *Stream
	dir    *statedir.Dir
}

func (w *streamWriter) Commit(_ context.Context, _ change.Mark, entries []change.Entry) error {
	return w.unlessDead(func() error { return w.commit(entries) })
}

func (w *streamWriter) commit(entries []change.Entry) error {
	if w.dir == nil {
		for _, entry := range entries {
			if w.stream.memory[entry.Key] = entry.Value; entry.Value == nil {
				delete(w.stream.memory, entry.Key)
			}
		}
		return nil
	}
	// The output may have been redirected to a file.
	if info, err := w.stream.Out.Stat(); err == nil && info.Mode().IsRegular() {
		if err := w.stream.Out.Sync(); err != nil {
			return outputError(err)
		}
	}
	entries, _ = fileNote{}.attach(entries)
	return w.dir.Save(entries)
}

// Close does not wait for a write, which a reader that has stopped reading would block for good.
func (w *streamWriter) Close() error {
	w.die(errClosed)
	if w.dir == nil {
		return nil
	}
	return w.dir.Close()
}

// ErrNoReader is a closed pipe.
var ErrNoReader = errors.New("the program that read standard output has ended: the feed goes on from its checkpoint when run again")

func outputError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EPIPE):
		return ErrNoReader
	}
	return fmt.Errorf("%w: make room on that disk or repair it, and run again; nothing is lost", err)
}
