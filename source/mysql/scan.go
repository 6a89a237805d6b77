package mysql

import (
	"context"
	"errors"
	"io"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// watcher hears of what a decoder passes. Any of its functions may be nil, and an error from one ends the reading.
type watcher struct {
	// event is given the bytes of each as they came.
	event func(e *event, raw []byte, tail *io.SectionReader) error
	// txn is called at a transaction's first event, when the cursor is just before it.
	txn func(*transaction) error
	ddl func(schema.Outcome)
	// statement is given the same with its text.
	statement func(sql string, client schema.Session, outcome schema.Outcome)
	// xa is given each XA transaction as it is prepared, when the cursor is just before it, and at its outcome.
	xa func(xid string, prepared bool)
	// blind, which is for a scan, is given each captured table whose rows the transaction has and no schema could read.
	blind func(change.TableName)
	// learned is given each schema that has come from the server, and not from DDL.
	learned func(*schema.Table)
	// moved is called when a scan's cursor has.
	moved func() error
}

// errScanned ends a scan where its cursor is.
var errScanned = errors.New("scanned far enough")

// scan applies the DDL from a position up to another, or else to the log's end, and returns where it got to. prepare may
// set the decoder's watch. It reads under the dictionary's replica id, so that must not be a running feed's.
func (l *log) scan(ctx context.Context, from, to change.Position, known *dictionary, prepare func(*decoder)) (_ change.Position, err error) {
	if to == "" {
		if to, err = l.End(ctx); err != nil {
			return "", err
		}
	}
	s := &scanner{end: to}
	d, err := l.newDecoder(ctx, from, known, s)
	if err != nil {
		return "", err
	}
	if d.onlyDDL = true; prepare != nil {
		prepare(d)
	}
	s.moved = d.watch.moved
	if err := l.dump(ctx, d, known.ReplicaID); !errors.Is(err, errScanned) && !errors.Is(err, change.ErrEndOfLog) {
		return "", err
	}
	return d.Position(), nil
}

// scanner is a receiver that only waits for a position. A decoder that looks for DDL gives it no rows.
type scanner struct {
	change.Receiver
	cursor change.Cursor
	end    change.Position
	moved  func() error
}

func (s *scanner) Attach(cursor change.Cursor) error {
	s.cursor = cursor
	return s.Commit()
}

func (s *scanner) Commit() error {
	if s.moved != nil {
		if err := s.moved(); err != nil {
			return err
		}
	}
	if s.end != "" && s.cursor.Reached(s.end) {
		return errScanned
	}
	return nil
}

func (*scanner) Flush() error                     { return nil }
func (*scanner) Remember(string, []byte)          {}
func (*scanner) Diverged(change.Divergence) error { return nil }

// audit takes a table map in a scan, and finds the table's schema as a feed would.
func (d *decoder) audit(e *event) error {
	r := e.body()
	r.Take(8)
	key := r.Rest
	database, table := readMappedName(&r)
	key = key[:len(key)-len(r.Rest)]
	blind, audited := d.audited[string(key)]
	if audited && !blind {
		return nil
	}
	name := d.log.fold(change.TableName{Schema: string(database), Name: string(table)})
	if !audited && d.log.selects(name) && !d.known.Table(name).IsKnown() {
		obstacle, err := d.learn(name)
		if err != nil {
			return err
		}
		blind = obstacle != nil
	}
	if d.audited[string(key)] = blind; blind && d.selfDescribed(name, r) == nil {
		d.watch.blind(name)
	} else if blind {
		d.audited[string(key)] = false
	}
	return nil
}
