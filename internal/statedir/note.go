package statedir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

const noteVersion = 1

// Note says which file a checkpoint belongs to, and how long it was. It is the second line of the checkpoint's
// file, so that the two are saved in one step. Any other sink's has no path: were it left out, a checkpoint cut short
// would pass for one of those.
type Note struct {
	Version int `json:"version"`
	// FeedID is random, and stays with the feed wherever its state is moved.
	FeedID string `json:"feed_id"`
	Path   string `json:"file"`
	Length int64  `json:"length"`
	Tail   uint32 `json:"tail_crc32"`
	// Closed says that nothing past Length was left in the file, so whatever is there now is somebody else's.
	Closed   bool   `json:"closed"`
	Checksum uint32 `json:"crc32"`
}

func (n Note) encode() []byte {
	n.Version, n.Checksum = noteVersion, 0
	line, _ := json.Marshal(n) // strings and numbers cannot fail
	n.Checksum = crc32.ChecksumIEEE(line)
	line, _ = json.Marshal(n)
	return append(line, '\n')
}

// Attach returns the entries with the note added to their checkpoint, and that checkpoint as it was.
func (n Note) Attach(entries []change.Entry) (_ []change.Entry, checkpoint []byte) {
	entries = slices.Clone(entries)
	entry := &entries[slices.IndexFunc(entries, func(e change.Entry) bool { return e.Key == change.CheckpointKey })]
	checkpoint = entry.Value
	entry.Value = slices.Concat(checkpoint, []byte("\n"), n.encode())
	return entries, checkpoint
}

// OpenNoted locks and reads a state folder, and splits the note from its checkpoint. A new feed has the zero note.
func OpenNoted(path string) (*Dir, change.State, Note, error) {
	dir, state, err := Open(path)
	if err != nil {
		return nil, nil, Note{}, err
	}
	n, err := detachNote(path, state)
	if err != nil {
		_ = dir.Close()
		return nil, nil, Note{}, err
	}
	return dir, state, n, nil
}

func detachNote(path string, state change.State) (n Note, err error) {
	if len(state) == 0 {
		return n, nil
	}
	checkpoint, line, _ := bytes.Cut(state[change.CheckpointKey], []byte("\n"))
	state[change.CheckpointKey] = checkpoint
	switch err = json.Unmarshal(line, &n); {
	case n.Version > noteVersion:
		return n, change.TooNew("the feed's state in "+path, n.Version, noteVersion)
	case err != nil || !bytes.Equal(line, n.encode()):
		return n, fmt.Errorf("the feed's state is damaged: %s is missing, cut short or altered: restore the state from a backup, "+
			"or run `tailrace drop` and start again, which skips the changes not yet delivered", filepath.Join(path, change.CheckpointKey))
	}
	return n, nil
}

// Peek returns the checkpoint in a state folder without locking it. Open reports one that cannot be read.
func Peek(stateDir string) []byte {
	data, err := os.ReadFile(filepath.Join(stateDir, change.CheckpointKey))
	if stateDir == "" || err != nil {
		return nil
	}
	checkpoint, _, _ := bytes.Cut(data, []byte("\n"))
	return checkpoint
}

// LookNoted is Look with the note split from its checkpoint. It finds no state for a feed that has no folder.
func LookNoted(path string) (seen change.Look, last Note, err error) {
	if path == "" {
		return seen, last, nil
	}
	if seen, err = Look(path); err == nil {
		last, err = detachNote(path, seen.State)
	}
	return seen, last, err
}
