package mysql

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// Check has nothing to add, since Create changes nothing either.
func (*log) Check(context.Context) error { return nil }

// Create ties the schemas to a position without a lock: it takes the position, reads them, and then reads the log
// written meanwhile to make sure that it has no DDL for them.
func (l *log) Create(ctx context.Context) (start change.Start, err error) {
	for range 10 {
		if start.Position, err = l.End(ctx); err != nil {
			return start, err
		}
		known := &dictionary{ReplicaID: 1<<30 + rand.Uint32N(1<<30)}
		if known.Tables, err = l.readTables(ctx, l.selects); err != nil {
			return start, err
		}
		if len(known.Tables) == 0 && l.tables.NamesTables() {
			return start, l.noTablesError()
		}
		start.Position, err = l.proveUnchanged(ctx, start.Position, known, l.selects)
		if _, changed := errors.AsType[*schemaChangeError](err); !changed {
			known.Selection = l.config.Tables.String()
			start.Dictionary = change.Dictionary{change.WholeDictionary: known.encode()}
			return start, cmp.Or(err, l.tables.Review(slices.Collect(maps.Keys(known.index(l.fold))), nil))
		}
	}
	return start, errors.New("the tables kept changing while their schemas were read: start the feed when no migration is running")
}

// proveUnchanged reads the log from a position to its end, and fails if DDL there touches a table that is in question.
// It returns the position with its file's birth time.
func (l *log) proveUnchanged(ctx context.Context, from change.Position, known *dictionary, inQuestion func(change.TableName) bool) (change.Position, error) {
	end, err := l.End(ctx)
	if err != nil {
		return "", err
	}
	scan := &scanner{end: end}
	d, err := l.newDecoder(ctx, from, known, scan)
	if err != nil {
		return "", err
	}
	d.selects, d.onlyDDL = inQuestion, true
	if err := l.dump(ctx, d, known.ReplicaID); !errors.Is(err, errScanned) {
		return "", err
	}
	return scan.first, nil
}

var errScanned = errors.New("scanned to the end")

// scanner is a receiver that only waits for a position. A decoder that looks for DDL gives it no rows.
type scanner struct {
	change.Receiver
	cursor     change.Cursor
	first, end change.Position
}

func (s *scanner) Attach(cursor change.Cursor) error {
	s.cursor, s.first = cursor, cursor.Position()
	return s.Commit()
}

func (s *scanner) Commit() error {
	if s.cursor.Reached(s.end) {
		return errScanned
	}
	return nil
}

func (*scanner) Flush() error { return nil }

func (l *log) Stream(ctx context.Context, from change.Start, out change.Receiver) error {
	known, err := decodeDictionary(from.Dictionary[change.WholeDictionary])
	if err != nil {
		return err
	}
	reselected, widened := known.Selection != l.config.Tables.String(), false
	if reselected {
		if widened, err = l.reselect(ctx, from.Position, known); err != nil {
			return err
		}
	}
	if err := l.checkFilters(ctx, known); err != nil {
		return err
	}
	d, err := l.newDecoder(ctx, from.Position, known, out)
	if err != nil {
		return err
	}
	if reselected {
		out.Remember(change.WholeDictionary, known.encode())
	}
	if widened {
		d.at.prepared = "" // they may have changed the added tables
	}
	err = l.dump(ctx, d, known.ReplicaID)
	if unknown, ok := errors.AsType[*unknownTableError](err); ok {
		return l.adopt(ctx, d, unknown.table)
	}
	return err
}
