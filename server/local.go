package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

const (
	storeVersion = 1
	entrySuffix  = ".feed.json"
)

// Local is the Store of a server that runs alone: a file for each feed, which only its user can read.
type Local struct {
	dir  string
	lock *flock.Flock

	// writing is held from an edit until the node has heard of it.
	writing sync.Mutex
	mu      sync.Mutex
	entries map[string]Entry
	node    Node
}

// OpenLocal locks a folder, making it if need be, and reads the entries. One that is damaged is reported and left as it is.
func OpenLocal(dir string, logger *slog.Logger) (*Local, error) {
	l := &Local{dir: dir, lock: flock.New(dir, flock.SetFlag(os.O_RDONLY)), entries: map[string]Entry{}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, change.Configf("make the state folder: %w: give a writable one with --state", err)
	}
	if locked, err := l.lock.TryLock(); err != nil {
		return nil, change.Configf("lock the state folder: %w: give another with --state", err)
	} else if !locked {
		return nil, fmt.Errorf("another server has locked %s: stop that one, or give another --state", dir)
	}
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), entrySuffix) {
			continue
		}
		var e Entry
		if err := readVersioned(filepath.Join(dir, file.Name()), &e); err != nil {
			logger.Error("a feed's definition cannot be read, so the feed does not run: restore the file, or create the feed again", "cause", err)
		} else {
			l.entries[e.Name] = e
		}
	}
	return l, err
}

// Run implements Store.
func (l *Local) Run(ctx context.Context, node Node) error {
	l.writing.Lock()
	l.mu.Lock()
	l.node = node
	l.mu.Unlock()
	node.Assign(l.Entries())
	l.writing.Unlock()

	<-ctx.Done()
	l.writing.Lock()
	defer l.writing.Unlock()
	node.Assign(nil)()
	return l.lock.Unlock()
}

// Entries implements Store.
func (l *Local) Entries() []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.entries), func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
}

// Entry implements Store.
func (l *Local) Entry(name string) (Entry, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, found := l.entries[name]
	return e, found
}

// Update implements Store. A feed that it removes has stopped when it returns.
func (l *Local) Update(_ context.Context, name string, edit func(*Entry) (*Entry, error)) error {
	wait, err := l.update(name, edit)
	if err == nil {
		wait()
	}
	return err
}

func (l *Local) update(name string, edit func(*Entry) (*Entry, error)) (wait func(), err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if !l.lock.Locked() {
		return nil, errShuttingDown
	}
	var e *Entry
	if old, found := l.Entry(name); found {
		e = &old
	}
	if e, err = edit(e); err != nil {
		return nil, err
	}
	if path := filepath.Join(l.dir, fileName(name)+entrySuffix); e == nil {
		err = os.RemoveAll(path)
	} else {
		err = writeVersioned(path, e)
	}
	if err = cmp.Or(err, statedir.SyncFolder(l.dir)); err != nil {
		return nil, fmt.Errorf("store the feed's definition: %w: make room on that disk or repair it", err)
	}
	l.mu.Lock()
	if delete(l.entries, name); e != nil {
		l.entries[name] = *e
	}
	l.mu.Unlock()
	return l.node.Assign(l.Entries()), nil
}

// Status implements Store.
func (l *Local) Status(name string) (Status, bool) {
	l.mu.Lock()
	node := l.node
	l.mu.Unlock()
	return node.Status(name)
}

// Elsewhere implements Store.
func (*Local) Elsewhere(string) http.Handler { return nil }

// fileName stands for a feed's name, which may be any text.
func fileName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x", sum[:12])
}

type versioned struct {
	Version int             `json:"version"`
	Content json.RawMessage `json:"content"`
}

func writeVersioned(path string, content any) error {
	encoded, _ := json.Marshal(content) // strings and numbers cannot fail
	encoded, _ = json.Marshal(versioned{storeVersion, encoded})
	return renameio.WriteFile(path, encoded, 0o600, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
}

func readVersioned(path string, content any) error {
	var v versioned
	switch data, err := os.ReadFile(path); {
	case err != nil:
		return err
	case json.Unmarshal(data, &v) == nil && v.Version > storeVersion:
		return change.TooNew(path, v.Version, storeVersion)
	case v.Version < 1 || json.Unmarshal(v.Content, content) != nil:
		return fmt.Errorf("%s is damaged", path)
	}
	return nil
}
