package mysql

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// transaction is the group of events being read: a GTID event, then either one statement or BEGIN, rows and an end.
type transaction struct {
	change.Txn
	gtid gtid
	// announced is set by the GTID event, opened by BEGIN, and begun once the receiver has been told.
	announced, opened, begun bool
	// skipped marks one that is passed over: it has been delivered, from another server, or must wait its turn.
	skipped bool
	// start is the offset of the GTID event, and stamp the time of the event after it.
	start uint64
	stamp uint32
	// xid names an XA transaction.
	xid string
	// The last row was the one before nextRow at rowOffset. Several events share the offset of a payload or an XA COMMIT.
	rowOffset uint64
	nextRow   uint32

	id []byte
	// idOrigin is the origin whose text is the first idPrefix bytes of id.
	idOrigin origin
	idPrefix int
}

func (d *decoder) announce(e *event) error {
	t := &d.txn
	if t.announced {
		return fmt.Errorf("%w: the transaction before it has no end", errMalformed)
	}
	t.Txn = change.Txn{Order: d.fileOrder | e.offset, File: d.file, HasGTID: e.kind != anonymousEvent, ServerID: e.serverID}
	t.opened, t.begun, t.start, t.stamp, t.rowOffset = false, false, e.offset, 0, 0
	r, flags := e.body(), byte(0)
	switch e.kind {
	case mariaDBGTIDEvent:
		t.gtid, t.opened = readMariaDBGTID(e, &r)
		t.CommitTime = int64(e.seconds) * 1e6
	case taggedGTIDEvent:
		t.gtid, flags, t.CommitTime = readTaggedGTID(&r)
	default:
		t.gtid, flags, t.CommitTime = readGTID(e, &r, d.oceanBase)
	}
	if r.Failed || t.HasGTID && (t.gtid.mariaDB != d.mariaDB || !d.mariaDB && t.gtid.number-1 >= math.MaxInt64-1) {
		return errMalformed
	}
	// MySQL logs a ROLLBACK after rows only among statements. MariaDB gives no warning of one.
	d.held.active = d.mariaDB || flags&hasStatementsFlag != 0
	t.announced, t.skipped = true, t.HasGTID && d.gtids.has(t.gtid)
	if d.at.moved && !d.onlyDDL {
		d.awaitOpen()
	}
	if d.watch.txn != nil {
		if err := d.watch.txn(t); err != nil {
			return err
		}
	}
	if d.log.archive != nil && d.known != nil && (d.notes.file != d.file || len(d.notes.learned) > 0) {
		return d.recall()
	}
	return nil
}

// awaitOpen puts a partly delivered transaction first, as the server that it came from had it. If this one has others
// before it, the cursor stays until it is whole, and then goes on with them.
func (d *decoder) awaitOpen() {
	switch t := &d.txn; {
	case !t.HasGTID || t.gtid != d.at.open:
		d.detour, t.skipped = d.detour || !t.skipped, true
	case d.detour:
		t.Order, t.skipped = d.atOrder-1, false
	}
}

const hasStatementsFlag = 1

// readGTID also returns the time of the commit on the server where the transaction began.
func readGTID(e *event, r *wire.Reader, oceanBase bool) (id gtid, flags byte, commitMicros int64) {
	flags = r.Byte()
	copy(id.source[:], r.Take(16))
	id.number = r.Little(8)
	_, first, second := r.Byte(), r.Little(8), r.Little(8) // MySQL's logical clock
	switch {
	case oceanBase:
		return id, flags, int64(first*1e6 + second)
	case len(r.Rest) == 0: // before MySQL 8.0
		return id, flags, int64(e.seconds) * 1e6
	}
	micros := r.Little(7)
	if replicated := micros>>55 != 0; replicated {
		micros = cmp.Or(r.Little(7), micros&^(1<<55))
	}
	return id, flags, int64(micros)
}

// readTaggedGTID reads the numbered fields of MySQL's serialization format, in which a number's low one bits count its
// further bytes.
func readTaggedGTID(r *wire.Reader) (id gtid, flags byte, commitMicros int64) {
	number := func() uint64 {
		first := r.Byte()
		more := bits.TrailingZeros8(^first)
		if more == 8 {
			return r.Little(8)
		}
		return (r.Little(more)<<8 | uint64(first)) >> (more + 1)
	}
	for range 3 { // the format's version, the size, and the last field that must be understood
		number()
	}
	for field := uint64(0); field < 7 && len(r.Rest) > 0; {
		switch field = number(); field {
		case 0:
			flags = byte(number())
		case 1:
			for i := range id.source {
				id.source[i] = byte(number())
			}
		case 2:
			id.number = number() >> 1
		case 3:
			id.tag = string(r.Take(int(number())))
		case 6, 7: // on this server and, if that differs, on the first
			commitMicros = cmp.Or(int64(number()), commitMicros)
		default:
			number()
		}
	}
	return id, flags, commitMicros
}

// begin tells the receiver of the transaction at its first captured change, by when its thread is known.
func (d *decoder) begin() error {
	t := &d.txn
	switch {
	case t.begun:
		return nil
	case !t.announced:
		return fmt.Errorf("%w: it is outside any transaction", errMalformed)
	case !t.HasGTID:
		t.id, t.idPrefix = strconv.AppendUint(append(append(t.id[:0], d.file...), ':'), t.start, 10), 0
	default:
		if t.idPrefix == 0 || t.gtid.origin != t.idOrigin {
			t.id = append(t.id[:0], t.gtid.prefix()...)
			t.idOrigin, t.idPrefix = t.gtid.origin, len(t.id)
		}
		t.id = strconv.AppendUint(t.id[:t.idPrefix], t.gtid.number, 10)
	}
	t.begun = true
	err := d.out.Begin(t.Txn, t.id)
	if err == nil && t.HasGTID {
		d.at.open = t.gtid
	}
	return err
}

// finish ends the transaction at the last event. Only now does its GTID join the set: a restart inside it must read it again.
func (d *decoder) finish() error {
	t := &d.txn
	if !t.announced {
		return fmt.Errorf("%w: it ends no transaction", errMalformed)
	}
	if err := d.held.release(func(e *event) error { return d.place(e, d.rowData(e)) }); err != nil {
		return err
	}
	// The receiver may hold a place inside this transaction, from a run that captured other tables.
	if !d.onlyDDL && !t.skipped {
		if err := d.begin(); err != nil {
			return err
		}
		d.at.open, d.at.moved = gtid{}, false
	}
	t.announced = false
	d.tables.trim()
	switch {
	case d.detour && t.skipped:
		return nil
	case d.detour:
		d.gtids.addAhead(t.gtid, t.stamp)
		d.detour, d.pending = false, pendingXA{}
		return cmp.Or(d.out.Commit(), errRewind)
	}
	d.moveCursor()
	if d.at.byGTID = t.HasGTID; t.HasGTID {
		d.gtids.add(t.gtid, t.stamp)
	}
	if d.passed != nil {
		d.passed.add(t, d.atOrder)
	}
	return d.out.Commit()
}
