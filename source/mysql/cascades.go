package mysql

import (
	"errors"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

func (l *log) logsCascades() bool { return l.variables["innodb_native_foreign_keys"] == "OFF" }

// carries reports whether the sink is told of a key, and does what it does.
func (l *log) carries(key schema.ForeignKey) bool {
	return l.config.Cascades && key.Acts() && !l.logsCascades() && l.selects(key.Parent)
}

// drifts reports whether a foreign key changes a table's rows in a way that the sink may not hear of.
func (l *log) drifts(t *schema.Table) bool {
	return !l.logsCascades() && (len(t.Cascades) > 0 || slices.ContainsFunc(t.ForeignKeys, func(key schema.ForeignKey) bool { return key.Acts() && !l.carries(key) }))
}

// versionOf is tableOf with the cascades at the cursor.
func (d *decoder) versionOf(t *schema.Table) (*change.Table, error) {
	table, err := d.log.tableOf(t)
	if err != nil || !d.log.config.Cascades {
		return table, err
	}
	for reached, i := []*schema.Table{t}, 0; i < len(reached); i++ {
		for _, child := range d.known.Children(reached[i].TableName()) {
			if child.Role != "" || !d.log.selects(child.TableName()) || child.TableName() == t.TableName() {
				continue
			}
			before := len(table.Cascades)
			if err := d.addCascades(table, child, reached[i]); err != nil {
				return nil, err
			}
			if len(table.Cascades) > before && !slices.Contains(reached, child) {
				reached = append(reached, child)
			}
		}
	}
	return table, d.addCascades(table, t, nil)
}

// addCascades adds a child's keys to one parent, or with nil to any.
func (d *decoder) addCascades(to *change.Table, child, parent *schema.Table) error {
	for _, key := range child.ForeignKeys {
		referred := d.known.Table(key.Parent)
		if referred != nil && len(key.ParentColumns) == 0 {
			key.ParentColumns = referred.Key()
		}
		if referred == nil || !d.log.carries(key) || len(key.Columns) != len(key.ParentColumns) || parent != nil && referred.TableName() != parent.TableName() {
			continue
		}
		collations, err := d.collationsOf(child, key.Columns)
		if err == nil && collations == nil { // the parent's must be the same
			collations, err = d.collationsOf(referred, key.ParentColumns)
		}
		if err != nil {
			return err
		} else if collations == nil {
			collations = make([]string, len(key.Columns))
		}
		to.Cascades = append(to.Cascades, change.Cascade{
			Parent: referred.TableName(), Child: child.TableName(), ParentColumns: key.ParentColumns, ChildColumns: key.Columns,
			Collations: collations, OnDelete: key.OnDelete, OnUpdate: key.OnUpdate,
		})
	}
	return nil
}

// collationsOf asks the catalogue, since the dictionary has none. A column keeps its own for as long as it is in a foreign key.
// It returns nil if one is no longer there.
func (d *decoder) collationsOf(t *schema.Table, columns []string) ([]string, error) {
	collations := make([]string, len(columns))
	for i, name := range columns {
		if d.log.offline || !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Charset != "" && strings.EqualFold(c.Name, name) }) {
			continue
		}
		rows, err := d.log.query(d.ctx, "read the collations of "+t.TableName().String(), "show full columns from "+sqlliteral.MySQLTable(t.TableName()))
		if err = d.log.staleIfGone(t.TableName(), err); err != nil && !errors.Is(err, change.ErrStale) && !isDenied(err) {
			return nil, err
		}
		at := slices.IndexFunc(rows, func(row []string) bool { return strings.EqualFold(row[0], name) })
		if at < 0 {
			return nil, nil
		}
		collations[i] = rows[at][2]
	}
	return collations, nil
}

// forgetCascades ends the versions whose cascades depend on a table that has changed: as it was, and as it is.
func (d *decoder) forgetCascades(changed change.TableName) {
	if !d.log.config.Cascades {
		return
	}
	concerned := []change.TableName{changed}
	if t := d.known.Table(changed); t != nil {
		for _, key := range t.ForeignKeys {
			concerned = append(concerned, d.known.Folded(key.Parent))
		}
	}
	for _, child := range d.known.Children(changed) {
		delete(d.captured, d.known.Folded(child.TableName()))
	}
	for name, captured := range d.captured {
		if slices.Contains(concerned, name) || slices.ContainsFunc(captured.table.Cascades, func(key change.Cascade) bool {
			return slices.Contains(concerned, d.known.Folded(key.Child))
		}) {
			delete(d.captured, name)
		}
	}
}
