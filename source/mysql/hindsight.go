package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/archive"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// touches has, for each table and database that DDL has changed since some position, the order of the last transaction
// that did.
type touches map[change.TableName]uint64

// touchesSince scans to the log's end.
func (l *log) touchesSince(ctx context.Context, r *reading, from change.Position) (touches, error) {
	scratch, last := l.newDictionary(), touches{}
	r.mark(scratch)
	_, err := l.scan(ctx, from, "", scratch, func(d *decoder) {
		scratch.Changed = func(name change.TableName) { last[name] = d.txn.Order }
	})
	return last, err
}

// after returns those of a reading's databases and tables that have been the same since the transaction of an order.
func (last touches) after(l *log, r *reading, order uint64) *reading {
	same := &reading{databases: map[string]*schema.Database{}}
	same.tables = slices.DeleteFunc(slices.Clone(r.tables), func(t *schema.Table) bool { return last[l.fold(t.TableName())] > order })
	for name, d := range r.databases {
		if same.databases[name] = d; last[change.TableName{Schema: name}] > order {
			same.databases[name] = &schema.Database{Listed: d.Listed}
		}
	}
	return same
}

// untouched returns those of the reading's databases and tables that were the same at a position, or after the
// transaction of the order except, which comes next.
func (l *log) untouched(ctx context.Context, r *reading, from change.Position, except uint64) (*reading, error) {
	last, err := l.touchesSince(ctx, r, from)
	return last.after(l, r, except), err
}

// hindsight is what the catalogue proves of the past: that each table has been as it says since the last DDL on it.
type hindsight struct {
	*reading
	last touches
	// asked has the tables that were to be read, and read the order of the log's end before they were.
	asked map[change.TableName]bool
	read  uint64
}

func (l *log) lookBack(ctx context.Context, from change.Position, wanted func(name change.TableName, besideCaptured bool) bool) (*hindsight, error) {
	end, err := l.End(ctx)
	if err != nil {
		return nil, err
	}
	h := &hindsight{asked: map[change.TableName]bool{}, read: orderOf(end)}
	h.reading, err = l.readCatalog(ctx, func(name change.TableName, besideCaptured bool) bool {
		h.asked[l.fold(name)] = wanted(name, besideCaptured)
		return h.asked[l.fold(name)]
	})
	if err == nil {
		h.last, err = l.touchesSince(ctx, h.reading, from)
	}
	return h, err
}

// answers reports whether another look could tell no more of a table.
func (h *hindsight) answers(name change.TableName, order uint64) bool {
	if h == nil || order >= h.read {
		return false
	}
	asked, exists := h.asked[name]
	return asked || !exists
}

var errNoServer = errors.New("there is no server to ask")

const giveSchemaFile = "begin again with --with schema=FILE, a `mysqldump --no-data` from before then"

// learn gives an unknown table the catalogue's schema, if that has not changed since the cursor, and says why not
// otherwise. Since that takes a scan of the log, it does the same for the other captured tables that are unknown.
func (d *decoder) learn(name change.TableName) (obstacle, err error) {
	l, name := d.log, d.log.fold(name)
	if l.offline {
		return fmt.Errorf("%w: %s", errNoServer, giveSchemaFile), nil
	}
	wanted := func(other change.TableName, _ bool) bool {
		return l.fold(other) == name || l.selects(other) && !d.known.Table(other).IsKnown()
	}
	h := d.hindsight
	if !h.answers(name, d.txn.Order) {
		if h, err = l.lookBack(d.ctx, d.Position(), wanted); err != nil {
			return nil, err
		}
		d.hindsight = h
	}
	// DDL that was logged while the catalogue was being read is later than the cursor, so its table is left out.
	for _, t := range h.tables {
		if h.last[l.fold(t.TableName())] <= d.txn.Order && wanted(t.TableName(), true) {
			d.adopt(t.Clone())
		}
	}
	switch {
	case d.known.Table(name).IsKnown():
		return nil, nil
	case !slices.ContainsFunc(h.tables, func(t *schema.Table) bool { return l.fold(t.TableName()) == name }):
		return change.Configf("user %s cannot see it, or it is gone: GRANT SELECT on it", l.user), nil
	}
	return fmt.Errorf("later DDL has changed it, so the catalogue's is of no use: %s", change.StartAgain), nil
}

func (d *decoder) adopt(t *schema.Table) {
	if d.known.Add(t); d.watch.learned != nil {
		d.watch.learned(t)
	}
}

// notes is what the archiver learned in one file, from the open transaction on.
type notes struct {
	file    string
	learned []archive.Learned
}

// recall takes up, at a transaction's start, what the archiver learned there: the server may no longer be able to say.
func (d *decoder) recall() error {
	n := &d.notes
	if n.file != d.file {
		x, err := d.log.indexOf(d.file)
		if *n = (notes{file: d.file}); x != nil && err == nil {
			n.learned = x.Learned
		} else if d.log.offline {
			return err
		}
	}
	for ; len(n.learned) > 0 && n.learned[0].Offset <= d.txn.start; n.learned = n.learned[1:] {
		t := new(schema.Table)
		if n.learned[0].Offset < d.txn.start || json.Unmarshal(n.learned[0].Table, t) != nil {
			continue
		}
		if old := d.known.Table(t.TableName()); !old.IsKnown() || d.log.offline && slices.Equal(shapeOf(old), shapeOf(t)) {
			d.adopt(t)
			d.tables.forget()
			clear(d.audited)
		}
	}
	return nil
}
