package mysql

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// transaction is the group of events being read: a GTID event, then either one statement or BEGIN, rows and an end.
type transaction struct {
	change.Txn
	gtid gtid
	// announced is set by the GTID event, opened by BEGIN, and begun once the receiver has been told.
	announced, opened, begun bool
	// xid names an XA transaction.
	xid string

	id []byte
	// idSource is the GTID whose text, up to the number, is the first idPrefix bytes of id.
	idSource gtid
	idPrefix int
}

func (d *decoder) announce(e *event) error {
	t := &d.txn
	if t.announced {
		return fmt.Errorf("%w: the transaction before it has no end", errMalformed)
	}
	r, micros := e.body(), uint64(0)
	if e.kind == taggedGTIDEvent {
		t.gtid, micros = readTaggedGTID(&r)
	} else {
		r.Byte()
		copy(t.gtid.source[:], r.Take(16))
		t.gtid.tag, t.gtid.number = "", int64(r.Little(8))
		r.Take(17) // the logical clock
		micros = r.Little(7) &^ (1 << 55)
	}
	if r.Failed || e.kind != anonymousEvent && t.gtid.number <= 0 {
		return errMalformed
	}
	t.Txn = change.Txn{Order: d.fileOrder | e.offset, CommitTime: int64(micros), File: d.file, HasGTID: e.kind != anonymousEvent, ServerID: e.serverID}
	t.announced, t.opened, t.begun, t.xid = true, false, false, ""
	return nil
}

// readTaggedGTID reads the numbered fields of MySQL's serialization format, in which a number's low one bits count its
// further bytes.
func readTaggedGTID(r *wire.Reader) (id gtid, commitMicros uint64) {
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
	for field := uint64(0); field != 6 && !r.Failed; {
		switch field = number(); field {
		case 1:
			for i := range id.source {
				id.source[i] = byte(number())
			}
		case 2:
			id.number = int64(number() >> 1)
		case 3:
			id.tag = string(r.Take(int(number())))
		default:
			commitMicros = number()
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
		if source := (gtid{source: t.gtid.source, tag: t.gtid.tag}); t.idPrefix == 0 || source != t.idSource {
			t.id = append(t.id[:0], strings.TrimSuffix(uuid.UUID(source.source).String()+":"+source.tag, ":")+":"...)
			t.idSource, t.idPrefix = source, len(t.id)
		}
		t.id = strconv.AppendInt(t.id[:t.idPrefix], t.gtid.number, 10)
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
