package lines

import (
	"hash/crc32"
	"os"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// tailSize is how many of a file's last committed bytes identify it.
const tailSize = 256

// markAt reads the mark that a file has at a length. It fails if the file is shorter.
func markAt(file *os.File, length int64) (change.Mark, error) {
	var buffer [tailSize]byte
	tail := buffer[:min(length, tailSize)]
	_, err := file.ReadAt(tail, length-int64(len(tail)))
	return change.Mark{Offset: length, Checksum: crc32.ChecksumIEEE(tail)}, err
}

func markOf(n statedir.Note) change.Mark { return change.Mark{Offset: n.Length, Checksum: n.Tail} }

// matches reports whether the file begins with what the note's checkpoint covers.
func matches(n statedir.Note, file *os.File) bool {
	mark, err := markAt(file, n.Length)
	return err == nil && mark == markOf(n)
}
