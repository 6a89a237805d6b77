package mysql

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// An XA transaction's rows are logged when it is prepared, and its outcome at any later time. They are delivered at its
// commit. Nothing of them is stored: those that are no longer in memory then, or never were, are found again in the
// log. That works the same after a restart, on another server, and for one that is older than the feed.
//
// The position lists those that change no captured table, so that their commit needs no log that may have been purged.

// pendingInMemory bounds the events that are kept for all the prepared transactions together.
const pendingInMemory = 16 << 20

// pendingXA is the prepared transactions that the decoder has come across, by their ids.
type pendingXA struct {
	byID     map[string]preparedXA
	inMemory int
}

type preparedXA struct {
	start position
	// events has the held events, if they were kept.
	events []byte
}

func (p *pendingXA) put(xid string, prepared preparedXA) {
	if p.byID == nil {
		p.byID = map[string]preparedXA{}
	}
	p.byID[xid] = prepared
	p.inMemory += len(prepared.events)
}

func (p *pendingXA) take(xid string) (preparedXA, bool) {
	prepared, found := p.byID[xid]
	delete(p.byID, xid)
	p.inMemory -= len(prepared.events)
	return prepared, found
}

// isOnePhase reports whether an XA prepare event stands for XA COMMIT … ONE PHASE.
func isOnePhase(e *event) bool {
	r := e.body()
	return r.Byte() != 0
}

func (d *decoder) prepareXA(e *event) error {
	t, held := &d.txn, &d.held.events
	d.pending.take(t.xid)
	d.passed.noteXA(t.xid, 0)
	if d.watch.xa != nil {
		d.watch.xa(t.xid, !isOnePhase(e))
	}
	if isOnePhase(e) || d.onlyDDL || t.skipped {
		return d.finish()
	}
	d.log.sawXA.Store(true)
	d.at.forgetXA(t.xid)
	prepared := preparedXA{start: position{file: d.file, offset: t.start}}
	if events, whole := held.InMemory(); whole && d.pending.inMemory+len(events) <= pendingInMemory {
		prepared.events = bytes.Clone(events)
	}
	if held.Size() == 0 {
		d.at.prepared = cmp.Or(d.at.prepared, d.log.selectionMark()) + t.xid + ";"
	} else {
		d.pending.put(t.xid, prepared)
	}
	d.held.clear()
	return d.finish()
}

// selectionMark heads the position's list, which holds only for the choice of tables that it was made under.
// The dictionary's choice will not do: it may be saved beside a position that has not moved since an earlier run.
func (l *log) selectionMark() string {
	return fmt.Sprintf("%08x;", crc32.ChecksumIEEE([]byte(l.config.Tables.String())))
}

// forgetXA takes a transaction off the position's list, and reports whether it was there.
func (p *position) forgetXA(xid string) bool {
	before, after, listed := strings.Cut(";"+p.prepared, ";"+xid+";")
	if listed {
		p.prepared = (before + ";" + after)[1:]
	}
	return listed
}

// settleXA takes the outcome of a prepared transaction.
func (d *decoder) settleXA(e *event, xid string, commits bool) (err error) {
	if d.watch.xa != nil {
		d.watch.xa(xid, false)
	}
	prepared, found := d.pending.take(xid)
	if harmless := d.at.forgetXA(xid); harmless || !commits || d.onlyDDL {
		return nil
	}
	if d.passed.noteXA(xid, d.txn.Order); !found {
		if prepared, err = d.findXA(xid, position{file: d.file, offset: d.txn.start}); err != nil {
			return err
		}
	}
	d.held.active = true
	if _, err := d.held.events.Write(prepared.events); err != nil {
		return err
	}
	if prepared.events == nil {
		if err := d.rereadXA(prepared.start); err != nil {
			return fmt.Errorf("read XA transaction %s again from %s: %w", xid, prepared.start, err)
		}
	}
	return d.held.release(func(held *event) error {
		held.offset = e.offset
		return d.rowData(held)
	})
}

// findXA searches the log backwards from a commit, a file at a time. It notes the other transactions that are pending
// there, so that their commits need no search.
func (d *decoder) findXA(xid string, commit position) (preparedXA, error) {
	files, err := d.log.listFiles(d.ctx)
	if err != nil {
		return preparedXA{}, err
	}
	for _, end := range slices.Backward(files) {
		if fileNumber(end.file) > fileNumber(commit.file) {
			continue
		}
		starts, err := d.log.pendingIn(d.ctx, end, commit)
		if err != nil {
			return preparedXA{}, fmt.Errorf("look for XA transaction %s in %s: %w", xid, end.file, err)
		}
		// One that a later file settles does no harm: its id cannot commit again without another prepare.
		for id, start := range starts {
			if _, known := d.pending.byID[id]; !known {
				d.pending.put(id, preparedXA{start: position{file: end.file, offset: start}})
			}
		}
		if prepared, found := d.pending.take(xid); found {
			return prepared, nil
		}
	}
	return preparedXA{}, fmt.Errorf("XA transaction %s commits at %s, but its changes were logged before the server's oldest log, %s, "+
		"so there is a gap: raise binlog_expire_logs_seconds, then %s", xid, commit, files[0].file, change.StartAgain)
}

// pendingIn returns where each transaction starts that a file prepares and, up to the limit, does not settle.
func (l *log) pendingIn(ctx context.Context, end, limit position) (map[string]uint64, error) {
	var xid string
	var start, reached uint64
	starts, last := map[string]uint64{}, min(end.order(), limit.order())
	err := l.walk(ctx, position{file: end.file, offset: firstEventOffset}, func(f *eventReader, e *event) error {
		if reached = f.fileOrder | e.offset; reached >= last {
			return errEndOfLog
		}
		mark, err := f.markOf(e)
		switch {
		case e.isGTID():
			start = e.offset
		case e.kind == xaPrepareEvent && !isOnePhase(e):
			starts[xid] = start
		case mark.verb == markXAEnd:
			xid = mark.name
		case mark.verb == markXACommit || mark.verb == markXARollback:
			delete(starts, mark.name)
		}
		return err
	})
	if err == nil && reached < last {
		err = errStreamCut
	}
	return starts, err
}

// rereadXA holds the rows of the transaction that was prepared at a place.
func (d *decoder) rereadXA(start position) error {
	whole := false
	err := d.log.walk(d.ctx, start, func(f *eventReader, e *event) error {
		if e.isRowData() {
			return d.hold(e)
		}
		if whole = e.kind == xaPrepareEvent; whole {
			return errEndOfLog
		}
		if !e.isQuery() {
			return nil
		}
		q, err := f.readQuery(e)
		if mark := readMark(q.sql); err != nil || mark.verb != "" {
			return cmp.Or(err, d.held.mark(mark))
		}
		// The feed may not have read this statement, or not with today's choice of tables.
		client := d.log.sessionOf(q)
		if written := schema.NewCatalog(d.log.foldText).Apply(client.text(q.sql, false), client.Session).Written; written != nil {
			return d.reportWrite(position{file: f.file, offset: e.offset}, written, client)
		}
		return nil
	})
	if hasCode(err, errReadingLog) {
		return fmt.Errorf("%w: if the log was purged there is a gap: raise binlog_expire_logs_seconds, then %s", err, change.StartAgain)
	}
	if err == nil && !whole {
		return errStreamCut
	}
	return err
}
