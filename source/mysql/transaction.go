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
	// isXA marks the group that prepares an XA transaction, and xid names that.
	isXA bool
	xid  string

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
	t.opened, t.begun, t.isXA = false, false, false
	r := e.body()
	switch e.kind {
	case mariaDBGTIDEvent:
		t.readMariaDBGTID(e, &r)
	case taggedGTIDEvent:
		t.gtid, t.CommitTime = readTaggedGTID(&r)
	default:
		t.gtid, t.CommitTime = readGTID(&r)
	}
	if r.Failed || t.HasGTID && !t.gtid.mariaDB && t.gtid.number-1 >= math.MaxInt64-1 {
		return errMalformed
	}
	t.announced = true
	return nil
}

// readGTID also returns the time of the commit on the server where the transaction began.
func readGTID(r *wire.Reader) (id gtid, commitMicros int64) {
	r.Byte()
	copy(id.source[:], r.Take(16))
	id.number = r.Little(8)
	r.Take(17) // the logical clock
	micros := r.Little(7)
	if replicated := micros>>55 != 0; replicated {
		micros = cmp.Or(r.Little(7), micros&^(1<<55))
	}
	return id, int64(micros)
}

// readTaggedGTID reads the numbered fields of MySQL's serialization format, in which a number's low one bits count its
// further bytes.
func readTaggedGTID(r *wire.Reader) (id gtid, commitMicros int64) {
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
	return id, commitMicros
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
		t.id, t.idPrefix = strconv.AppendUint(append(append(t.id[:0], d.file...), ':'), t.Order-d.fileOrder, 10), 0
	default:
		if t.idPrefix == 0 || t.gtid.origin != t.idOrigin {
			t.id = append(t.id[:0], t.gtid.prefix()...)
			t.idOrigin, t.idPrefix = t.gtid.origin, len(t.id)
		}
		t.id = strconv.AppendUint(t.id[:t.idPrefix], t.gtid.number, 10)
	}
	t.begun = true
	return d.out.Begin(t.Txn, t.id)
}

// finish ends the transaction. Only now does its GTID join the set: a restart inside it must read it again.
func (d *decoder) finish(last *event) error {
	if !d.txn.announced {
		return fmt.Errorf("%w: it ends no transaction", errMalformed)
	}
	if err := d.held.release(d.rowData); err != nil {
		return err
	}
	// The receiver may hold a place inside this transaction, from a run that captured other tables.
	if !d.onlyDDL {
		if err := d.begin(); err != nil {
			return err
		}
	}
	d.moveCursor(last)
	if d.at.byGTID = d.txn.HasGTID; d.txn.HasGTID {
		d.gtids.add(d.txn.gtid)
	}
	d.txn.announced = false
	d.tables.trim()
	return d.out.Commit()
}
