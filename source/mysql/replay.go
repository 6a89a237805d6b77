package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/tailrace-cdc/tailrace/source/mysql/archive"
)

// Flags of our own on the rotate events that we make up.
const (
	// tornFlag says that the last file stops inside an event or a transaction.
	tornFlag = 0x1000
	// checkedFlag says that the next file's checksums are right.
	checkedFlag = 0x2000
	// unendedFlag says that the last file lacks the event with which a server ends one, and unclosedFlag that it was still
	// being written when it was copied.
	unendedFlag, unclosedFlag = 0x4000, 0x8000
)

// replay passes the archive's events to use as a server would, and returns where the server is to go on. Without a server
// it ends with errEndOfLog.
func (l *log) replay(ctx context.Context, from position, beforeWait func() error, use eventUser) (position, error) {
	var files []archive.File
	var previous *fileReader
	for {
		// The server may purge more while the archive is being read.
		served, err := l.listServed(ctx)
		onServer := err == nil && (indexOfFile(served, from.file) >= 0 || from.file == "")
		named := func(f archive.File) bool { return f.Name == from.file }
		if err == nil && !onServer && (files == nil || !l.offline && !slices.ContainsFunc(files, named)) {
			files, err = l.listArchived(served)
		}
		i := slices.IndexFunc(files, named)
		switch {
		case err != nil:
			return from, err
		case !onServer && i < 0 && l.offline && files[len(files)-1].Number < fileNumber(from.file):
			return from, errEndOfLog
		case !onServer && i < 0:
			return from, l.missingError(from.file)
		}
		if previous != nil {
			if err := use(madeUpRotate(from, previous.doubts()), nil); err != nil {
				return from, err
			}
		}
		if onServer {
			return from, nil
		}
		r, err := l.replayFile(ctx, files[i], from, previous, beforeWait, use)
		if torn, isTorn := errors.AsType[*tornError](err); isTorn {
			if r.torn = i+1 < len(files) || !l.offline; !r.torn {
				return from, torn.cause
			}
		} else if err != nil {
			return from, err
		}
		if r.index == nil && r.rotatesTo != "" && i+1 < len(files) && fileNumber(r.rotatesTo) != files[i].Number+1 {
			return from, r.errorf(r.last.offset, "says that %q comes next, so the files are out of sequence: give each the name that the server did", r.rotatesTo)
		}
		previous, from = r, position{file: r.next(), offset: firstEventOffset}
	}
}

func (l *log) replayFile(ctx context.Context, f archive.File, from position, previous *fileReader, beforeWait func() error, use eventUser) (*fileReader, error) {
	x, err := l.archive.Index(f.Name)
	if err != nil {
		return nil, err
	}
	r, err := l.openFile(f, x)
	if err != nil {
		return nil, err
	}
	defer r.close()
	switch {
	case x != nil && l.variables["server_uuid"] != "":
		err = l.checkOwner(l.archive, x.Server)
	case previous != nil && (x == nil || previous.index == nil) && r.serverID != previous.serverID, r.mariaDB != l.isMariaDB():
		err = fmt.Errorf("%s in %s, at offset %d, is another server's log than the one before it: its server id is %d, and its version %s: "+
			"keep each server's logs in a folder of its own", f.Stored, l.archive, firstEventOffset, r.serverID, r.version)
	}
	if from.offset > r.offset {
		r.markDescriptionMadeUp()
	} else {
		from.offset = firstEventOffset
	}
	for _, raw := range [][]byte{madeUpRotate(from, checkedFlag), r.description} {
		if err == nil {
			err = use(raw, nil)
		}
	}
	if err == nil {
		err = r.pass(ctx, from.offset, beforeWait, use)
	}
	return r, err
}

// markDescriptionMadeUp takes the description's position away, as a server does when it begins further on.
func (r *fileReader) markDescriptionMadeUp() {
	end := len(r.description) - sumSize
	binary.LittleEndian.PutUint32(r.description[endAt:], 0)
	binary.LittleEndian.PutUint32(r.description[end:], crc32.ChecksumIEEE(r.description[:end]))
}

// next names the file that follows one that has been read.
func (r *fileReader) next() string {
	if r.index != nil && r.index.Next != "" {
		at, _, _ := decodePosition(r.index.Next)
		return at.file
	}
	return successor(r.file.Name)
}

func (r *fileReader) doubts() uint16 {
	switch {
	case r.torn:
		return tornFlag
	case r.ended, r.index != nil && r.index.Next != "":
		return 0
	case r.inUse, r.index != nil:
		return unendedFlag | unclosedFlag
	}
	return unendedFlag
}

func madeUpRotate(to position, flags uint16) []byte {
	raw := append(binary.LittleEndian.AppendUint64(make([]byte, headerSize), to.offset), to.file...)
	raw[kindAt] = rotateEvent
	binary.LittleEndian.PutUint32(raw[sizeAt:], uint32(len(raw)+sumSize))
	binary.LittleEndian.PutUint16(raw[flagsAt:], artificialFlag|flags)
	return binary.LittleEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
}
