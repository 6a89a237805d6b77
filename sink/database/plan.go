package database

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// table is one of the target's, as the writer knows it.
type table struct {
	name change.TableName
	// shape is nil unless the feed has written to it, and layout until this connection has looked at it.
	shape  *shape
	layout *layout
	// plans has those for its latest versions: a copy and the log each have their own.
	plans []*plan
}

func (w *writer) table(name change.TableName) *table {
	t := w.tables[name]
	if t == nil {
		t = &table{name: name}
		w.tables[name] = t
	}
	return t
}

// plan is how the rows of one version of a table are written. It never changes.
type plan struct {
	source *change.Table
	table  *table
	doing  string
	// name is quoted, target is that as an UPDATE or DELETE has it, and columns lists the written ones.
	name, target, columns string

	// written leaves out what the target generates, and stored also what the source does not store.
	written, stored, key []*field
	// guarded has the fields with values that may not fit.
	guarded, guardedKey []*field
	sequenced           []*field
	defaults            change.Batch

	// bag says that no key tells the rows apart, at least within a transaction.
	bag bool
	// upserts says that an INSERT can replace the row that has its key, and updates that an UPDATE can.
	upserts, updates bool
	// hasOwnColumns says that the target has values which are not the source's, and hasOtherUniques such indexes.
	hasOwnColumns, hasOtherUniques bool

	cascadesDeletes bool
	cascadesUpdates []int

	// fields has one for each of the source's columns.
	fields []*field
	// links has the source's cascading keys to the table, and reached all that they lead to, as of so many reshapings.
	links    []rootLink
	reached  []*table
	linkedAt int
}

// field leads from a column of the source to one of the target.
type field struct {
	change.Column
	place int
	to    *column
	// name is quoted.
	name  string
	inKey bool
	// origin is the Kind of the source.
	origin string
	// omitted is the value of the column in an insert that leaves it out. It is a value of the plan's defaults.
	omitted change.Value

	// text appends a value as the target reads it from a string.
	text func(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte
	// guards each say what is wrong with a value, if anything.
	guards []guard
	// binary is PostgreSQL's, and may be nil.
	binary binaryWriter
	// form is MySQL's kind of literal.
	form literalForm
}

func (f *field) appendText(dst []byte, row image) []byte {
	return f.text(dst, row.batch, &f.Column, row.values[f.place])
}

// isSet reports whether an update that keeps the key sets the field.
func (f *field) isSet() bool { return !f.inKey && !f.to.fixed }

func newField(d conn, c change.Column, origin string, to *column) (*field, error) {
	f := &field{Column: c, to: to, name: d.quote(to.Name), origin: origin, text: sqlliteral.Text}
	return f, d.bind(f)
}

func (w *writer) newPlan(t *table, v *version) (*plan, error) {
	c, l, origin := w.rows, t.layout, w.sink.config.Source.Kind
	if l.obstacle != nil {
		return nil, l.obstacle
	}
	p := newBarePlan(c, t)
	p.source, p.key = v.Table, make([]*field, len(v.Key))
	var names []string
	for i, from := range v.columns {
		to := l.column(from.Name)
		if to == nil {
			return nil, change.Configf("table %s in the target has no column %s, and schema.evolution=none: add the column, or leave it out with column.exclude.list", t.name, from.Name)
		}
		f, err := newField(c, from.Column, origin, to)
		if err != nil {
			return nil, change.Configf("column %s of table %s has type %s in the target, %w: change it there to %s", to.Name, t.name, to.SQLType, err, from.declared)
		}
		f.place, f.inKey, f.omitted = i, from.inKey, omittedValue(&p.defaults, &from.Column, origin)
		if p.add(f); !to.Generated {
			names = append(names, f.name)
		}
	}
	if p.columns = strings.Join(names, ","); len(p.key) == 0 {
		p.key = nil
	}
	for _, own := range l.columns {
		if own.Generated || slices.ContainsFunc(p.written, func(f *field) bool { return f.to == own }) {
			continue
		}
		if p.hasOwnColumns = true; !own.Nullable && !own.hasDefault {
			return nil, change.Configf("column %s of table %s in the target is NOT NULL, and the source has no values for it: give it a default, or drop it", own.Name, t.name)
		}
	}
	key := v.KeyNames()
	immutable := slices.ContainsFunc(p.written, func(f *field) bool { return f.to.fixed && !f.inKey })
	p.bag = p.key == nil || v.KeyDeferrable
	p.upserts, p.updates = l.identifies(key) && !immutable, slices.ContainsFunc(p.written, (*field).isSet) && !immutable
	p.hasOtherUniques = slices.ContainsFunc(l.indexes, func(i index) bool { return i.unique && !l.covers(i, key) })
	if origin == change.MySQL { // whose log lacks what its foreign keys do
		p.cascadesDeletes = l.cascadesDeletes
		for _, name := range l.cascadesUpdates {
			if i := v.Find(name); i >= 0 {
				p.cascadesUpdates = append(p.cascadesUpdates, i)
			}
		}
	}
	return p, nil
}

// newBarePlan returns one that is good for a truncate.
func newBarePlan(c conn, t *table) *plan {
	name := quoteTable(c, t.name)
	return &plan{table: t, doing: "write to table " + t.name.String() + " in the target", name: name, target: t.layout.only + name}
}

func (p *plan) add(f *field) {
	p.fields = append(p.fields, f)
	if f.inKey {
		if p.key[slices.Index(p.source.Key, f.place)] = f; f.guards != nil {
			p.guardedKey = append(p.guardedKey, f)
		}
	}
	if f.to.Generated {
		return
	}
	if p.written = append(p.written, f); !f.Virtual {
		p.stored = append(p.stored, f)
	}
	if f.guards != nil {
		p.guarded = append(p.guarded, f)
	}
	if f.to.sequence != "" && (f.Type == change.Int || f.Type == change.Uint) {
		p.sequenced = append(p.sequenced, f)
	}
}

// omittedValue is NotLogged where it is not known.
func omittedValue(b *change.Batch, c *change.Column, origin string) (v change.Value) {
	switch {
	case c.Virtual:
		v.Kind = change.Null
	case origin != change.MySQL || c.Computed || c.DefaultIsCall:
	case c.Default != nil:
		if parsed, err := b.Parse(c, []byte(*c.Default)); err == nil {
			v = parsed
		}
	case c.Nullable:
		v.Kind = change.Null
	}
	return v
}

// cascades reports whether the source's foreign keys may have acted on a change, as the target's will.
func (p *plan) cascades(b *change.Batch, row *change.Row) bool {
	if row.Unchecked || row.Op != change.Update {
		return !row.Unchecked && row.Op == change.Delete && p.cascadesDeletes
	}
	before, after := b.Image(row.Before), b.Image(row.After)
	for _, i := range p.cascadesUpdates {
		if after[i].Kind != change.NotLogged && (before == nil || !b.Equal(before[i], after[i])) {
			return true
		}
	}
	return false
}

// planRows follows a delivery's schema changes, and finds the plan for each of its rows. It comes before any of them is
// written, so that all that was can be committed with its checkpoint.
func (w *writer) planRows(d *change.Delivery) ([]rowChange, error) {
	if err := w.prepare(d); err != nil {
		return nil, err
	}
	changes := w.planned[:0]
	var p *plan
	var last *change.Table
	var tables []*table
	for i := range d.Batch.Rows {
		row := &d.Batch.Rows[i]
		var err error
		switch {
		case row.Op == change.Emit, row.Table.Name == stateTable:
			continue
		case row.Op == change.DDL:
			p, last, err = nil, nil, w.followStatement(d, row)
		case row.Op == change.Truncate && (len(row.Table.Columns) == 0 || d.Batch.Txns[row.Txn].Copied):
			p, err = w.planTruncate(d, row.Table)
			last = nil
		case row.Table != last:
			p, err = w.planOf(d, row)
			last = row.Table
		}
		if err != nil {
			return nil, err
		}
		if p != nil {
			if changes = append(changes, rowChange{d, p, i}); len(tables) == 0 || tables[len(tables)-1] != p.table {
				tables = append(append(tables, p.reached...), p.table)
			}
		}
	}
	for _, t := range tables {
		w.touched[t] = true
	}
	w.planned = changes
	return changes, nil
}

const plansKept = 16

func (w *writer) planOf(d *change.Delivery, row *change.Row) (*plan, error) {
	t := w.table(w.sink.targetName(row.Table.TableName))
	if i := slices.IndexFunc(t.plans, func(p *plan) bool { return p.source == row.Table }); i >= 0 {
		p := t.plans[i]
		if p.source.Cascades == nil || p.linkedAt == w.reshapings {
			return p, nil
		}
		p, err := w.withLinks(p, row.View)
		if err == nil {
			t.plans[i] = p
		}
		return p, err
	}
	v, err := w.followVersion(d, row, t)
	if err != nil {
		return nil, err
	}
	p, err := w.newPlan(t, v)
	if err == nil && v.Cascades != nil {
		p, err = w.withLinks(p, row.View)
	}
	if err != nil {
		return nil, err
	}
	t.plans = append(t.plans[max(len(t.plans)+1-plansKept, 0):], p)
	return p, nil
}

// planTruncate is for a row whose version of the table may be ahead of the log's. It returns nil if there is no table.
// What has been dropped by hand can be made again from there on, and a key that the old rows did not allow.
func (w *writer) planTruncate(d *change.Delivery, source *change.Table) (_ *plan, err error) {
	t := w.table(w.sink.targetName(source.TableName))
	if err = cmp.Or(w.followOID(d, source, t), w.checkName(t, source.TableName)); err == nil {
		err = w.look(t)
	}
	if err != nil || t.shape == nil && t.layout == nil {
		return nil, err
	}
	t.plans = nil
	if err := w.forgetDropped(t); err != nil || t.layout == nil {
		return nil, err
	}
	if t.layout.obstacle != nil {
		return nil, fmt.Errorf("empty table %s: %w", t.name, t.layout.obstacle)
	}
	return newBarePlan(w.rows, t), nil
}
