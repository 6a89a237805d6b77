package folder

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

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
	return l.write(name, content, (*renameio.PendingFile).CloseAtomicallyReplace)
}

// Create makes a hard link, which unlike a rename replaces nothing.
func (l Local) Create(_ context.Context, name string, content []byte) error {
	return l.write(name, bytes.NewReader(content), func(file *renameio.PendingFile) error {
		if err := file.Sync(); err != nil {
			return err
		}
		return os.Link(file.Name(), l.Path(name))
	})
}

// write fills a temporary file, whose name is a dot, the final name and some digits, and has place give it that name.
func (l Local) write(name string, content io.Reader, place func(*renameio.PendingFile) error) error {
	dir := filepath.Dir(l.Path(name))
	if err := makeFolder(dir); err != nil {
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
	if err := place(file); err != nil {
		return err
	}
	return statedir.SyncFolder(dir)
}

// makeFolder is os.MkdirAll, made durable.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	_ = statedir.SyncFolder(filepath.Dir(path)) // which need not be readable
	return nil
}

// Move implements Folder.
func (l Local) Move(_ context.Context, from, to string) error {
	dir := filepath.Dir(l.Path(to))
	if err := makeFolder(dir); err != nil {
		return err
	}
	if err := os.Rename(l.Path(from), l.Path(to)); err != nil {
		return err
	}
	return statedir.SyncFolder(dir)
}

// Remove implements Folder.
func (l Local) Remove(_ context.Context, name string) error { return os.Remove(l.Path(name)) }

// Names implements Folder.
func (l Local) Names(_ context.Context, subfolder string) (names []string, _ error) {
	entries, err := os.ReadDir(l.Path(subfolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
