// Package statedir keeps a feed's state in a local folder, a file to a key, for sinks that cannot hold it.
package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/tailrace-cdc/tailrace/change"
)

// Dir is a locked state folder.
type Dir struct {
	path string
	lock *flock.Flock
}

// Open locks the folder, making it if need be, and reads the state.
func Open(path string) (*Dir, change.State, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, nil, change.Configf("make the state folder: %w: give a writable one with --state", err)
	}
	// The folder itself is locked, so there is no lock file that could be deleted from under a running feed.
	d := &Dir{path, flock.New(path, flock.SetFlag(os.O_RDONLY))}
	switch locked, err := d.lock.TryLock(); {
	case err != nil:
		return nil, nil, change.Configf("lock the state folder: %w: give another with --state", err)
	case !locked:
		return nil, nil, fmt.Errorf("this feed is already running: another process has locked %s: stop that one, or use another --name", path)
	}
	state, err := d.read()
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("read the feed's state: %w", err), d.Close())
	}
	return d, state, nil
}

func (d *Dir) read() (change.State, error) {
	files, err := os.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	state := change.State{}
	for _, file := range files {
		path := filepath.Join(d.path, file.Name())
		switch {
		case !owned(file.Name()):
		case strings.HasPrefix(file.Name(), "."):
			err = os.Remove(path) // a write that a crash cut short
		default:
			state[file.Name()], err = os.ReadFile(path)
		}
		if err != nil {
			return nil, err
		}
	}
	return state, nil
}

// owned tells the state's own files from others that a user keeps in the same folder.
func owned(name string) bool {
	return name == change.CheckpointKey || strings.HasPrefix(name, "."+change.CheckpointKey) ||
		strings.HasPrefix(strings.TrimPrefix(name, "."), change.DictionaryPrefix)
}

// Save makes each entry durable before it starts on the next.
func (d *Dir) Save(entries []change.Entry) error {
	for _, entry := range entries {
		path := filepath.Join(d.path, entry.Key)
		var err error
		if entry.Value == nil {
			err = os.Remove(path)
		} else if err = renameio.WriteFile(path, entry.Value, 0o600, renameio.WithTempDir(d.path)); err == nil {
			err = SyncFolder(d.path)
		}
		if err != nil {
			return fmt.Errorf("save the checkpoint: %w: make room on that disk or repair it, and run again; nothing is lost", err)
		}
	}
	return nil
}

// Close unlocks the folder.
func (d *Dir) Close() error { return d.lock.Unlock() }

// Remove deletes the state, unless a feed is using it.
func Remove(path string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	d, state, err := Open(path)
	if err != nil {
		return err
	}
	defer d.Close()
	for key := range state {
		if err := os.Remove(filepath.Join(path, key)); err != nil {
			return err
		}
	}
	_ = os.Remove(path) // it stays if it holds files that are not ours
	return nil
}

// SyncFolder makes the names in a folder durable.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
