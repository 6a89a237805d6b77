package mysql

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"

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
	xa                       bool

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
	t.announced, t.opened, t.begun, t.xa = true, false, false, false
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

func (d *decoder) query(e *event) error {
	r := e.body()
	thread, _, databaseSize, _ := r.Little(4), r.Little(4), r.Byte(), r.Little(2)
	status := wire.Reader{Rest: r.Take(int(r.Little(2)))}
	database := r.Take(int(databaseSize))
	if r.Byte(); r.Failed || !d.txn.announced {
		return errMalformed
	}
	if string(r.Rest) == "BEGIN" {
		d.txn.opened, d.txn.Thread = true, uint32(thread)
		return nil
	}
	// The status variables begin with the flags and the SQL mode, each after its code.
	status.Take(6)
	sql := string(r.Rest)
	s := classify(sql, string(database), status.Little(8))
	switch s.kind {
	case beginXA:
		d.txn.opened, d.txn.xa = true, true
	case commit:
		d.txn.opened = false
	case rollback:
		d.held.clear()
		if d.txn.opened = false; d.txn.begun {
			return fmt.Errorf("transaction %s is logged with its rows and then rolled back, which is not supported yet: "+
				"its rows may have been delivered: %s", d.txn.id, startAgain)
		}
	case savepoint:
		d.held.savepoint(s.name)
	case rollbackToSavepoint:
		if err := d.held.rollBack(s.name); err != nil {
			return err
		}
	default:
		if err := d.tableStatement(e, s); err != nil {
			return err
		}
		// CREATE TABLE … SELECT is logged as one statement that opens a transaction for its rows.
		d.txn.opened = d.txn.opened || (s.kind == createTable || s.kind == createTableIfMissing) && strings.HasSuffix(sql, " START TRANSACTION")
	}
	if d.txn.opened {
		return nil
	}
	return d.finish(e)
}

// schemaChangeError stops a feed at DDL on a captured table.
type schemaChangeError struct {
	table   change.TableName
	at      position
	exclude string
}

func (e *schemaChangeError) Error() string {
	return fmt.Sprintf("table %s is created, altered, renamed or dropped by DDL at %s, and following MySQL schema changes is not supported yet; "+
		"all before it is delivered: leave the table out with %s, or run `tailrace drop` and start again, which skips the changes since", e.table, e.at, e.exclude)
}

func (d *decoder) tableStatement(e *event, s statement) error {
	at := position{file: d.file, offset: e.offset}
	if s.kind == dropDatabase {
		for name := range d.schemas {
			if name.Schema == d.log.fold(change.TableName{Schema: s.name}).Schema {
				s.tables = append(s.tables, name)
			}
		}
	}
	for _, name := range s.tables {
		schema, exclude := d.schemas[d.log.fold(name)], d.log.config.Tables.Without
		switch {
		case s.kind != write && !utf8.ValidString(name.String()):
			return fmt.Errorf("the statement at %s names a table in a character set other than UTF-8, which is not supported yet: %s", at, startAgain)
		case schema == nil && (s.kind == write || s.kind == dropTable || !d.selects(name)):
		case schema != nil && s.kind == createTableIfMissing && !d.onlyDDL:
		case d.onlyDDL && (s.kind == write || s.kind == truncate):
		case s.kind == write:
			return fmt.Errorf("the log has a statement at %s that may change %s, and not its rows: have every client keep binlog_format=ROW, "+
				"then leave the table out with %s, or %s", at, name, exclude(name), startAgain)
		case s.kind == truncate:
			if err := d.truncate(e, name); err != nil {
				return err
			}
		default:
			return &schemaChangeError{name, at, exclude(name)}
		}
	}
	return nil
}

func (d *decoder) truncate(e *event, name change.TableName) error {
	table, err := d.tableNamed(name)
	if err == nil {
		err = d.begin()
	}
	if err != nil {
		return err
	}
	d.out.Batch()
	return d.out.Append(change.Row{Table: table, Op: change.Truncate, Offset: e.offset})
}
