package lines

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tailrace-cdc/tailrace/change"
)

// ownerAttribute names, on the file itself, the feed that writes it. It is what a run with the wrong state folder, or
// none, can still find. A file system without extended attributes goes without this guard.
const ownerAttribute = "user.tailrace.feed"

func checkOwner(file *os.File, feedID string) error {
	owner := make([]byte, 64)
	n, err := unix.Fgetxattr(int(file.Fd()), ownerAttribute, owner)
	if size, _ := file.Seek(0, io.SeekEnd); err == nil && size > 0 && string(owner[:n]) != feedID {
		return change.Configf("%s holds the events of a feed whose checkpoint is not here: give the --name and --state that it had; "+
			"or give --to another file; or, to start again and skip the changes not yet delivered, run `tailrace drop` with these flags", file.Name())
	}
	return nil
}

func (w *fileWriter) markOwner() {
	_ = unix.Fsetxattr(int(w.file.Fd()), ownerAttribute, []byte(w.note.FeedID), 0)
}

func disown(path string) { _ = unix.Removexattr(path, ownerAttribute) }
