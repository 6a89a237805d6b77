package schema

import (
	"cmp"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Database is what a table takes from the database that it is made in. Once it is in a Catalog it does not change.
type Database struct {
	// Charset is empty if it is not known.
	Charset string `json:"charset,omitempty"`
	// Listed says that the catalogue has an entry for each of its tables, so that one without does not exist.
	Listed bool `json:"listed,omitempty"`
}

// Catalog is a server's databases and tables at one place in its log.
type Catalog struct {
	// Fold gives a name the letter case in which the server compares it.
	Fold func(string) string
	// Changed, if set, hears of each entry that is set or removed. A database's has no table name.
	Changed func(change.TableName)
	// Missing, if set, may supply an unknown table that is about to be copied.
	Missing func(template, duplicate change.TableName)

	// Partial says that a database without an entry may exist. With AssumesCharset, one whose character set is not known
	// is taken to have the server's.
	Partial, AssumesCharset bool

	databases map[string]*Database
	tables    map[string]map[string]*Table
	// children has the tables that have, or once had, a foreign key to each.
	children map[change.TableName][]change.TableName
}

// NewCatalog returns an empty catalogue.
func NewCatalog(fold func(string) string) *Catalog {
	return &Catalog{Fold: fold, databases: map[string]*Database{}, tables: map[string]map[string]*Table{}, children: map[change.TableName][]change.TableName{}}
}

// Database returns nil for one that has no entry.
func (c *Catalog) Database(name string) *Database { return c.databases[c.Fold(name)] }

// Table returns nil for one that has no entry.
func (c *Catalog) Table(name change.TableName) *Table {
	return c.tables[c.Fold(name.Schema)][c.Fold(name.Name)]
}

// TablesIn yields a database's tables, in no order.
func (c *Catalog) TablesIn(database string) iter.Seq[*Table] {
	return maps.Values(c.tables[c.Fold(database)])
}

// Tables returns all the tables, in no order.
func (c *Catalog) Tables() (all []*Table) {
	for database := range c.tables {
		all = slices.AppendSeq(all, c.TablesIn(database))
	}
	return all
}

// Names yields that of each entry, as Changed has it.
func (c *Catalog) Names() iter.Seq[change.TableName] {
	var names []change.TableName
	for database := range c.databases {
		names = append(names, change.TableName{Schema: database})
	}
	for _, t := range c.Tables() {
		names = append(names, change.TableName{Schema: c.Fold(t.Database), Name: c.Fold(t.Name)})
	}
	return slices.Values(names)
}

// SetDatabase sets an entry, or with nil removes it.
func (c *Catalog) SetDatabase(name string, d *Database) {
	if name = c.Fold(name); d == nil {
		delete(c.databases, name)
		delete(c.tables, name)
	} else {
		c.databases[name] = d
	}
	c.report(change.TableName{Schema: name})
}

// Put sets a table's entry.
func (c *Catalog) Put(t *Table) {
	database, name := c.Fold(t.Database), c.Fold(t.Name)
	if c.tables[database] == nil {
		c.tables[database] = map[string]*Table{}
	}
	c.tables[database][name] = t
	c.noteParents(t)
	c.report(change.TableName{Schema: database, Name: name})
}

// Forget notes that a table may exist, and that nothing more is known of it. It returns the entry.
func (c *Catalog) Forget(name change.TableName) *Table {
	t := &Table{Database: name.Schema, Name: name.Name}
	c.Put(t)
	return t
}

func (c *Catalog) remove(name change.TableName) {
	if c.Table(name) != nil {
		name = change.TableName{Schema: c.Fold(name.Schema), Name: c.Fold(name.Name)}
		delete(c.tables[name.Schema], name.Name)
		c.report(name)
	}
}

func (c *Catalog) report(name change.TableName) {
	if c.Changed != nil {
		c.Changed(name)
	}
}

func (c *Catalog) database(name string) Database { return *cmp.Or(c.Database(name), &Database{}) }

var ghostName = regexp.MustCompile(`(?s)^_(.+)_gh[ock]$`)

// Add sets the entry of a table that is new. It tells gh-ost's tables by their names, which are made from that of
// a table beside them, cut short if need be.
func (c *Catalog) Add(t *Table) {
	if m := ghostName.FindStringSubmatch(t.Name); m != nil {
		const longestName = 64
		for other := range c.TablesIn(t.Database) {
			if other.Name == m[1] || len(t.Name) == longestName && strings.HasPrefix(other.Name, m[1]) {
				t.Role = Shadow
			}
		}
	}
	c.Put(t)
}
