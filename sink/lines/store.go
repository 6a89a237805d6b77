package lines

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// look finds no state for a feed that has no folder.
func look(stateDir string) (seen change.Look, last fileNote, err error) {
	if stateDir == "" {
		return seen, last, nil
	}
	if seen, err = statedir.Look(stateDir); err == nil {
		last, err = detachNote(stateDir, seen.State)
	}
	return seen, last, err
}

// Look implements change.Store.
func (f File) Look(context.Context) (change.Look, error) {
	seen, _, err := look(f.StateDir)
	return seen, err
}

// Post implements change.Store.
func (f File) Post(_ context.Context, request change.Entry) error {
	return statedir.Post(f.StateDir, request)
}

// Check implements change.Store.
func (f File) Check(context.Context) (found change.Problems) {
	var last fileNote
	err := statedir.CheckWritable(f.StateDir)
	if err == nil {
		_, last, err = look(f.StateDir)
	}
	found.Add(err, checkFile(f.Path, last, err == nil))
	return found
}

// checkFile is recover without the writing. The file is held to the note only if that could be read.
func checkFile(path string, last fileNote, noted bool) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	file, err := openFile(path, 0)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && last.Path == path && last.Length > 0:
		return last.lostError()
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
	case last.Path == path && !last.matches(file):
		return last.lostError()
	}
	return checkOwner(file, last.FeedID)
}

func (w *fileWriter) Requests() (change.State, error) { return w.dir.Requests() }

// Look implements change.Store.
func (s *Stream) Look(context.Context) (change.Look, error) {
	seen, _, err := look(s.StateDir)
	return seen, err
}

// Post implements change.Store.
func (s *Stream) Post(_ context.Context, request change.Entry) error {
	return statedir.Post(s.StateDir, request)
}

// Check implements change.Store.
func (s *Stream) Check(context.Context) (found change.Problems) {
	if s.StateDir == "" {
		return nil
	}
	if found.Add(statedir.CheckWritable(s.StateDir)); found == nil {
		_, last, err := look(s.StateDir)
		found.Add(err, s.checkNote(last))
	}
	return found
}

func (w *streamWriter) Requests() (change.State, error) {
	if w.dir == nil {
		return nil, nil
	}
	return w.dir.Requests()
}
