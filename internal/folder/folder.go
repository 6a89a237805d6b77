// Package folder reaches the files of a local folder or of a bucket.
package folder

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"
)

// Folder holds files. Its errors match fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, errors.ErrUnsupported and
// change.ErrConfig where those apply. A name may have slashes.
type Folder interface {
	// List leaves out subfolders.
	List(ctx context.Context) ([]Entry, error)
	// Open reads a file from an offset, which is 0 or inside it.
	Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
	// Put durably replaces a file, so that a reader finds the old one or the new.
	Put(ctx context.Context, name string, content io.Reader, size int64) error
	Remove(ctx context.Context, name string) error
	// Names returns, sorted, those of the files in a subfolder, which need not exist. A short list is of one moment.
	Names(ctx context.Context, subfolder string) ([]string, error)
	// Create is Put for a file that must not exist. A store may ignore that condition, so probe it first.
	// If a reply was lost, the file that exists may be this very one.
	Create(ctx context.Context, name string, content []byte) error
	// Move makes a file appear whole under another name, and only then removes the old one.
	Move(ctx context.Context, from, to string) error
}

// TransferTime is how long so many bytes may take on a slow link.
func TransferTime(size int64) time.Duration { return time.Duration(size/(128<<10)) * time.Second }

// ReadFile returns a whole file.
func ReadFile(ctx context.Context, f Folder, name string) ([]byte, error) {
	file, err := f.Open(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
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
