// Package folder reaches the files of a local folder or of a bucket.
package folder

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// Folder holds files. Its errors match fs.ErrNotExist and fs.ErrPermission where those apply.
type Folder interface {
	// List leaves out subfolders.
	List(ctx context.Context) ([]Entry, error)
	// Open reads a file from an offset, which is 0 or inside it.
	Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
	// Put durably replaces a file, so that a reader finds the old one or the new.
	Put(ctx context.Context, name string, content io.Reader, size int64) error
	Remove(ctx context.Context, name string) error
}

// Entry is a file.
type Entry struct {
	Name string
	Size int64
}

// At takes a path, perhaps after file:, or a bucket's URL with a prefix as its path. It does not look at either.
func At(location string) (Folder, error) {
	path, isFile := strings.CutPrefix(location, "file:")
	switch {
	case isFile:
		path = strings.TrimPrefix(path, "//")
	case strings.Contains(location, "://"):
		return newBucket(location)
	}
	if path == "" {
		return nil, errors.New("it names no folder")
	}
	return Local(path), nil
}

// Local is a folder's path.
type Local string

// Path returns that of a file.
func (l Local) Path(name string) string { return filepath.Join(string(l), name) }

// List follows links.
func (l Local) List(context.Context) (files []Entry, _ error) {
	entries, err := os.ReadDir(string(l))
	for _, entry := range entries {
		if info, err := os.Stat(l.Path(entry.Name())); err == nil && !info.IsDir() {
			files = append(files, Entry{entry.Name(), info.Size()})
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, err
}

// Open implements Folder.
func (l Local) Open(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
	file, err := os.Open(l.Path(name))
	if err == nil {
		_, err = file.Seek(offset, io.SeekStart)
	}
	return file, err
}

// Put implements Folder.
func (l Local) Put(_ context.Context, name string, content io.Reader, _ int64) error {
	dir := filepath.Dir(l.Path(name))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(l.Path(name), renameio.WithTempDir(dir), renameio.WithPermissions(0o640))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return statedir.SyncFolder(dir)
}

// Remove implements Folder.
func (l Local) Remove(_ context.Context, name string) error { return os.Remove(l.Path(name)) }
