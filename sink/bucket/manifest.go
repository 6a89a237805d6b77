package bucket

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	formatVersion  = 1
	manifestPrefix = "commit-"
	// numberWidth is that of a sequence number in a name, in hexadecimal.
	numberWidth = 16
)

// manifest is one commit. Only the one with the highest Sequence counts, and it is removed only once there is a higher.
type manifest struct {
	Version  int       `json:"version"`
	Sequence uint64    `json:"sequence"`
	Feed     string    `json:"feed,omitempty"`
	Owner    string    `json:"owner"`
	Saved    time.Time `json:"saved,omitzero"`

	Checkpoint string `json:"checkpoint,omitempty"`
	// State names the object that holds each other entry.
	State map[string]string `json:"state,omitempty"`

	// Stamp is the latest time in a file's name, and Resolved that in a marker's, in microseconds since 1970.
	Stamp    int64 `json:"stamp,omitempty"`
	Resolved int64 `json:"resolved,omitempty"`
	// Files may have yet to be published, and after them Marker.
	Files  []staged `json:"files,omitempty"`
	Marker *staged  `json:"marker,omitempty"`
}

// staged is an object that is to become a file.
type staged struct {
	Object string `json:"object"`
	Name   string `json:"name"`
	Size   int64  `json:"size"`
}

func (m manifest) encode() []byte {
	m.Version = formatVersion
	content, _ := json.Marshal(m) // strings and numbers cannot fail
	return content
}

func manifestName(sequence uint64) string {
	return fmt.Sprintf("%s/%s%0*x", stateFolder, manifestPrefix, numberWidth, sequence)
}

// objectName begins with the number of the manifest by which its writer took over, so no two writers share a name.
func objectName(epoch uint64, serial uint32) string {
	return fmt.Sprintf("%0*x-%08x", numberWidth, epoch, serial)
}

// numberIn reads the number after a name's prefix, also in the name of a temporary file that a crash has left.
func numberIn(name, prefix string) (uint64, bool) {
	digits, found := strings.CutPrefix(strings.TrimPrefix(name, "."), prefix)
	if !found || len(digits) < numberWidth {
		return 0, false
	}
	n, err := strconv.ParseUint(digits[:numberWidth], 16, 64)
	return n, err == nil
}

// listing is what the state folder holds.
type listing struct {
	// newest is the highest manifest's number, or 0.
	newest          uint64
	older, requests []string
}

func (s store) listState(ctx context.Context) (found listing, _ error) {
	names, err := s.names(ctx, stateFolder)
	for _, name := range names {
		if n, is := numberIn(name, manifestPrefix); is && manifestName(n) == stateFolder+"/"+name {
			found.newest = max(found.newest, n)
		} else if strings.HasPrefix(name, change.RequestPrefix) {
			found.requests = append(found.requests, name)
		}
	}
	found.older = slices.DeleteFunc(names, func(name string) bool {
		n, is := numberIn(name, manifestPrefix)
		return !is || n >= found.newest
	})
	return found, err
}

// latest returns the zero manifest if there is none.
func (s store) latest(ctx context.Context) (m manifest, _ error) {
	for tried := uint64(0); ; {
		found, err := s.listState(ctx)
		if err != nil || found.newest == 0 {
			return m, err
		}
		name := manifestName(found.newest)
		content, err := s.read(ctx, name)
		switch {
		case isMissing(err) && found.newest != tried: // a running feed has replaced it
			tried = found.newest
			continue
		case err != nil:
			return m, err
		}
		if err = json.Unmarshal(content, &m); m.Version > formatVersion {
			return m, change.TooNew(name+" in "+s.location, m.Version, formatVersion)
		} else if err != nil || m.Version < 1 || m.Sequence != found.newest {
			return m, fmt.Errorf("the feed's state is damaged: %s in %s cannot be read: restore it, or remove %s, run `tailrace drop` and start again, "+
				"which skips the changes not yet delivered", name, s.location, stateFolder)
		}
		return m, nil
	}
}

var errOvertaken = errors.New("another process has committed first")

// add commits a manifest, and removes those before it.
//
// Creating it is not proof enough: a process that was frozen for long finds its number free again, since its successor
// has removed that manifest. But a higher one then exists, and the stale one is never read.
func (s store) add(ctx context.Context, m manifest) error {
	name, content := manifestName(m.Sequence), m.encode()
	if err := s.create(ctx, name, content); err != nil {
		// The write may have happened although its reply was lost.
		switch stored, readErr := s.read(ctx, name); {
		case readErr == nil && bytes.Equal(stored, content):
		case readErr == nil, isMissing(readErr) && errors.Is(err, fs.ErrExist):
			return errOvertaken
		case errors.Is(err, fs.ErrExist):
			return readErr
		default:
			return err
		}
	}
	found, err := s.listState(ctx)
	switch {
	case err != nil:
		return err
	case found.newest > m.Sequence:
		return errOvertaken
	case found.newest < m.Sequence:
		return change.Configf("the store of %s does not list a file that was just written, so it cannot tell which process has the feed: use one whose listings are consistent", s.location)
	}
	return s.removeAll(ctx, stateFolder, found.older)
}

// readState leaves out what is missing, which the engine tells by the checkpoint.
func (s store) readState(ctx context.Context, m manifest) (change.State, error) {
	state := change.State{}
	if m.Checkpoint != "" {
		state[change.CheckpointKey] = []byte(m.Checkpoint)
	}
	for key, object := range m.State {
		if value, err := s.read(ctx, objectFolder+"/"+object); err == nil {
			state[key] = value
		} else if !isMissing(err) {
			return nil, err
		}
	}
	return state, nil
}

// sweep removes what earlier writers have staged and not committed. A later writer's objects have higher numbers, so a
// process that is frozen here harms none.
func (s store) sweep(ctx context.Context, claim manifest) error {
	names, err := s.names(ctx, objectFolder)
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, object := range claim.State {
		kept[object] = true
	}
	return s.removeAll(ctx, objectFolder, slices.DeleteFunc(names, func(name string) bool {
		epoch, is := numberIn(name, "")
		return !is || epoch >= claim.Sequence || kept[name]
	}))
}
