package lines

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

const (
	noteVersion = 1
	// tailSize is how many of a file's last committed bytes identify it.
	tailSize = 256
)

// fileNote says which file a checkpoint belongs to, and how long it was. It is the second line of the checkpoint's
// file, so that the two are saved in one step. Standard output's has no path: were it left out, a checkpoint cut short
// would pass for one of those.
type fileNote struct {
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

func (n fileNote) encode() []byte {
	n.Version, n.Checksum = noteVersion, 0
	line, _ := json.Marshal(n) // strings and numbers cannot fail
	n.Checksum = crc32.ChecksumIEEE(line)
	line, _ = json.Marshal(n)
	return append(line, '\n')
}

// attach returns the entries with the note added to their checkpoint, and that checkpoint as it was.
func (n fileNote) attach(entries []change.Entry) (_ []change.Entry, checkpoint []byte) {
	entries = slices.Clone(entries)
	entry := &entries[slices.IndexFunc(entries, func(e change.Entry) bool { return e.Key == change.CheckpointKey })]
	checkpoint = entry.Value
	entry.Value = slices.Concat(checkpoint, []byte("\n"), n.encode())
	return entries, checkpoint
}

// openState locks and reads a state folder, and splits the note from its checkpoint. A new feed has the zero note.
func openState(path string) (*statedir.Dir, change.State, fileNote, error) {
	dir, state, err := statedir.Open(path)
	if err != nil {
		return nil, nil, fileNote{}, err
	}
	n, err := detachNote(path, state)
	if err != nil {
		_ = dir.Close()
		return nil, nil, fileNote{}, err
	}
	return dir, state, n, nil
}

func detachNote(path string, state change.State) (n fileNote, err error) {
	if len(state) == 0 {
		return n, nil
	}
	checkpoint, line, _ := bytes.Cut(state[change.CheckpointKey], []byte("\n"))
	state[change.CheckpointKey] = checkpoint
	switch err = json.Unmarshal(line, &n); {
	case n.Version > noteVersion:
		return n, fmt.Errorf("the feed's state in %s has format version %d and this Tailrace reads up to %d: run a newer Tailrace", path, n.Version, noteVersion)
	case err != nil || !bytes.Equal(line, n.encode()):
		return n, fmt.Errorf("the feed's state is damaged: %s is missing, cut short or altered: restore the state from a backup, "+
			"or run `tailrace drop` and start again, which skips the changes not yet delivered", filepath.Join(path, change.CheckpointKey))
	}
	return n, nil
}

// markAt reads the mark that a file has at a length. It fails if the file is shorter.
func markAt(file *os.File, length int64) (change.Mark, error) {
	var buffer [tailSize]byte
	tail := buffer[:min(length, tailSize)]
	_, err := file.ReadAt(tail, length-int64(len(tail)))
	return change.Mark{Offset: length, Checksum: crc32.ChecksumIEEE(tail)}, err
}

func (n fileNote) mark() change.Mark { return change.Mark{Offset: n.Length, Checksum: n.Tail} }

// matches reports whether the file begins with what the note's checkpoint covers.
func (n fileNote) matches(file *os.File) bool {
	mark, err := markAt(file, n.Length)
	return err == nil && mark == n.mark()
}

// peek returns the checkpoint in a state folder without locking it. Open reports one that cannot be read.
func peek(stateDir string) []byte {
	data, err := os.ReadFile(filepath.Join(stateDir, change.CheckpointKey))
	if stateDir == "" || err != nil {
		return nil
	}
	checkpoint, _, _ := bytes.Cut(data, []byte("\n"))
	return checkpoint
}
