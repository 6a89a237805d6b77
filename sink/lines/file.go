package lines

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/gofrs/flock"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// File is a sink that appends to a file, exactly once: each checkpoint holds the file's length, and recovery cuts
// the file back to it under a lock.
type File struct {
	Path   string
	Layout Layout
	// StateDir is the feed's own state folder.
	StateDir string
	Logger   *slog.Logger
}

func (f File) logger() *slog.Logger { return cmp.Or(f.Logger, slog.Default()) }

// Traits implements change.Sink.
func (f File) Traits() change.Traits { return f.Layout.traits() }

// Peek implements change.Sink.
func (f File) Peek(context.Context) ([]byte, error) { return statedir.Peek(f.StateDir), nil }

// Drop implements change.Sink. It first cuts what a crash left uncommitted, which nothing could tell apart later.
func (f File) Drop(context.Context) error {
	if dir, _, last, err := statedir.OpenNoted(f.StateDir); err == nil {
		if err := cmp.Or(outputError(rollBack(last, f.logger())), dir.Close()); err != nil {
			return err
		}
	}
	if err := statedir.Remove(f.StateDir); err != nil {
		return err
	}
	disown(f.Path)
	return nil
}

// Open implements change.Sink.
func (f File) Open(context.Context) (change.Writer, change.State, error) {
	dir, state, last, err := statedir.OpenNoted(f.StateDir)
	if err != nil {
		return nil, nil, err
	}
	w := &fileWriter{dir: dir}
	if err := w.recover(f.Path, last, state[change.CheckpointKey], f.logger()); err != nil {
		return nil, nil, cmp.Or(err, w.release())
	}
	w.length, w.behind = w.note.Length, writeBehind{file: w.file, started: w.note.Length}
	w.queue = startQueue(life.New(), f.Layout, w.append)
	return w, state, nil
}

type fileWriter struct {
	*queue
	dir  *statedir.Dir
	file *os.File
	lock *flock.Flock

	// These belong to the queue's goroutine.
	length int64
	behind writeBehind

	// What was last saved. The checkpoint is nil until there is one, and after a save whose outcome is unknown.
	checkpoint []byte
	note       statedir.Note
	owned      sync.Once
}

// append looks at the file's size before, so as not to add to a file that was cut short, and after, so that no mark
// falls inside a line because another program wrote one.
func (w *fileWriter) append(lines []byte) (change.Mark, error) {
	if !w.endsWhereWritten() {
		return change.Mark{}, w.changedError()
	}
	n, err := w.file.Write(lines)
	if w.length += int64(n); err != nil {
		return change.Mark{}, outputError(err)
	}
	w.behind.advance(w.length)
	mark, err := markAt(w.file, w.length)
	if err != nil || !w.endsWhereWritten() {
		return mark, w.changedError()
	}
	return mark, nil
}

func (w *fileWriter) endsWhereWritten() bool {
	size, err := w.file.Seek(0, io.SeekEnd)
	return err == nil && size == w.length
}

func (w *fileWriter) Life() context.Context { return w.life }

func (w *fileWriter) Commit(_ context.Context, mark change.Mark, entries []change.Entry) error {
	return w.life.Unless(func() error { return w.commit(mark, entries) })
}

func (w *fileWriter) commit(mark change.Mark, entries []change.Entry) error {
	note := w.note
	if mark != (change.Mark{}) {
		note.Length, note.Tail = mark.Offset, mark.Checksum
	}
	if err := w.file.Sync(); err != nil {
		return outputError(err)
	}
	if !w.inPlace() || !matches(note, w.file) {
		return w.changedError()
	}
	return w.save(note, entries)
}

// inPlace reports whether the file still has its name. Lines written to a deleted file are not delivered.
func (w *fileWriter) inPlace() bool {
	open, _ := w.file.Stat()
	named, _ := os.Stat(w.file.Name())
	return os.SameFile(open, named)
}

func (w *fileWriter) changedError() error {
	return fmt.Errorf("%s was moved, deleted, cut short or written to by another program while the feed ran: put it back, "+
		"or give --to a new file name to go on there from the checkpoint", w.file.Name())
}

func (w *fileWriter) save(note statedir.Note, entries []change.Entry) error {
	entries, checkpoint := note.Attach(entries)
	w.checkpoint = nil
	if err := w.dir.Save(entries); err != nil {
		return err
	}
	w.checkpoint, w.note = checkpoint, note
	w.owned.Do(w.markOwner) // only now, since a crash before the first save would lose the id
	return nil
}

// Close removes what was written and not committed, so that a stopped feed's file holds whole, final lines only.
func (w *fileWriter) Close() error {
	w.life.End()
	<-w.stopped
	var err error
	if w.checkpoint != nil && matches(w.note, w.file) {
		if w.length > w.note.Length {
			err = outputError(cmp.Or(w.file.Truncate(w.note.Length), w.file.Sync()))
		}
		if err == nil {
			note := w.note
			note.Closed = true
			err = w.save(note, []change.Entry{{Key: change.CheckpointKey, Value: w.checkpoint}})
		}
	}
	return cmp.Or(err, w.release())
}

func (w *fileWriter) release() error {
	if w.file == nil {
		return w.dir.Close()
	}
	return cmp.Or(w.file.Close(), w.lock.Close(), w.dir.Close())
}
