package lines

import (
	"os"

	"golang.org/x/sys/unix"
)

const (
	writeBehindStep = 4 << 20
	// cachedTail is left in the page cache for readers that follow the file.
	cachedTail = 32 << 20
)

// writeBehind starts writing a growing file to disk ahead of its sync, and gives back the page cache that its older
// part takes up. A backlog then reuses a few warm pages instead of claiming memory of its own size, which on a
// virtual machine costs more than all the rest of the work.
type writeBehind struct {
	file    *os.File
	started int64
}

// advance gives only advice, so its failures change nothing: the sync at the next commit reports a bad disk.
func (b *writeBehind) advance(length int64) {
	if length-b.started < writeBehindStep {
		return
	}
	fd := int(b.file.Fd())
	_ = unix.SyncFileRange(fd, b.started, length-b.started, unix.SYNC_FILE_RANGE_WRITE)
	if end := length - cachedTail; end > 0 {
		start := max(0, end-8*cachedTail)
		_ = unix.Fadvise(fd, start, end-start, unix.FADV_DONTNEED)
	}
	b.started = length
}
