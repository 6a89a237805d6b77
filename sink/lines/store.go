package lines

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// Look implements change.Store.
func (f File) Look(ctx context.Context) (change.Look, error) {
	return statedir.Store(f.StateDir).Look(ctx)
}

// Post implements change.Store.
func (f File) Post(_ context.Context, request change.Entry) error {
	return statedir.Post(f.StateDir, request)
}

// Check implements change.Store.
func (f File) Check(context.Context) (found change.Problems) {
	var last statedir.Note
	err := statedir.CheckWritable(f.StateDir)
	if err == nil {
		_, last, err = statedir.LookNoted(f.StateDir)
	}
	found.Add(err, checkFile(f.Path, last, err == nil))
	return found
}

// checkFile is recover without the writing. The file is held to the note only if that could be read.
func checkFile(path string, last statedir.Note, noted bool) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	file, err := openFile(path, 0)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && last.Path == path && last.Length > 0:
		return lostError(last)
	case missing:
		if err := statedir.CanWriteIn(filepath.Dir(path)); err != nil {
			return unwritableError(err)
		}
		return nil
	case err != nil:
		return err
	}
	defer file.Close()
	switch {
	case !noted:
		return nil
	case last.Path == path && !matches(last, file):
		return lostError(last)
	}
	return checkOwner(file, last.FeedID)
}

func (w *fileWriter) Requests() (change.State, error) { return w.dir.Requests() }
