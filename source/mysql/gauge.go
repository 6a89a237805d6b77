package mysql

import (
	"context"

	"github.com/tailrace-cdc/tailrace/change"
)

// Gauge implements change.Gauger.
func (s *Source) Gauge(ctx context.Context, from change.Position) (backlog change.Backlog, err error) {
	at, _, err := decodePosition(from)
	if err != nil || s.offline {
		return backlog, err
	}
	l := &log{Source: s}
	if l.conn, err = s.dial(ctx, ""); err != nil {
		return backlog, err
	}
	defer l.Close()
	files, err := l.listServed(ctx)
	return change.Backlog{Retained: bytesAfter(position{}, files), Behind: bytesAfter(at, files)}, err
}

// bytesAfter takes the ends of the files.
func bytesAfter(at position, files []position) (size int64) {
	for _, end := range files {
		if end.file == at.file {
			size += max(0, int64(end.offset)-int64(at.offset))
		} else if end.order() > at.order() {
			size += int64(end.offset)
		}
	}
	return size
}
