package database

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// cascadeDialect is what it takes to do the work of the source's foreign keys.
type cascadeDialect interface {
	// ownKey returns a query for whether the target's foreign keys from a column to a table act on deletes, and on updates.
	ownKey(child, parent change.TableName, column string) string
	// comparer returns what makes the SQL for a column, and for a value, compare as under one of the source's collations.
	comparer(ctx context.Context, to *column, collation string) (ofColumn, ofValue func(string) string, err error)
	// literalOf is the SQL that gives a column's value as a literal, or NULL.
	literalOf(from *column) string
	// indexReferences returns the job that indexes what comparer makes of some columns, or nil if there is such an index.
	indexReferences(ctx context.Context, l *layout, v *version, places []int, collations []string) func() error
}

// link is one of the source's cascading keys, between two tables of the target.
type link struct {
	*change.Cascade
	child *table
	// target is the child as an UPDATE or DELETE has it, and columns are its quoted referring ones.
	target, doing string
	columns       []string
	// compared has those as a condition does, and ofValue makes a literal fit for each.
	compared []string
	ofValue  []func(string) string
	// stamped has the assignments that keep MySQL from stamping a row with the time.
	stamped []string
	// literals reads the referenced columns from the parent.
	literals []string
	// ownDelete and ownUpdate say that the target has such a key itself.
	ownDelete, ownUpdate bool
	// onward has the keys that refer to the child.
	onward []*link
	// detaches says that a delete may set to NULL a column that is itself referred to, and so spare rows from a later one.
	detaches bool
}

// rootLink is a link from the table whose change is logged.
type rootLink struct {
	*link
	fields []*field
}

// withLinks returns a plan that has its version's cascades, for the tables as the target has them now.
func (w *writer) withLinks(p *plan, view *change.View) (*plan, error) {
	linked := *p
	linked.links, linked.reached, linked.linkedAt = nil, nil, w.reshapings
	var all []*link
	reached := append(change.Descendants(p.source.Cascades, p.source.TableName), p.source.TableName)
	for i := range p.source.Cascades {
		if key := &p.source.Cascades[i]; slices.Contains(reached, key.Parent) {
			if k, err := w.newLink(key); err != nil {
				return nil, err
			} else if k != nil {
				all = append(all, k)
			}
		}
	}
	var detaches bool
	for _, k := range all {
		k.onward = slices.DeleteFunc(slices.Clone(all), func(next *link) bool { return next.Parent != k.Child })
		detaches = detaches || k.OnDelete == change.SetNull && k.onwardRipples(k.nulls(), false) != nil
	}
	for _, k := range all {
		k.detaches = detaches
		if linked.reached = append(linked.reached, k.child); k.Parent != p.source.TableName {
			continue
		}
		root := rootLink{link: k}
		for _, name := range k.ParentColumns {
			place := p.source.Find(name)
			if i := slices.IndexFunc(p.fields, func(f *field) bool { return f.place == place }); i >= 0 && !isAltered(view, place) {
				root.fields = append(root.fields, p.fields[i])
			}
		}
		if len(root.fields) == len(k.ParentColumns) {
			linked.links = append(linked.links, root)
		} else {
			w.warnOfCascade(k.Cascade, concealed)
		}
	}
	return &linked, nil
}

func isAltered(view *change.View, place int) bool {
	return view != nil && (place >= len(view.Shown) || view.Shown[place].Masked || view.Shown[place].TruncatedTo != nil)
}

const concealed = "its columns are masked, truncated or excluded"

// newLink returns nil if the target lacks one of the tables, or the values that join them.
func (w *writer) newLink(key *change.Cascade) (*link, error) {
	parent, child := w.table(w.sink.targetName(key.Parent)), w.table(w.sink.targetName(key.Child))
	if err := cmp.Or(w.checkName(child, key.Child), w.look(parent), w.look(child)); err != nil || parent.layout == nil || child.layout == nil {
		return nil, err
	}
	if child.layout.obstacle != nil {
		return nil, child.layout.obstacle
	}
	dialect, bare := w.ddl.(cascadeDialect), newBarePlan(w.rows, child)
	k := &link{Cascade: key, child: child, target: bare.target, doing: bare.doing}
	var to *column
	for i, name := range key.ChildColumns {
		from := parent.trueColumn(key.ParentColumns[i])
		if to = child.trueColumn(name); from == nil || to == nil {
			w.warnOfCascade(key, concealed)
			return nil, nil
		}
		ofColumn, ofValue, err := dialect.comparer(w.life, to, key.Collations[i])
		if err != nil {
			return nil, err
		}
		k.columns, k.literals = append(k.columns, w.rows.quote(to.Name)), append(k.literals, dialect.literalOf(from))
		k.compared, k.ofValue = append(k.compared, ofColumn(k.columns[i])), append(k.ofValue, ofValue)
	}
	for _, c := range child.layout.columns {
		if name := w.rows.quote(c.Name); c.stamps && !slices.Contains(k.columns, name) {
			k.stamped = append(k.stamped, name+" = "+name)
		}
	}
	if !parent.layout.cascadesDeletes && parent.layout.cascadesUpdates == nil {
		return k, nil
	}
	rows, err := w.ddl.query(w.life, "read the target's foreign keys", dialect.ownKey(child.name, parent.name, to.Name))
	for _, row := range rows {
		k.ownDelete, k.ownUpdate = k.ownDelete || row[0] == "1", k.ownUpdate || row[1] == "1"
	}
	return k, err
}

// trueColumn returns the column that has the values of one of MySQL's as they are, or nil.
func (t *table) trueColumn(name string) *column {
	if t.shape != nil {
		known := t.shape.find(func(c shapeColumn) bool { return strings.EqualFold(c.Name, name) })
		if known == nil || known.Altered {
			return nil
		}
		name = known.Name
	}
	return t.layout.column(name)
}

func (w *writer) warnOfCascade(key *change.Cascade, because string) {
	if _, warned := w.unfollowed.LoadOrStore([2]change.TableName{key.Parent, key.Child}, true); !warned {
		w.sink.config.Logger.Warn("the server does not log the rows that a foreign key's CASCADE or SET NULL changes, and the feed cannot find them, "+
			"so the table will drift until `tailrace verify --repair`", "table", key.Child, "parent", key.Parent, "because", because)
	}
}

// indexCascades spares each cascade into a table a scan of it.
func (w *writer) indexCascades(d *change.Delivery, t *table, v *version) error {
	for _, key := range v.Cascades {
		var places []int
		for _, name := range key.ChildColumns {
			places = append(places, v.Find(name))
		}
		if key.Child != v.TableName || slices.Contains(places, -1) {
			continue
		}
		switch job := w.ddl.(cascadeDialect).indexReferences(w.life, t.layout, v, places, key.Collations); {
		case job == nil:
		case t.shape.Created:
			if err := w.alter(d, job, t); err != nil {
				return err
			}
			if err := w.look(t); err != nil {
				return err
			}
		case !t.layout.finds(key.ChildColumns) && t.plans == nil:
			w.sink.config.Logger.Warn("the target's table has no index on a foreign key of the source's, so each cascade reads all of it: add one", "table", t.name, "columns", key.ChildColumns)
		}
	}
	return nil
}

// plainIndex is indexReferences for columns that are compared as they are.
func plainIndex(ctx context.Context, d tableDialect, l *layout, v *version, places []int) func() error {
	source, keyed := *v.Table, *v
	source.Key, keyed.Table = places, &source
	names := keyed.KeyNames()
	if slices.ContainsFunc(l.indexes, func(i index) bool {
		return l.covers(index{columns: i.columns[:min(len(names), len(i.columns))]}, names)
	}) {
		return nil
	}
	return func() error { return d.index(ctx, l.name, &keyed, false) }
}
