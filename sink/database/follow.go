package database

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// prepare does what must come before a delivery's own work.
func (w *writer) prepare(d *change.Delivery) error {
	for _, t := range w.misplaced {
		if err := w.move(d, t, w.table(w.sink.targetName(t.shape.Source)), t.shape.Source); err != nil {
			return err
		}
	}
	w.misplaced = nil
	if txns := d.Batch.Txns; w.sink.reshaping != "" && txns[0].Begins && string(d.Batch.Bytes(txns[0].ID)) == w.sink.reshaping {
		return d.CommitEarlier()
	}
	return nil
}

// followStatement takes a DDL row. It drops and renames only tables that the feed has written.
func (w *writer) followStatement(d *change.Delivery, row *change.Row) error {
	s, name := row.Schema, row.Table.TableName
	if w.sink.config.Frozen {
		return nil
	}
	t := w.table(w.sink.targetName(name))
	switch {
	case s.Discards && name.Name == "":
		for _, t := range slices.Collect(maps.Values(w.tables)) {
			if t.shape != nil && t.shape.Source.Schema == name.Schema {
				if err := w.drop(d, t); err != nil {
					return err
				}
			}
		}
		return nil
	case s.Kind == change.OtherStatement:
		return nil
	case (s.Kind == change.DropTable || s.Discards) && t.holds(name):
		if err := w.drop(d, t); err != nil {
			return err
		}
	case s.Previous.Name != "" && row.Table.OID == 0:
		from := w.table(w.sink.targetName(s.Previous))
		if from.holds(s.Previous) && s.CutsOver { // the migration's copy has the same rows, and is about to take the name
			return nil
		} else if from.holds(s.Previous) {
			if err := w.move(d, from, t, name); err != nil {
				return err
			}
		}
	}
	if s.Kind == change.DropTable || len(row.Table.Columns) == 0 {
		return nil
	}
	_, err := w.followVersion(d, row, t)
	return err
}

func (t *table) holds(source change.TableName) bool {
	return t.shape != nil && t.shape.Source == source
}

func (w *writer) checkName(t *table, source change.TableName) error {
	switch {
	case w.sink.captures(t.name):
		return loopError("table " + t.name.String())
	case t.shape != nil && !t.holds(source):
		return change.Configf("tables %s and %s would both be %s in the target: keep them apart with --with schema.map=%s:NAME, or leave one out with --tables",
			t.shape.Source, source, t.name, source.Schema)
	}
	return nil
}

// look waits for the session, and describes a table unless that has been done.
func (w *writer) look(t *table) (err error) {
	if err = w.drain(); err != nil || t.layout != nil {
		return err
	}
	if t.layout, err = w.ddl.describe(w.life, t.name); err != nil || t.layout == nil || t.shape == nil || t.shape.Next == nil {
		return err
	}
	settled := *t.shape
	if settled.Stamp != t.layout.stamp {
		settled = *settled.Next
	}
	settled.Next, settled.Stamp = nil, ""
	return w.save(t, &settled)
}

// alter runs DDL. In MySQL that is on a session of its own, which would wait for the locks of the open transaction, and it
// lasts whether or not that commits. So the transaction is first committed if it concerns the tables, or if that is harmless.
func (w *writer) alter(d *change.Delivery, job func() error, tables ...*table) (err error) {
	if w.ddl == w.rows {
		err = w.undoingFaults(job)
	} else {
		concerned := slices.ContainsFunc(tables, func(t *table) bool {
			return w.touched[t] || t.layout != nil && (t.layout.related || d.Batch.Txns[0].Begins)
		})
		txn := &d.Batch.Txns[0]
		if id := string(d.Batch.Bytes(txn.ID)); concerned && !txn.Begins && w.sink.config.Source.Kind == change.Postgres && w.sink.reshaping != id {
			w.sink.reshaping = id
			return change.Transientf("table %s has changed in the middle of transaction %s, which is read again so that no part of it is committed alone", tables[0].name, id)
		} else if concerned {
			err = d.CommitEarlier()
		}
		if err == nil {
			err = job()
		}
	}
	w.reshapings++
	for _, t := range tables {
		t.layout, t.plans, w.touched[t] = nil, nil, true
	}
	return err
}

func (w *writer) drop(d *change.Delivery, t *table) error {
	if err := w.look(t); err != nil {
		return err
	}
	return w.alter(d, func() error {
		if err := execute(w.life, w.ddl, "drop table "+t.name.String()+" in the target", "DROP TABLE IF EXISTS "+quoteTable(w.ddl, t.name)); err != nil {
			return err
		}
		return w.save(t, nil)
	}, t)
}

// move renames a table, unless the target has one of the new name: the source then copies the rows to that.
func (w *writer) move(d *change.Delivery, from, to *table, source change.TableName) error {
	if err := cmp.Or(w.look(from), w.look(to)); err != nil {
		return err
	}
	moved := *from.shape
	moved.Source, moved.Target = source, to.name
	switch {
	case from == to:
		return w.save(to, &moved)
	case from.layout != nil && to.layout != nil, from.layout == nil && to.layout == nil, w.sink.captures(to.name):
		return nil
	}
	return w.alter(d, func() (err error) {
		if from.layout != nil { // or else a crash has come between the two steps
			if err = w.ddl.createSchema(w.life, to.name.Schema); err == nil {
				err = w.ddl.rename(w.life, from.name, to.name)
			}
		}
		if err == nil {
			err = w.save(to, &moved)
		}
		if err == nil {
			err = w.save(from, nil)
		}
		return err
	}, from, to)
}

// followOID takes a PostgreSQL table that may have had its rows in another of the target's. That one moves if it can, and is
// otherwise left behind.
func (w *writer) followOID(d *change.Delivery, source *change.Table, t *table) error {
	from := w.byOID[source.OID]
	if from == nil || w.sink.config.Frozen {
		return nil
	}
	if !t.holds(source.TableName) && (t.shape == nil || from == t) {
		if err := w.move(d, from, t, source.TableName); err != nil {
			return err
		}
	}
	if from == t || from.shape == nil {
		return nil
	}
	if err := w.look(from); err != nil {
		return err
	}
	left := *from.shape
	left.Left = true
	return w.save(from, &left)
}

// followVersion makes a table fit for the rows of a version.
func (w *writer) followVersion(d *change.Delivery, row *change.Row, t *table) (v *version, err error) {
	config, name := &w.sink.config, row.Table.TableName
	if err = cmp.Or(w.followOID(d, row.Table, t), w.checkName(t, name)); err == nil {
		err = w.look(t)
	}
	if err == nil && w.recopying[name] {
		err = w.forgetDropped(t)
	}
	if err == nil {
		v, err = newVersion(row, config.Source.Kind, t.shape)
	}
	if err == nil {
		v.unique, err = w.ddl.declare(w.life, v)
	}
	if err != nil {
		return nil, err
	}
	v.unique = v.unique && len(v.Key) > 0 && !v.KeyDeferrable
	created := row.Op == change.DDL && row.Schema.Kind == change.CreateTable
	switch {
	case config.Frozen && t.layout == nil:
		return nil, change.Configf("the target has no table %s, and schema.evolution=none: create it, or leave %s out with --tables", t.name, name)
	case config.Frozen:
		return v, w.save(t, v.shape(t.name))
	case t.layout == nil && t.shape != nil && !created:
		return nil, t.shape.droppedError("table " + t.name.String())
	case t.layout == nil:
		err = w.create(d, t, v)
	default:
		err = w.evolve(d, row, t, v)
	}
	if err == nil {
		err = w.look(t)
	}
	if err == nil && t.layout == nil {
		err = change.Transientf("table %s has been dropped in the target as it was being set up", t.name)
	}
	if err == nil && t.shape.Unkeyed {
		err = cmp.Or(w.addKey(d, t, v), w.look(t))
	}
	if err == nil {
		err = w.indexCascades(d, t, v)
	}
	return v, err
}

func (w *writer) create(d *change.Delivery, t *table, v *version) error {
	w.sink.config.Logger.Debug("creating", "table", t.name)
	return w.alter(d, func() (err error) {
		if err = w.ddl.createSchema(w.life, t.name.Schema); err == nil {
			err = w.ddl.create(w.life, t.name, v)
		}
		if err != nil {
			return err
		}
		made := v.shape(t.name)
		made.Created = true
		return w.save(t, made)
	}, t)
}

func (w *writer) evolve(d *change.Delivery, row *change.Row, t *table, v *version) error {
	var event string
	if row.Op == change.DDL {
		event = fmt.Sprintf("%s %d", d.Batch.Bytes(d.Batch.Txns[row.Txn].ID), row.Ordinal)
	}
	known, l := t.shape, t.layout
	if known == nil {
		known = &shape{Source: v.TableName, Target: t.name}
		if key := v.KeyNames(); key != nil && !l.finds(key) {
			w.sink.config.Logger.Warn("the target's table has no index on its key, so each update and delete reads all of it: add one", "table", t.name, "key", key)
		}
	}
	statement := row.Schema
	if event == known.Applied {
		statement = nil
	}
	for setAside := false; ; setAside = true {
		a, next, err := compare(w.ddl, known, l, v, statement, setAside)
		if err != nil {
			return err
		} else if a.isEmpty() {
			return w.save(t, next)
		}
		next.Applied, t.layout = cmp.Or(event, next.Applied), l
		err = w.alter(d, func() (err error) {
			if w.ddl != w.rows {
				intent := *known
				intent.Next, intent.Stamp = next, l.stamp
				err = w.save(t, &intent)
			}
			if err == nil {
				err = w.ddl.alter(w.life, l, a)
			}
			if err != nil {
				return err
			}
			return w.save(t, next)
		}, t)
		if isFault(err) && !setAside && a.retypes {
			continue
		}
		if err == nil {
			w.reportAltered(t, a)
		}
		return err
	}
}

func (w *writer) reportAltered(t *table, a *alteration) {
	logger := w.sink.config.Logger
	logger.Info("altered", "table", t.name)
	for _, name := range a.kept {
		logger.Warn("the target keeps a column that the source no longer has in that form: drop it once its values are of no more use", "table", t.name, "column", name)
	}
}

// addKey gives a table the index for a new key. Its old rows may not allow a primary key until it has been copied again.
func (w *writer) addKey(d *change.Delivery, t *table, v *version) error {
	key, l, next := v.KeyNames(), t.layout, *t.shape
	if next.Unkeyed = false; v.unique && !l.identifies(key) {
		err := w.alter(d, func() error { return w.ddl.index(w.life, t.name, v, true) }, t)
		if next.Unkeyed = isFault(err); next.Unkeyed {
			w.sink.config.Logger.Warn("the table's rows do not allow its new primary key until it has been copied again", "table", t.name, "cause", err)
		} else if err != nil {
			return err
		}
	}
	plain := slices.IndexFunc(l.indexes, func(i index) bool { return !i.unique && l.covers(i, key) })
	var err error
	switch needed := key != nil && (next.Unkeyed || !v.unique); {
	case needed && !l.finds(key):
		err = w.alter(d, func() error { return w.ddl.index(w.life, t.name, v, false) }, t)
	case !needed && plain >= 0 && t.layout == nil:
		err = w.alter(d, func() error { return w.ddl.alter(w.life, l, &alteration{dropsIndex: &l.indexes[plain]}) }, t)
	}
	if err != nil {
		return err
	}
	return w.save(t, &next)
}
