package e2e

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

func TestTheArchiverStopsAtAFullDiskAndDoesNotBlameTheServer(t *testing.T) {
	t.Parallel()
	db, dir := mariaOwn(t), t.TempDir()
	archiveAll(db, dir)
	p := archiveTo(db, dir).awaitStreaming()
	must(t, testserver.LimitFileSize(p.command.Process.Pid, 0))
	db.exec(myInsert(1))
	p.exits(1, "make room on that disk")
	archiveAll(db, dir)
	myExpectArchived(db, dir)
}
