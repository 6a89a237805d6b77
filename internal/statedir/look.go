package statedir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/tailrace-cdc/tailrace/change"
)

// Look implements change.Store's, for a folder that need not exist.
func Look(path string) (look change.Look, err error) {
	// The feed removes a request, or a part of the dictionary, only after it has saved the checkpoint that does without it.
	var checkpoint change.State
	if look.Requests, err = readAll(path, change.RequestPrefix); err == nil {
		checkpoint, err = readAll(path, change.CheckpointKey)
	}
	if err == nil {
		look.State, err = readAll(path, change.DictionaryPrefix)
	}
	if err != nil {
		return look, unreadableError(err)
	}
	maps.DeleteFunc(checkpoint, func(name string, _ []byte) bool { return name != change.CheckpointKey })
	maps.Copy(look.State, checkpoint)
	if info, err := os.Stat(filepath.Join(path, change.CheckpointKey)); err == nil {
		look.Saved = info.ModTime()
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	if free, err := lock.TryRLock(); err == nil {
		look.Running = new(!free)
	}
	return look, lock.Close()
}

// readAll reads the files that have a prefix, while a feed may be removing them.
func readAll(path, prefix string) (change.State, error) {
	files, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	state := change.State{}
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), prefix) {
			continue
		}
		if data, err := os.ReadFile(filepath.Join(path, file.Name())); err == nil {
			state[file.Name()] = data
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return state, nil
}

// Requests implements change.Inbox.
func (d *Dir) Requests() (change.State, error) {
	requests, err := readAll(d.path, change.RequestPrefix)
	if err != nil {
		return nil, unreadableError(err)
	}
	return requests, nil
}

// Post adds a request to a folder, locked or not. The folder keeps others out: the file must be readable by the
// feed's user when root has written it.
func Post(path string, request change.Entry) error {
	err := renameio.WriteFile(filepath.Join(path, request.Key), request.Value, 0o644, renameio.WithTempDir(path), renameio.WithStaticPermissions(0o644))
	if err = cmp.Or(err, SyncFolder(path)); err != nil {
		return fmt.Errorf("store the request: %w: run as the user who runs the feed, with room on that disk", err)
	}
	return nil
}

// CheckWritable reports why Open could not make the folder, or Save write to it.
func CheckWritable(path string) error {
	for {
		err := CanWriteIn(path)
		if err == nil {
			return nil
		}
		if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
			return unwritableError(err)
		}
		path = filepath.Dir(path)
	}
}

// CanWriteIn reports why no file could be made in a folder.
func CanWriteIn(folder string) error {
	if err := unix.Access(folder+"/.", unix.W_OK|unix.X_OK); err != nil {
		return &fs.PathError{Op: "write in", Path: folder, Err: err}
	}
	return nil
}
