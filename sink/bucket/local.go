package bucket

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/folder"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// disk is a local folder that syncs each subfolder once for a commit, and not once for each file. The names of staged and
// published files become durable with settle, which must come before any manifest or marker that counts on them.
type disk struct {
	folder.Local
	mu       sync.Mutex
	unsynced map[string]bool
}

// withFewerSyncs leaves a bucket as it is.
func withFewerSyncs(f folder.Folder) folder.Folder {
	if local, is := f.(folder.Local); is {
		return &disk{Local: local, unsynced: map[string]bool{}}
	}
	return f
}

// Put writes an object in place, since nothing reads one before a manifest lists it.
func (d *disk) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	if path.Dir(name) != objectFolder {
		return d.Local.Put(ctx, name, content, size)
	}
	return d.enter(name, func() error {
		file, err := os.OpenFile(d.Path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640) //nolint:gosec // readers share the group
		if err != nil {
			return err
		}
		if _, err = io.Copy(file, content); err == nil {
			err = file.Sync()
		}
		return errors.Join(err, file.Close())
	})
}

func (d *disk) Move(_ context.Context, from, to string) error {
	return d.enter(to, func() error { return os.Rename(d.Path(from), d.Path(to)) })
}

// enter has add give a name to a file, and makes its folders if that needs them.
func (d *disk) enter(name string, add func() error) error {
	dir, err := path.Dir(name), add()
	changed := []string{dir}
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(d.Path(dir), 0o750); err == nil {
			err = add()
		}
		for dir != "." {
			dir = path.Dir(dir)
			changed = append(changed, dir)
		}
	}
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, dir := range changed {
		d.unsynced[dir] = true
	}
	return nil
}

// settle makes durable the names that a local folder has been given. A bucket's are already.
func (s store) settle(ctx context.Context) error {
	d, local := s.folder.(*disk)
	if !local {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	err := forEach(ctx, slices.Collect(maps.Keys(d.unsynced)), func(ctx context.Context, dir string) error {
		err := s.do(ctx, "sync", dir, 0, func(context.Context) error { return statedir.SyncFolder(d.Path(dir)) })
		if isMissing(err) { // a reader has taken it
			return nil
		}
		return err
	})
	if err == nil {
		clear(d.unsynced)
	}
	return err
}
