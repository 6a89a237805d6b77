package bucket

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/internal/panics"
)

type writer struct {
	*Sink
	life     *life.Life
	watching sync.WaitGroup

	// busy is held during a write or a commit.
	busy   sync.Mutex
	files  files
	stager *stager
	rows   rowWriter
	// clock is that of the latest row.
	clock int64
	// resolved is the format's latest resolved message, until a commit takes it.
	resolved []byte

	// stateMu keeps a listing from seeing half a commit.
	stateMu  sync.Mutex
	last     manifest
	requests atomic.Pointer[change.State]
}

func (s *Sink) startWriter(ctx context.Context, claim manifest) (change.Writer, error) {
	w := &writer{Sink: s, life: life.New(), last: claim}
	w.stager = newStager(w.life, s.store, claim.Sequence, s.config.FileSize)
	w.files = newFiles(&s.config, claim, w.stager)
	if err := w.poll(ctx); err != nil {
		w.life.Die(err)
		return nil, err
	}
	w.watching.Go(func() { panics.Report(w.life.Die, w.watch) })
	return w, nil
}

func (w *writer) Life() context.Context { return w.life }

func (w *writer) Close() error {
	w.life.End()
	w.busy.Lock()
	defer w.busy.Unlock()
	w.stager.wait()
	w.watching.Wait()
	return nil
}

// unlessDead does work whose failure, or the end of whose context, is the writer's end.
func (w *writer) unlessDead(ctx context.Context, work func() error) error {
	w.busy.Lock()
	defer w.busy.Unlock()
	defer context.AfterFunc(ctx, func() { w.life.Die(context.Cause(ctx)) })()
	if w.life.Unless(work) != nil {
		return context.Cause(w.life) // an upload may have failed first
	}
	return nil
}

// Write copies the delivery into the open files, so it is acknowledged at once.
func (w *writer) Write(ctx context.Context, d change.Delivery) error {
	return w.unlessDead(ctx, func() error {
		if w.config.FileFormat == JSONLines {
			w.writeLines(d.Batch, d.Messages)
		} else if err := w.writeRows(d); err != nil {
			return err
		}
		if w.files.keepToBudget(); w.life.Err() == nil {
			d.Ack(change.Mark{})
		}
		return w.life.Err()
	})
}

func (w *writer) Commit(ctx context.Context, _ change.Mark, entries []change.Entry) error {
	return w.unlessDead(ctx, func() error {
		next := w.last
		next.Saved, next.Files = time.Now().UTC(), w.files.closeAll()
		next.Marker = w.stageMarker(next.Files)
		next.Stamp, next.Resolved = w.files.stamp, w.files.resolved
		unused, taken := w.stageState(&next, entries)
		if w.stager.wait(); w.life.Err() != nil {
			return w.life.Err()
		}
		if err := w.advance(next, taken); err != nil {
			return err
		}
		if len(next.Files) > 0 || next.Marker != nil {
			if err := w.publish(w.life, next, false); err != nil {
				return err
			}
			// From here on a reader may take the files away, and recovery will not miss them.
			next.Files, next.Marker = nil, nil
			if err := w.advance(next, nil); err != nil {
				return err
			}
		}
		return w.store.removeAll(w.life, objectFolder, unused)
	})
}

// stageMarker returns nil if the commit needs none.
func (w *writer) stageMarker(files []staged) *staged {
	content := w.resolved
	if w.resolved = nil; !w.config.Changefeed && len(files) > 0 {
		names := make([]string, len(files))
		for i, file := range files {
			names[i] = file.Name
		}
		w.files.resolved = w.files.stamp
		content, _ = json.Marshal(struct { // strings cannot fail
			Version int      `json:"version"`
			Files   []string `json:"files"`
		}{formatVersion, names})
	}
	if content == nil {
		return nil
	}
	return &staged{w.stager.stageBytes(content), w.files.namer.marker(w.files.resolved), int64(len(content))}
}

// stageState puts the entries in a manifest. It returns the objects that this replaces, and the requests to remove.
func (w *writer) stageState(m *manifest, entries []change.Entry) (unused, taken []string) {
	m.State = map[string]string{}
	maps.Copy(m.State, w.last.State)
	for _, entry := range entries {
		if object, found := m.State[entry.Key]; found {
			unused = append(unused, object)
			delete(m.State, entry.Key)
		}
		switch {
		case entry.Key == change.CheckpointKey:
			m.Checkpoint = string(entry.Value)
		case entry.Value != nil:
			m.State[entry.Key] = w.stager.stageBytes(entry.Value)
		case strings.HasPrefix(entry.Key, change.RequestPrefix):
			taken = append(taken, entry.Key)
		}
	}
	return unused, taken
}

// advance commits a manifest as the next, and then removes the requests that it has taken.
func (w *writer) advance(next manifest, taken []string) (err error) {
	w.stateMu.Lock()
	defer w.stateMu.Unlock()
	next.Sequence = w.last.Sequence + 1
	if err = w.store.settle(w.life); err == nil {
		err = w.store.add(w.life, next)
	}
	if errors.Is(err, errOvertaken) {
		err = w.fencedError()
	}
	if err != nil {
		w.life.Die(err) // before a listing can take this manifest for a successor's
		return err
	}
	w.last = next
	if err := w.store.removeAll(w.life, stateFolder, taken); err != nil {
		return err
	}
	requests := maps.Clone(*w.requests.Load())
	for _, key := range taken {
		delete(requests, key)
	}
	w.requests.Store(&requests)
	return nil
}
