// Package statedir keeps a feed's state in a local folder, a file to a key, for sinks that cannot hold it.
package statedir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/tailrace-cdc/tailrace/change"
)

// lockPatience outlasts the moment for which Look holds the lock.
const lockPatience = 500 * time.Millisecond

// Dir is a locked state folder.
type Dir struct {
	path string
	lock *flock.Flock
}

// Open locks the folder, making it if need be, and reads the state.
func Open(path string) (*Dir, change.State, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, nil, unwritableError(err)
	}
	// The folder itself is locked, so there is no lock file that could be deleted from under a running feed.
	d := &Dir{path, flock.New(path, flock.SetFlag(os.O_RDONLY))}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	switch locked, err := d.lock.TryLockContext(ctx, 5*time.Millisecond); {
	case err != nil && !errors.Is(err, context.DeadlineExceeded):
		return nil, nil, change.Configf("lock the state folder: %w: give another with --state", err)
	case !locked:
		return nil, nil, fmt.Errorf("this feed is already running: another process has locked %s: stop that one, or use another --name", path)
	}
	state, err := d.read()
	if err != nil {
		_ = d.Close()
		return nil, nil, unreadableError(err)
	}
	if len(state) == 0 {
		// A power cut must not take the new folder with it. Its parent need not be readable.
		_ = SyncFolder(filepath.Dir(path))
	}
	return d, state, nil
}

func unwritableError(cause error) error {
	return change.Configf("make the state folder: %w: give a writable one with --state", cause)
}

func unreadableError(cause error) error {
	return fmt.Errorf("read the feed's state: %w: run as the user who owns it, or restore it from a backup", cause)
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
	// A folder made anew under the same name is another process's.
	locked, _ := d.lock.Stat()
	if named, _ := os.Stat(d.path); !os.SameFile(locked, named) {
		return fmt.Errorf("the state folder %s was moved or deleted while the feed ran: put it back, or run `tailrace drop` and start again", d.path)
	}
	for _, entry := range entries {
		switch err := d.save(entry); {
		case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
			return change.Configf("save the checkpoint: %w: make the state folder writable, or give another with --state", err)
		case err != nil:
			return fmt.Errorf("save the checkpoint: %w: make room on that disk or repair it, and run again; nothing is lost", err)
		}
	}
	return nil
}

func (d *Dir) save(entry change.Entry) error {
	path := filepath.Join(d.path, entry.Key)
	if entry.Value == nil {
		// Unlike Remove, it passes over what is not there. A request that came back after a power cut would be done twice.
		if err := os.RemoveAll(path); err != nil || !strings.HasPrefix(entry.Key, change.RequestPrefix) {
			return err
		}
		return SyncFolder(d.path)
	}
	if err := renameio.WriteFile(path, entry.Value, 0o600, renameio.WithTempDir(d.path)); err != nil {
		return err
	}
	return SyncFolder(d.path)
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
	requests, err := d.Requests()
	if err != nil {
		return err
	}
	// Requests go first: one that a crash left would be taken by the next feed of this name.
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(requests)), maps.Keys(state)) {
		if err := os.Remove(filepath.Join(path, key)); err != nil {
			return fmt.Errorf("delete the feed's state: %w: run as the user who owns it", err)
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
	return cmp.Or(folder.Sync(), folder.Close())
}
