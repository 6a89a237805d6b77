package schema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// ForeignKey is one of a table's. Those that change no rows matter only for the names that they take.
type ForeignKey struct {
	Name    string           `json:"name"`
	Columns []string         `json:"columns"`
	Parent  change.TableName `json:"parent"`
	// ParentColumns is empty where MySQL takes the parent's primary key.
	ParentColumns []string      `json:"parent_columns"`
	OnDelete      change.Action `json:"on_delete,omitempty"`
	OnUpdate      change.Action `json:"on_update,omitempty"`
}

// Acts reports whether the key changes its table's rows.
func (k ForeignKey) Acts() bool { return k.OnDelete != "" || k.OnUpdate != "" }

// references reads what follows a foreign key's own columns. A parent without a database is left so.
func (p *parser) references(name string, columns []string) ForeignKey {
	p.expect("REFERENCES")
	key, database := ForeignKey{Name: name, Columns: columns}, p.Database
	p.Database = ""
	key.Parent, p.Database = p.table(), database
	if p.at("(") {
		var parent Index
		p.indexParts(&parent)
		key.ParentColumns = parent.Columns
	} else if p.MariaDB {
		key.ParentColumns = columns
	}
	if p.take("MATCH") {
		p.next()
	}
	for p.at("ON DELETE", "ON UPDATE") {
		action := &key.OnUpdate
		if p.which("ON DELETE", "ON UPDATE") == "ON DELETE" {
			action = &key.OnDelete
		}
		if *action = change.Action(p.which("CASCADE", "SET NULL")); *action == "" && !p.take("RESTRICT", "NO ACTION", "SET DEFAULT") {
			p.stumble()
		}
	}
	return key
}

// madeUp joins a table's name and a number, in the name that the server gives a key.
const madeUp = "_ibfk_"

func (t *Table) numberOf(key ForeignKey) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(key.Name, t.Name+madeUp)) // any other name counts as 0
	return n
}

func (a *alteration) dropForeignKey(name string) {
	// MariaDB 12 makes up only the number.
	if i := slices.IndexFunc(a.old.ForeignKeys, func(k ForeignKey) bool { return hasName([]string{name, a.old.Name + madeUp + name}, k.Name) }); i >= 0 {
		a.droppedKeys = append(a.droppedKeys, a.old.ForeignKeys[i].Name)
		return
	}
	i := slices.IndexFunc(a.cascades, func(n string) bool { return strings.EqualFold(n, name) })
	if i < 0 && strings.Contains(name, madeUp) {
		i = slices.Index(a.cascades, "")
	}
	if i >= 0 {
		a.cascades = slices.Delete(a.cascades, i, i+1)
	}
}

// foreignKeysOf returns those of the table's next version.
func (a *alteration) foreignKeysOf(t *Table) (keys []ForeignKey) {
	last := 0
	for _, key := range a.old.ForeignKeys {
		if last = max(last, t.numberOf(key)); !hasName(a.droppedKeys, key.Name) {
			key.Columns = a.renamed(key.Columns)
			keys = append(keys, key)
		}
	}
	for _, key := range a.foreignKeys {
		if key.Parent.Schema = cmp.Or(key.Parent.Schema, t.Database); key.Name == "" {
			last++
			key.Name = t.Name + madeUp + strconv.Itoa(last)
		}
		if !slices.ContainsFunc(keys, func(k ForeignKey) bool { return strings.EqualFold(k.Name, key.Name) }) {
			keys = append(keys, key)
		}
	}
	return keys
}

// renamed returns the names that columns have after the alteration.
func (a *alteration) renamed(columns []string) []string {
	columns = slices.Clone(columns)
	for i, name := range columns {
		for _, e := range a.edits {
			if !strings.EqualFold(e.old, name) {
				continue
			}
			if columns[i] = cmp.Or(e.rename, name); e.definition != nil {
				columns[i] = e.definition.name
			}
		}
	}
	return columns
}

// renameKeys gives the keys whose names were made from the table's old one its new one.
func (t *Table) renameKeys(old string) {
	t.ForeignKeys = slices.Clone(t.ForeignKeys)
	for i, key := range t.ForeignKeys {
		if number, made := strings.CutPrefix(key.Name, old+madeUp); made {
			t.ForeignKeys[i].Name = t.Name + madeUp + number
		}
	}
}

// Folded returns a name as the server compares it.
func (c *Catalog) Folded(name change.TableName) change.TableName {
	return change.TableName{Schema: c.Fold(name.Schema), Name: c.Fold(name.Name)}
}

func (c *Catalog) noteParents(t *Table) {
	for _, key := range t.ForeignKeys {
		parent, child := c.Folded(key.Parent), c.Folded(t.TableName())
		if !slices.Contains(c.children[parent], child) {
			c.children[parent] = append(c.children[parent], child)
		}
	}
}

// Children returns the tables that have a foreign key to one.
func (c *Catalog) Children(parent change.TableName) (children []*Table) {
	parent = c.Folded(parent)
	for _, name := range c.children[parent] {
		if t := c.Table(name); t != nil && slices.ContainsFunc(t.ForeignKeys, func(k ForeignKey) bool { return c.Folded(k.Parent) == parent }) {
			children = append(children, t)
		}
	}
	return children
}

// redirect edits the keys that refer to a table, which follow it and its columns through a rename. It returns the next
// version of that table, which may have such keys itself and is left for the caller to enter.
func (c *Catalog) redirect(parent *Table, edit func(*ForeignKey)) *Table {
	name := c.Folded(parent.TableName())
	edited := func(t *Table) *Table {
		next := *t
		next.ForeignKeys = slices.Clone(t.ForeignKeys)
		for i := range next.ForeignKeys {
			if key := &next.ForeignKeys[i]; c.Folded(key.Parent) == name {
				edit(key)
			}
		}
		if slices.EqualFunc(t.ForeignKeys, next.ForeignKeys, func(a, b ForeignKey) bool {
			return a.Parent == b.Parent && slices.Equal(a.ParentColumns, b.ParentColumns)
		}) {
			return t
		}
		return &next
	}
	for _, child := range c.Children(name) {
		if next := edited(child); next != child && c.Folded(child.TableName()) != name {
			c.Put(next)
		}
	}
	return edited(parent)
}
