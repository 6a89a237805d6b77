package lines

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	noteVersion = 1
	// tailSize is how many of a file's last committed bytes identify it.
	tailSize = 256
)

// fileNote says which file a checkpoint belongs to, and how long it was. It is the second line of the checkpoint's
// file, so that the two are saved in one step.
type fileNote struct {
	Version int    `json:"version"`
	Path    string `json:"file"`
	Length  int64  `json:"length"`
	Tail    uint32 `json:"tail_crc32"`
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

// takeFileNote splits the note from the checkpoint in state. It returns the zero note if there is none.
func takeFileNote(state change.State) (n fileNote, err error) {
	checkpoint, line, found := bytes.Cut(state[change.CheckpointKey], []byte("\n"))
	if !found {
		return n, nil
	}
	state[change.CheckpointKey] = checkpoint
	if json.Unmarshal(line, &n) != nil || !bytes.Equal(line, n.encode()) {
		return n, errors.New("its note of the file's length is altered, or is from a newer Tailrace")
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
