package lines

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// recover opens the file, and brings it back to the last commit.
func (w *fileWriter) recover(path string, last statedir.Note, checkpoint []byte, logger *slog.Logger) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); os.IsNotExist(err) && last.Path == path && last.Length > 0 {
		return lostError(last)
	}
	if w.file, w.lock, err = openLocked(path, os.O_CREATE); err != nil {
		return err
	}
	if err := checkOwner(w.file, last.FeedID); err != nil {
		return err
	}
	if last.Path != "" && last.Path != path {
		logger.Warn("the feed goes on in another file", "was", last.Path, "is", path)
	}
	same := matches(last, w.file) && (last.Path == path || last.Length > 0)
	switch {
	case !same && last.Path == path:
		return lostError(last)
	case last.Closed:
	case same:
		err = w.file.Truncate(last.Length)
	default:
		err = rollBack(last, logger)
	}
	if err != nil {
		return outputError(err)
	}
	mark, err := w.endOnNewLine()
	if err != nil {
		return outputError(err)
	}
	w.note = statedir.Note{FeedID: cmp.Or(last.FeedID, rand.Text()), Path: path, Length: mark.Offset, Tail: mark.Checksum}
	if checkpoint != nil {
		return w.commit(mark, []change.Entry{{Key: change.CheckpointKey, Value: checkpoint}})
	}
	return nil
}

func lostError(n statedir.Note) error {
	return fmt.Errorf("%s no longer holds the %d bytes that this feed wrote to it: put the file back, "+
		"or give --to a new file name to go on there from the checkpoint", n.Path, n.Length)
}

func openFile(path string, flag int) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, change.Configf("%s is not a regular file: name one, or use --to - and redirect standard output", path)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|flag, 0o666)
	if err != nil {
		return nil, unwritableError(err)
	}
	return file, nil
}

func unwritableError(cause error) error {
	return change.Configf("%w: give --to a file in a folder that exists and is writable", cause)
}

func openLocked(path string, flag int) (*os.File, *flock.Flock, error) {
	file, err := openFile(path, flag)
	if err != nil {
		return nil, nil, err
	}
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another process is writing to %s: stop it, or give --to another file", path)
	}
	if err != nil {
		return nil, nil, cmp.Or(err, file.Close())
	}
	return file, lock, nil
}

// rollBack cuts the uncommitted lines from the file that the feed wrote to before, if that is still there.
func rollBack(last statedir.Note, logger *slog.Logger) error {
	if last.Closed || last.Path == "" {
		return nil
	}
	if file, lock, err := openLocked(last.Path, 0); err == nil {
		defer lock.Close()
		defer file.Close()
		if matches(last, file) {
			return cmp.Or(file.Truncate(last.Length), file.Sync())
		}
	}
	logger.Warn("the feed did not stop cleanly and its last file is gone, changed or in use: what that holds past this length was never committed",
		"file", last.Path, "length", last.Length)
	return nil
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
	return mark, cmp.Or(err, markErr, statedir.SyncFolder(filepath.Dir(w.file.Name())))
}
