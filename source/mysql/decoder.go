package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// The event types that have a case.
const (
	queryEvent         = 2
	stopEvent          = 3
	rotateEvent        = 4
	intvarEvent        = 5
	randEvent          = 13
	userVarEvent       = 14
	descriptionEvent   = 15
	xidEvent           = 16
	loadDataEvent      = 17
	tableMapEvent      = 19
	incidentEvent      = 26
	writeRowsV1Event   = 23
	updateRowsV1Event  = 24
	deleteRowsV1Event  = 25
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
	compressedEvent    = 40
	heartbeatV2Event   = 41
	taggedGTIDEvent    = 42

	// MariaDB's own.
	annotateRowsEvent    = 160
	checkpointEvent      = 161
	mariaDBGTIDEvent     = 162
	gtidListEvent        = 163
	startEncryptionEvent = 164

	headerSize, sumSize = 19, 4
	ignorableFlag       = 0x80
)

var errMalformed = errors.New("it is malformed")

// event is one binlog event, in the reader's buffer.
type event struct {
	kind     byte
	seconds  uint32
	serverID uint32
	flags    uint16
	// offset is where it starts in its file, or 0 for one that the server made up.
	offset uint64
	// whole is the event without its checksum, and sum that checksum, if the log has them.
	whole []byte
	sum   uint32
}

func (e *event) body() wire.Reader { return wire.Reader{Rest: e.whole[headerSize:]} }

// decoder turns binlog events into transactions. It is also the source's cursor.
type decoder struct {
	ctx context.Context
	log *log
	out change.Receiver
	*follower

	// at and gtids are the cursor: the end of the last whole transaction.
	at          position
	atOrder     uint64
	gtids       gtidSet
	target      change.Position
	targetOrder uint64
	// attached is set once the log has proved to be the one that the cursor points into.
	attached bool

	// The file being read, and the end of its last event. Event headers hold only the low 32 bits of that.
	file      string
	fileOrder uint64
	born      uint32
	offset    uint64
	summed    bool

	txn    transaction
	held   heldEvents
	tables tableMaps
	// rowBytes is the event being read. As a local it would escape through the value readers, an allocation an event.
	rowBytes wire.Reader
}

func (l *log) newDecoder(ctx context.Context, from change.Position, known *dictionary, out change.Receiver) (*decoder, error) {
	at, text, err := decodePosition(from)
	if err != nil {
		return nil, err
	}
	gtids, err := l.parseGTIDs(text)
	return &decoder{
		ctx: ctx, log: l, out: out, follower: newFollower(known),
		at: at, atOrder: at.order(), gtids: gtids, tables: newTableMaps(),
	}, err
}

func (d *decoder) Position() change.Position { return d.at.encode(d.gtids.String()) }

func (d *decoder) Reached(p change.Position) bool {
	if p != d.target {
		target, _, _ := decodePosition(p) // it is one of our own
		d.target, d.targetOrder = p, target.order()
	}
	return d.atOrder >= d.targetOrder
}

// event takes the next event from the server.
func (d *decoder) event(raw []byte) error {
	var e event
	err := d.parse(raw, &e)
	switch {
	case err != nil && !d.attached:
		return replacedError(d.at) // the offset is not that of an event
	case err == nil && !d.attached:
		err = d.beforeCursor(&e)
	case err == nil:
		err = d.dispatch(&e)
	}
	if err != nil && errors.Is(err, errMalformed) {
		return fmt.Errorf("read the binary log's event of type %d at %s:%d: %w", e.kind, d.file, e.offset, err)
	}
	return err
}

func (d *decoder) parse(raw []byte, e *event) error {
	e.offset = d.offset
	if len(raw) < headerSize || int(binary.LittleEndian.Uint32(raw[9:])) != len(raw) {
		return fmt.Errorf("%w: its length is wrong", errMalformed)
	}
	e.seconds, e.kind, e.serverID = binary.LittleEndian.Uint32(raw), raw[4], binary.LittleEndian.Uint32(raw[5:])
	e.flags, e.whole = binary.LittleEndian.Uint16(raw[17:]), raw
	if e.kind == descriptionEvent {
		d.summed = raw[len(raw)-sumSize-1] == 1
	}
	if d.summed {
		if len(raw) < headerSize+sumSize {
			return errMalformed
		}
		e.whole, e.sum = raw[:len(raw)-sumSize], binary.LittleEndian.Uint32(raw[len(raw)-sumSize:])
		if crc32.ChecksumIEEE(e.whole) != e.sum {
			return fmt.Errorf("%w: its checksum is wrong, so the file or the network has damaged it", errMalformed)
		}
	}
	end := binary.LittleEndian.Uint32(raw[13:])
	if end == 0 && uint32(d.offset)+uint32(len(raw)) != 0 || e.kind == heartbeatEvent || e.kind == heartbeatV2Event || e.kind == startEncryptionEvent {
		e.offset = 0
		return nil
	}
	d.offset += uint64(end - uint32(d.offset))
	e.offset = d.offset - uint64(len(raw))
	return nil
}

func (d *decoder) checksum(e *event) uint32 {
	if d.summed {
		return e.sum
	}
	return crc32.ChecksumIEEE(e.whole)
}

// beforeCursor takes the events up to the cursor, and checks that they are the ones it was saved with.
func (d *decoder) beforeCursor(e *event) error {
	switch {
	case e.kind == rotateEvent && e.offset == 0:
		return d.rotate(e)
	case e.kind == descriptionEvent && d.file != d.at.file:
		// The GTID set has carried the cursor over purged files.
		d.at, d.born = position{file: d.file, offset: d.offset, born: e.seconds, byGTID: true, prepared: d.at.prepared}, e.seconds
		d.atOrder = d.at.order()
	case e.kind == descriptionEvent:
		if d.at.born != 0 && d.at.born != e.seconds {
			return replacedError(d.at)
		}
		d.at.born, d.born = e.seconds, e.seconds
	case e.offset == uint64(d.at.anchor) && e.offset > 0 && d.checksum(e) != d.at.anchorSum, d.offset > d.at.offset:
		return replacedError(d.at)
	}
	if d.offset != d.at.offset {
		return nil
	}
	d.attached = true
	return d.out.Attach(d)
}

func (d *decoder) dispatch(e *event) error {
	switch e.kind {
	case tableMapEvent, writeRowsEvent, updateRowsEvent, deleteRowsEvent, partialUpdateEvent, writeRowsV1Event, updateRowsV1Event, deleteRowsV1Event:
		switch {
		case d.onlyDDL:
			return nil
		case d.held.active():
			return d.held.add(e)
		}
		return d.rowData(e)
	case gtidEvent, anonymousEvent, taggedGTIDEvent, mariaDBGTIDEvent:
		return d.announce(e)
	case queryEvent:
		return d.query(e)
	case xidEvent:
		return d.finish(e)
	case xaPrepareEvent:
		return d.prepareXA(e)
	case loadDataEvent:
		return fmt.Errorf("the log has a LOAD DATA statement at %s:%d, and not its rows: have every client keep binlog_format=ROW, then %s",
			d.file, e.offset, startAgain)
	case rotateEvent:
		return d.rotate(e)
	case descriptionEvent:
		d.born = e.seconds
		return d.passOver(e)
	case previousGTIDsEvent:
		// A first position is taken a moment ahead of its GTID set. This closes the holes that that leaves.
		body := e.body()
		previous, err := gomysql.DecodeMysqlGTIDSet(body.Rest)
		if set, isMySQL := d.gtids.(*intervalSet); err != nil || !isMySQL || set.merged().Update(previous.String()) != nil {
			return errMalformed
		}
		return d.passOver(e)
	case stopEvent, checkpointEvent, gtidListEvent:
		return d.passOver(e)
	case heartbeatEvent, heartbeatV2Event, rowsQueryEvent, intvarEvent, randEvent, userVarEvent, contextEvent, viewChangeEvent,
		annotateRowsEvent, startEncryptionEvent:
		return nil
	case incidentEvent:
		return fmt.Errorf("the server has logged an incident at %s:%d, which means that changes are missing from its log: %s", d.file, e.offset, startAgain)
	case compressedEvent:
		return fmt.Errorf("the transaction at %s:%d is compressed (event type %d), which is not supported yet: "+
			"have clients leave binlog_transaction_compression off, then %s", d.file, e.offset, e.kind, startAgain)
	}
	if e.flags&ignorableFlag != 0 {
		return nil
	}
	return fmt.Errorf("the binary log has an event of the unknown type %d at %s:%d, which cannot be skipped safely: "+
		"upgrade Tailrace, or %s", e.kind, d.file, e.offset, startAgain)
}

func (d *decoder) rotate(e *event) error {
	if d.txn.announced {
		return fmt.Errorf("%w: the file ends inside a transaction", errMalformed)
	}
	r := e.body()
	if d.offset = r.Little(8); r.Failed {
		return errMalformed
	}
	d.file = string(r.Rest)
	d.fileOrder = fileNumber(d.file) << offsetBits
	return nil
}

// passOver moves the cursor past an event that belongs to no transaction.
func (d *decoder) passOver(e *event) error {
	if e.offset == 0 || d.txn.announced {
		return nil
	}
	d.moveCursor(e)
	return d.out.Commit()
}

func (d *decoder) moveCursor(last *event) {
	if d.at.file != d.file {
		d.at = position{file: d.file, born: d.born, byGTID: d.at.byGTID, prepared: d.at.prepared}
	}
	d.at.offset, d.atOrder = d.offset, d.fileOrder|d.offset
	// The server rewrites a file's description as it sends it, so that cannot be an anchor.
	if last.offset <= math.MaxUint32 && last.kind != descriptionEvent {
		d.at.anchor, d.at.anchorSum = uint32(last.offset), d.checksum(last)
	}
}
