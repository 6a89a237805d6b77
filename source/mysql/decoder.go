package mysql

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// decoder turns binlog events into transactions. It is also the source's cursor.
type decoder struct {
	ctx context.Context
	log *log
	out change.Receiver
	*follower
	eventReader
	mariaDB, oceanBase bool
	watch              watcher
	seam               seam
	reset              resetWatch

	// at and gtids are the cursor: the end of the last whole transaction.
	at      position
	atOrder uint64
	gtids   gtidSet
	target  target
	// attached is set once the log has proved to be the one that the cursor points into, and told once the receiver knows.
	attached, told bool
	// born is when the file being read was made.
	born uint32
	// detour is set while the cursor waits for a partly delivered transaction that this server logged after others.
	detour bool

	// passed is nil for a scan.
	passed *passed

	txn     transaction
	held    heldEvents
	pending pendingXA
	tables  tableMaps
	partial partialUpdate
	// rowBytes is the event being read. As a local it would escape through the value readers, an allocation an event.
	rowBytes wire.Reader
	// unchecked is that event's change.Row.Unchecked.
	unchecked bool
}

func (l *log) newDecoder(ctx context.Context, from change.Position, known *dictionary, out change.Receiver) (*decoder, error) {
	at, text, err := decodePosition(from)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(at.prepared, "X'") && known.Selection == l.config.Tables.String() { // it is older than the mark
		at.prepared = l.selectionMark() + at.prepared
	}
	if at.server = l.serverName(); !strings.HasPrefix(at.prepared, l.selectionMark()) {
		at.prepared = "" // they may have changed tables that are captured now
	}
	gtids, err := l.parseGTIDs(text)
	return &decoder{
		ctx: ctx, log: l, out: out, follower: newFollower(known), mariaDB: l.isMariaDB(), oceanBase: l.isOceanBase(),
		at: at, atOrder: at.order(), gtids: gtids, tables: newTableMaps(), partial: partialUpdate{typed: l.config.TypedJSON},
	}, err
}

func (d *decoder) Position() change.Position { return d.at.encode(d.gtids.String()) }

func (d *decoder) Reached(p change.Position) bool {
	t := &d.target
	if p != t.position {
		*t = d.log.targetOf(d.ctx, p)
	}
	return d.atOrder >= t.order || t.gtids != nil && d.gtids.covers(t.gtids)
}

// event takes the next event from the server.
func (d *decoder) event(raw []byte, tail *io.SectionReader) error {
	e, err := &d.last, d.parse(raw, tail)
	if err == nil && e.kind == descriptionEvent {
		if err := d.checkSuccession(e); err != nil {
			return err
		}
	}
	if err == nil && d.watch.event != nil {
		if err := d.watch.event(e, raw, tail); err != nil {
			return err
		}
	}
	switch {
	case err != nil && !d.attached:
		return replacedError(d.at) // the offset is not that of an event
	case err == nil && !d.attached:
		err = d.beforeCursor(e)
	case err == nil:
		err = d.dispatch(e)
	}
	return d.place(e, err)
}

// beforeCursor takes the events up to the cursor, and checks that they are the ones it was saved with.
func (d *decoder) beforeCursor(e *event) error {
	switch {
	case e.kind == rotateEvent && e.offset == 0:
		return d.rotate(e)
	case e.kind == descriptionEvent:
		if d.at.born != 0 && d.at.born != e.seconds {
			return replacedError(d.at)
		}
		d.at.born, d.born = e.seconds, e.seconds
	case e.offset == uint64(d.at.anchor) && e.offset > 0 && d.lastSum != d.at.anchorSum, d.offset > d.at.offset:
		return replacedError(d.at)
	case e.offset > 0:
		d.setAnchor()
		d.stampDomain(e)
	}
	if d.offset < d.at.offset {
		return nil
	}
	if d.attached = true; d.told {
		return nil
	}
	d.told = true
	return d.out.Attach(d)
}

func (d *decoder) dispatch(e *event) error {
	if d.txn.stamp == 0 {
		d.txn.stamp = e.seconds
	}
	if e.isRowData() {
		switch {
		case d.watch.blind != nil && e.kind == tableMapEvent:
			return d.audit(e)
		case d.onlyDDL || d.txn.skipped:
			return nil
		case d.held.active:
			return d.hold(e)
		}
		return d.rowData(e)
	}
	switch e.kind {
	case gtidEvent, anonymousEvent, taggedGTIDEvent, mariaDBGTIDEvent:
		return d.announce(e)
	case queryEvent, compressedQueryEvent, executeLoadEvent:
		return d.query(e)
	case xidEvent:
		return d.finish()
	case xaPrepareEvent:
		return d.prepareXA(e)
	case payloadEvent:
		return d.payload(e)
	case rotateEvent:
		if e.flags&tornFlag == 0 && d.leavesUnended(e) {
			return errRewind
		}
		if d.mariaDB && e.offset == 0 && (d.txn.announced || e.flags&tornFlag != 0) {
			if err := d.abandon(e); err != nil {
				return err
			}
		} else if d.txn.announced {
			return fmt.Errorf("%w: the file ends inside a transaction", errMalformed)
		}
		return d.seam.leave(d, e)
	case descriptionEvent:
		// The cursor does not stop here: the server rewrites this event as it sends it, so it cannot be an anchor.
		d.born, d.seam.restarted = e.seconds, isFirstSinceStartUp(e)
		return nil
	case previousGTIDsEvent, gtidListEvent:
		if err := d.checkSeam(e); err != nil {
			return err
		}
		// Transactions may have been declared executed without being logged.
		if set, isMySQL := d.gtids.(*intervalSet); e.kind == previousGTIDsEvent && !d.detour && (!isMySQL || set.addEncoded(e.whole[headerSize:]) != nil) {
			return errMalformed
		}
		return d.passOver(e)
	case stopEvent, checkpointEvent:
		return d.passOver(e)
	case heartbeatEvent, heartbeatV2Event:
		return d.heartbeat()
	case rowsQueryEvent, intvarEvent, randEvent, userVarEvent, contextEvent, viewChangeEvent,
		beginLoadEvent, appendBlockEvent, deleteFileEvent, annotateRowsEvent, startEncryptionEvent:
		return nil
	case incidentEvent:
		return d.incident(e)
	}
	if e.flags&ignorableFlag != 0 {
		return nil
	}
	return fmt.Errorf("the binary log has an event of the unknown type %d at %s:%d, which cannot be skipped safely: "+
		"upgrade Tailrace, or %s", e.kind, d.file, e.offset, change.StartAgain)
}

// incident stops a feed. What it has lost is rows, so a scan goes on, and takes it for a transaction as MySQL does.
func (d *decoder) incident(e *event) error {
	t := &d.txn
	switch {
	case !d.onlyDDL:
		return fmt.Errorf("the server has logged an incident at %s:%d, which means that changes are missing from its log: %s", d.file, e.offset, change.StartAgain)
	case t.announced && t.opened:
		return nil
	case t.announced:
		return d.finish()
	}
	t.Txn, t.start = change.Txn{Order: d.fileOrder | e.offset, File: d.file, CommitTime: int64(e.seconds) * change.Second}, e.offset
	if d.watch.txn != nil {
		if err := d.watch.txn(t); err != nil {
			return err
		}
	}
	return d.passOver(e)
}

// payload reads a compressed transaction: all its events but the GTID.
func (d *decoder) payload(e *event) error {
	err := d.unpack(e, d.dispatch)
	if err == nil && d.txn.announced {
		return fmt.Errorf("%w: its transaction has no end", errMalformed)
	}
	return err
}

// passOver moves the cursor past an event that belongs to no transaction.
func (d *decoder) passOver(e *event) error {
	if e.offset == 0 || d.txn.announced || d.detour {
		return nil
	}
	d.moveCursor()
	return d.out.Commit()
}

// moveCursor puts the cursor after the last event.
func (d *decoder) moveCursor() {
	if d.at.file != d.file {
		d.at.enter(d.file, d.born)
	}
	d.at.offset, d.atOrder = d.offset, d.fileOrder|d.offset
	d.setAnchor()
}

func (d *decoder) setAnchor() {
	if d.last.offset <= math.MaxUint32 {
		d.at.anchor, d.at.anchorSum = uint32(d.last.offset), d.lastSum
	}
}

// release frees what the decoder holds outside memory.
func (d *decoder) release() {
	d.held.clear()
	d.close()
}
