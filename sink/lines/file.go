package lines

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// File is a sink that appends to a file, exactly once: each checkpoint holds the file's length, and recovery cuts
// the file back to it under a lock.
type File struct {
	Path   string
	Layout Layout
	// StateDir is the feed's own state folder.
	StateDir string
}

// Traits implements change.Sink.
func (f File) Traits() change.Traits { return f.Layout.traits() }

// Drop implements change.Sink.
func (f File) Drop(context.Context) error { return statedir.Remove(f.StateDir) }

// Open implements change.Sink.
func (f File) Open(context.Context) (change.Writer, change.State, error) {
	dir, state, err := statedir.Open(f.StateDir)
	if err != nil {
		return nil, nil, err
	}
	w := &fileWriter{dir: dir}
	if err := w.recover(f, state); err != nil {
		return nil, nil, errors.Join(err, w.release())
	}
	length := w.note.Length
	behind := writeBehind{file: w.file, started: length}
	w.queue = startQueue(f.Layout, func(lines []byte) (change.Mark, error) {
		if _, err := w.file.Write(lines); err != nil {
			return change.Mark{}, outputError(err)
		}
		length += int64(len(lines))
		behind.advance(length)
		mark, err := markAt(w.file, length)
		if err != nil {
			return mark, w.changedError()
		}
		return mark, nil
	})
	return w, state, nil
}

type fileWriter struct {
	*queue
	dir  *statedir.Dir
	file *os.File
	lock *flock.Flock

	// What was last saved. The checkpoint is nil until there is one, and after a save whose outcome is unknown.
	checkpoint []byte
	note       fileNote
}

func (w *fileWriter) recover(f File, state change.State) error {
	last, err := takeFileNote(state)
	if err != nil {
		return fmt.Errorf("the feed's state in %s is damaged: %w: restore the state from a backup, or run `tailrace drop` and start again, "+
			"which skips the changes not yet delivered", f.StateDir, err)
	}
	path, err := filepath.Abs(f.Path)
	if err != nil {
		return err
	}
	if w.file, w.lock, err = openLocked(path, os.O_CREATE); err != nil {
		return err
	}
	same := last.matches(w.file) && (last.Path == path || last.Length > 0)
	switch {
	case !same && last.Path == path:
		return fmt.Errorf("%s no longer holds the %d bytes that this feed wrote to it: put the file back, "+
			"or give --to a new file name to go on there from the checkpoint", path, last.Length)
	case last.Closed:
	case same:
		err = w.file.Truncate(last.Length)
	default:
		err = rollBack(last)
	}
	if err != nil {
		return outputError(err)
	}
	mark, err := w.endOnNewLine()
	if err != nil {
		return outputError(err)
	}
	w.note = fileNote{Path: path, Length: mark.Offset, Tail: mark.Checksum}
	if checkpoint := state[change.CheckpointKey]; checkpoint != nil {
		return w.Commit(context.Background(), mark, []change.Entry{{Key: change.CheckpointKey, Value: checkpoint}})
	}
	return nil
}

func openLocked(path string, flag int) (*os.File, *flock.Flock, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil, change.Configf("%s is not a regular file: name one, or use --to - and redirect standard output", path)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|flag, 0o666)
	if err != nil {
		return nil, nil, change.Configf("%w: give --to a file in a folder that exists and is writable", err)
	}
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another process is writing to %s: stop it, or give --to another file", path)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, lock, nil
}

// rollBack cuts the uncommitted lines from the file that the feed wrote to before, if that is still there.
func rollBack(last fileNote) error {
	file, lock, err := openLocked(last.Path, 0)
	if err != nil {
		return nil //nolint:nilerr // it is gone, or in another feed's hands
	}
	defer lock.Close()
	defer file.Close()
	if !last.matches(file) {
		return nil
	}
	return errors.Join(file.Truncate(last.Length), file.Sync())
}

// endOnNewLine keeps the first event off the last line of what the file already holds.
func (w *fileWriter) endOnNewLine() (change.Mark, error) {
	info, err := w.file.Stat()
	if err != nil {
		return change.Mark{}, err
	}
	length, last := info.Size(), []byte("\n")
	if length > 0 {
		_, err = w.file.ReadAt(last, length-1)
	}
	if err == nil && last[0] != '\n' {
		_, err = w.file.WriteString("\n")
		length++
	}
	mark, markErr := markAt(w.file, length)
	return mark, errors.Join(err, markErr, statedir.SyncFolder(filepath.Dir(w.file.Name())))
}

func (w *fileWriter) Commit(_ context.Context, mark change.Mark, entries []change.Entry) error {
	note := w.note
	if mark != (change.Mark{}) {
		note.Length, note.Tail = mark.Offset, mark.Checksum
	}
	if err := w.file.Sync(); err != nil {
		return outputError(err)
	}
	if !w.inPlace() {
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
	return fmt.Errorf("%s was moved, deleted or cut short while the feed ran: put it back, "+
		"or give --to a new file name to go on there from the checkpoint", w.file.Name())
}

func (w *fileWriter) save(note fileNote, entries []change.Entry) error {
	entries = slices.Clone(entries)
	entry := &entries[slices.IndexFunc(entries, func(e change.Entry) bool { return e.Key == change.CheckpointKey })]
	checkpoint := entry.Value
	entry.Value = slices.Concat(checkpoint, []byte("\n"), note.encode())
	w.checkpoint = nil
	if err := w.dir.Save(entries); err != nil {
		return err
	}
	w.checkpoint, w.note = checkpoint, note
	return nil
}

// Close removes what was written and not committed, so that a stopped feed's file holds whole, final lines only.
func (w *fileWriter) Close() error {
	w.die(errClosed)
	<-w.stopped
	var err error
	if w.checkpoint != nil && w.note.matches(w.file) {
		if err = errors.Join(w.file.Truncate(w.note.Length), w.file.Sync()); err == nil {
			note := w.note
			note.Closed = true
			err = w.save(note, []change.Entry{{Key: change.CheckpointKey, Value: w.checkpoint}})
		}
	}
	return errors.Join(err, w.release())
}

func (w *fileWriter) release() error {
	if w.file == nil {
		return w.dir.Close()
	}
	return errors.Join(w.file.Close(), w.lock.Close(), w.dir.Close())
}
