package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// The event types that have a case.
const (
	queryEvent         = 2
	stopEvent          = 3
	rotateEvent        = 4
	intvarEvent        = 5
	appendBlockEvent   = 9
	deleteFileEvent    = 11
	randEvent          = 13
	userVarEvent       = 14
	descriptionEvent   = 15
	xidEvent           = 16
	beginLoadEvent     = 17
	executeLoadEvent   = 18
	tableMapEvent      = 19
	writeRowsV1Event   = 23
	updateRowsV1Event  = 24
	deleteRowsV1Event  = 25
	incidentEvent      = 26
	heartbeatEvent     = 27
	rowsQueryEvent     = 29
	writeRowsEvent     = 30
	updateRowsEvent    = 31
	deleteRowsEvent    = 32
	gtidEvent          = 33
	anonymousEvent     = 34
	previousGTIDsEvent = 35
	contextEvent       = 36
	viewChangeEvent    = 37
	xaPrepareEvent     = 38
	partialUpdateEvent = 39
	payloadEvent       = 40
	heartbeatV2Event   = 41
	taggedGTIDEvent    = 42

	// MariaDB's own.
	annotateRowsEvent     = 160
	checkpointEvent       = 161
	mariaDBGTIDEvent      = 162
	gtidListEvent         = 163
	startEncryptionEvent  = 164
	compressedQueryEvent  = 165
	compressedWriteEvent  = 166
	compressedUpdateEvent = 167
	compressedDeleteEvent = 168
)

const (
	headerSize, sumSize = 19, 4
	// Offsets in the header.
	kindAt, sizeAt, endAt, flagsAt = 4, 9, 13, 17
	// Flags in the header. The first marks a statement that may have used a temporary table.
	threadSpecificFlag, artificialFlag, ignorableFlag = 0x04, 0x20, 0x80
	// maxEventSize is the most that max_allowed_packet lets a server send, with room for headers.
	maxEventSize = 1<<30 + 1<<20
)

var errMalformed = errors.New("it is malformed")

// event is one binlog event, in the reader's buffer.
type event struct {
	kind     byte
	seconds  uint32
	serverID uint32
	flags    uint16
	// offset is where it starts in its file, or 0 for one that the server made up. Those in a payload have the payload's.
	offset uint64
	// whole is the event without its checksum. A large payload goes on in tail.
	whole []byte
	tail  *io.SectionReader
}

func eventSize(header []byte) int { return int(binary.LittleEndian.Uint32(header[sizeAt:])) }

func (e *event) body() wire.Reader { return wire.Reader{Rest: e.whole[headerSize:]} }

func (e *event) setHeader(raw []byte) {
	e.seconds, e.kind, e.serverID = binary.LittleEndian.Uint32(raw), raw[kindAt], binary.LittleEndian.Uint32(raw[5:])
	e.flags, e.whole = binary.LittleEndian.Uint16(raw[flagsAt:]), raw
}

func (e *event) isGTID() bool {
	return e.kind == gtidEvent || e.kind == anonymousEvent || e.kind == taggedGTIDEvent || e.kind == mariaDBGTIDEvent
}

func (e *event) isQuery() bool {
	return e.kind == queryEvent || e.kind == compressedQueryEvent || e.kind == executeLoadEvent
}

func (e *event) isRowData() bool { return e.kind == tableMapEvent || rowsForms[e.kind].op != 0 }

// eventReader checks the events of one dump, and keeps track of where they are.
type eventReader struct {
	// The file being read, and the end of its last event. Event headers hold only the low 32 bits of that.
	file      string
	fileOrder uint64
	offset    uint64
	// summed says that the file has checksums, and checked that they have been compared already.
	summed, checked bool

	// last is the last event from the server, and lastSum its checksum.
	last    event
	lastSum uint32
	unpacker
}

// parse makes an event the last one. Its bytes are raw and then, if there is one, the tail.
func (f *eventReader) parse(raw []byte, tail *io.SectionReader) error {
	e, size := &f.last, int64(len(raw))
	if *e = (event{offset: f.offset, tail: tail}); tail != nil {
		size += tail.Size()
	}
	if len(raw) < headerSize || int64(eventSize(raw)) != size {
		return fmt.Errorf("%w: its length is wrong", errMalformed)
	}
	if e.setHeader(raw); e.kind == descriptionEvent {
		f.summed = raw[len(raw)-sumSize-1] == 1
	}
	if err := f.checkSum(e); err != nil {
		return err
	}
	end := binary.LittleEndian.Uint32(raw[endAt:])
	madeUp := end == 0 && (e.flags&artificialFlag != 0 || e.kind == descriptionEvent)
	switch {
	case madeUp || e.kind == heartbeatEvent || e.kind == heartbeatV2Event || e.kind == startEncryptionEvent:
		e.offset = 0
		return nil
	case end == 0: // from 11.4 MariaDB gives none inside a transaction
		end = uint32(f.offset) + uint32(size)
	}
	f.offset += uint64(end - uint32(f.offset))
	e.offset = f.offset - uint64(size)
	return nil
}

// checkSum computes an event's checksum and, if the log has one, takes that off and compares the two.
func (f *eventReader) checkSum(e *event) (err error) {
	var logged uint32
	switch {
	case e.tail != nil:
		if f.lastSum, logged, err = sumWithTail(e, f.summed); err != nil {
			return fmt.Errorf("read back a large transaction: %w", err)
		}
	case e.kind == rotateEvent && e.flags&artificialFlag != 0:
		// One that opens a stream comes before the description that says whether there are checksums, and servers differ.
		if end := len(e.whole) - sumSize; end > headerSize && crc32.ChecksumIEEE(e.whole[:end]) == binary.LittleEndian.Uint32(e.whole[end:]) {
			e.whole = e.whole[:end]
		}
		return nil
	case !f.summed:
		f.lastSum = crc32.ChecksumIEEE(e.whole)
	case len(e.whole) < headerSize+sumSize:
		return errMalformed
	default:
		end := len(e.whole) - sumSize
		e.whole, logged = e.whole[:end], binary.LittleEndian.Uint32(e.whole[end:])
		if f.lastSum = logged; !f.checked {
			f.lastSum = crc32.ChecksumIEEE(e.whole)
		}
	}
	if f.summed && f.lastSum != logged {
		return fmt.Errorf("%w: its checksum is wrong, so the file or the network has damaged it", errMalformed)
	}
	return nil
}

func sumWithTail(e *event, summed bool) (sum, logged uint32, err error) {
	var last [sumSize]byte
	if summed {
		if _, err := e.tail.ReadAt(last[:], e.tail.Size()-sumSize); err != nil {
			return 0, 0, err
		}
		e.tail = io.NewSectionReader(e.tail, 0, e.tail.Size()-sumSize)
	}
	hash := crc32.NewIEEE()
	_, _ = hash.Write(e.whole) // a hash cannot fail
	_, err = io.Copy(hash, io.NewSectionReader(e.tail, 0, e.tail.Size()))
	return hash.Sum32(), binary.LittleEndian.Uint32(last[:]), err
}

func (f *eventReader) rotate(e *event) error {
	r := e.body()
	if f.offset = r.Little(8); r.Failed {
		return errMalformed
	}
	f.file, f.checked = string(r.Rest), e.offset == 0 && e.flags&checkedFlag != 0
	f.fileOrder = fileNumber(f.file) << offsetBits
	return nil
}

// placedError is one that says where in the log it arose.
type placedError struct{ error }

func (e placedError) Unwrap() error { return e.error }

// place adds an event's position to an error that says that it is malformed.
func (f *eventReader) place(e *event, err error) error {
	if err == nil || !errors.Is(err, errMalformed) {
		return err
	}
	if _, placed := errors.AsType[placedError](err); placed {
		return err
	}
	return placedError{fmt.Errorf("read the binary log's event of type %d at %s:%d: %w: if another run stops here too, read a replica, or %s",
		e.kind, f.file, e.offset, err, change.StartAgain)}
}
