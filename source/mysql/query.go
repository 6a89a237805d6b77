package mysql

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// loggedQuery is a query event's parts, in the reader's buffer.
type loggedQuery struct {
	thread                uint32
	status, database, sql []byte
}

func (f *eventReader) readQuery(e *event) (q loggedQuery, err error) {
	r := e.body()
	thread, _, databaseSize, _, statusSize := r.Little(4), r.Little(4), r.Byte(), r.Little(2), r.Little(2)
	var fileEnd uint64
	if e.kind == executeLoadEvent {
		_, fileEnd, _ = r.Take(8), r.Little(4), r.Byte()
	}
	q.thread, q.status, q.database = uint32(thread), r.Take(int(statusSize)), r.Take(int(databaseSize))
	if r.Byte(); r.Failed {
		return q, errMalformed
	}
	switch q.sql = r.Rest; e.kind {
	case compressedQueryEvent:
		q.sql, err = f.inflate(r.Rest)
	case executeLoadEvent:
		// LOAD DATA stands for an insert into the table that it names after its file.
		r.Take(int(fileEnd))
		_, target, found := bytes.Cut(r.Rest, []byte("TABLE "))
		if !found {
			return q, errMalformed
		}
		q.sql = append([]byte("INSERT INTO "), target...)
	}
	return q, err
}

// mark is a statement that begins, ends or marks a transaction. The server writes these itself, in fixed forms.
type mark struct {
	// verb is one of the constants below, or empty for any other statement.
	verb string
	// name is the savepoint's, in quotes, or the XA transaction's, in hexadecimal.
	name string
}

// Those that end in a space go on with a name.
const (
	markBegin      = "BEGIN"
	markCommit     = "COMMIT"
	markRollback   = "ROLLBACK"
	markSavepoint  = "SAVEPOINT "
	markRollbackTo = "ROLLBACK TO "
	markXAStart    = "XA START "
	markXAEnd      = "XA END "
	markXACommit   = "XA COMMIT "
	markXARollback = "XA ROLLBACK "
)

var markVerbs = [...]string{markBegin, markCommit, markRollback, markSavepoint, markRollbackTo, markXAStart, markXAEnd, markXACommit, markXARollback}

func readMark(sql []byte) mark {
	for _, verb := range markVerbs {
		if n := len(verb); len(sql) >= n && string(sql[:n]) == verb && (len(sql) == n || verb[n-1] == ' ') {
			return mark{verb, string(sql[n:])}
		}
	}
	return mark{}
}

// markOf takes an event of any type.
func (f *eventReader) markOf(e *event) (mark, error) {
	if !e.isQuery() {
		return mark{}, nil
	}
	q, err := f.readQuery(e)
	return readMark(q.sql), err
}

func (d *decoder) query(e *event) error {
	t := &d.txn
	q, err := d.readQuery(e)
	if err != nil || !t.announced {
		return cmp.Or(err, errMalformed)
	}
	m := readMark(q.sql)
	if m.verb == markXARollback && t.opened { // it was never prepared
		m = mark{verb: markRollback}
	}
	switch m.verb {
	case markBegin:
		t.opened, t.Thread, t.BeginOffset = true, q.thread, e.offset
		return nil
	case markXAStart:
		t.opened, d.held.active = true, true
	case markXAEnd:
		t.xid = m.name
	case markCommit, markRollback:
		t.opened = false
	}
	switch {
	case t.skipped:
		t.opened = t.opened || !d.mariaDB && createsWithRows(q.sql)
	case m.verb == "":
		err = d.follow(e, q)
	case m.verb == markXACommit || m.verb == markXARollback:
		err = d.settleXA(e, m.name, m.verb == markXACommit)
	case m.verb == markRollback && t.rowOffset != 0:
		err = fmt.Errorf("transaction %s at %s:%d is logged with its rows and then rolled back, without the warning that a server gives of that: "+
			"its rows may have been delivered: %s", t.id, d.file, t.start, change.StartAgain)
	default:
		err = d.held.mark(m)
	}
	if err != nil || t.opened {
		return err
	}
	return d.finish()
}

// mark takes a statement, of which those matter that undo rows or prepare for it.
func (h *heldEvents) mark(m mark) error {
	switch m.verb {
	case markRollback:
		h.clear()
	case markSavepoint:
		h.savepoint(savepointName(m.name))
	case markRollbackTo:
		return h.rollBack(savepointName(m.name))
	}
	return nil
}

// savepointName takes off the quotes, which depend on the client's settings.
func savepointName(text string) string {
	if len(text) < 2 || text[0] != '`' && text[0] != '"' {
		return text
	}
	quote := text[:1]
	return strings.ReplaceAll(text[1:len(text)-1], quote+quote, quote)
}
