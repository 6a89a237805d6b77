package feed

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// Rules find columns by name, and only MySQL's log says that one was renamed. So the dictionary has the last columns of each
// table in which a rule hides some, and each version of it is compared with those before any of its values is sent.

// knownColumn is a name that a column has had. Its Number is 0 if the source has none for it.
type knownColumn struct {
	Name   string `json:"name"`
	Number int16  `json:"n,omitempty"`
}

func columnsKey(name change.TableName, oid uint32) string {
	if oid != 0 {
		return fmt.Sprintf("%s%d columns", shapePrefix, oid)
	}
	return shapeKey(name) + " columns"
}

func (b *batcher) knownColumns(key string) (columns []knownColumn) {
	_ = json.Unmarshal(b.shapes[key], &columns) // there may be none, and the state's hashes rule out damage
	return columns
}

func (b *batcher) followListed(tables []*change.Table) error {
	for _, table := range tables {
		// PostgreSQL's list may be later than the log.
		if table.OID == 0 || b.shapes[columnsKey(table.TableName, table.OID)] == nil {
			if err := b.followColumns(table, new(change.SchemaChange)); err != nil {
				return err
			}
		}
	}
	return nil
}

// followColumns refuses a version of a table in which a column has been renamed out of a rule. For a version that rows
// have brought, the cause is empty.
func (b *batcher) followColumns(table *change.Table, cause *change.SchemaChange) error {
	if !b.transformer.HidesColumns() {
		return nil
	}
	key, parentKey := columnsKey(table.TableName, table.OID), ""
	ownerKey := key + " of" // the name that a table with an OID had with those columns
	if cause.Kind == change.DropTable {
		b.saveNote(key, nil)
		b.saveNote(ownerKey, nil)
	}
	if len(table.Columns) == 0 {
		return nil
	}
	known := b.knownColumns(key)
	if len(table.Ancestors) > 0 {
		parentKey = columnsKey(table.Ancestors[0], 0)
	}
	earlier := known
	switch {
	case known == nil && parentKey != "": // a new partition
		earlier = b.knownColumns(parentKey)
	// The statement tells all, unless its table takes the name of another, whose migrated copy it may be.
	case cause.Kind == change.CreateTable && table.OID == 0, cause.Origins != nil && cause.Previous.Name == "":
		earlier = nil
	}
	owner := cmp.Or(cause.Previous, table.TableName)
	_ = json.Unmarshal(b.shapes[ownerKey], &owner) // there may be none
	if err := b.checkColumns(table, owner, earlier, cause.Origins); err != nil {
		return err
	}
	var own, shared, name []byte
	if b.transformer.HidesColumnsOf(table) {
		own, _ = json.Marshal(columnsAfter(known, table, true)) // strings and numbers cannot fail
		shared, _ = json.Marshal(columnsAfter(nil, table, false))
		name, _ = json.Marshal(table.TableName)
	}
	if table.OID != 0 {
		b.saveNote(ownerKey, name)
	}
	if b.saveNote(key, own); parentKey != "" && shared != nil {
		b.saveNote(parentKey, shared)
	}
	return nil
}

// checkColumns takes the name that the table had with the earlier columns.
func (b *batcher) checkColumns(table *change.Table, owner change.TableName, earlier []knownColumn, origins map[string]string) error {
	gone := slices.DeleteFunc(slices.Clone(earlier), func(was knownColumn) bool {
		return slices.ContainsFunc(table.Columns, func(c change.Column) bool {
			if c.Number != 0 && was.Number != 0 {
				return c.Number == was.Number
			}
			return c.Name == was.Name
		})
	})
	for i, c := range table.Columns {
		previous := origins[c.Name]
		if at := slices.IndexFunc(earlier, func(was knownColumn) bool { return was.Number != 0 && was.Number == c.Number }); at >= 0 {
			previous = earlier[at].Name
		}
		if previous != "" && previous != c.Name {
			if err := b.transformer.CheckColumnRename(table, i, owner, previous, true); err != nil {
				return err
			}
		}
		if previous != "" || slices.ContainsFunc(earlier, func(was knownColumn) bool { return was.Name == c.Name }) {
			continue
		}
		for _, was := range gone {
			if was.Number != 0 && c.Number != 0 {
				continue
			}
			if err := b.transformer.CheckColumnRename(table, i, table.TableName, was.Name, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// columnsAfter also keeps a name's earlier numbers: they come from a catalogue that may be later than the log, and in
// which the name may have passed to another column.
func columnsAfter(known []knownColumn, table *change.Table, numbered bool) (columns []knownColumn) {
	for _, c := range table.Columns {
		if !numbered {
			c.Number = 0
		}
		columns = append(columns, knownColumn{c.Name, c.Number})
	}
	for _, was := range known {
		taken := slices.ContainsFunc(columns, func(c knownColumn) bool { return c.Number == was.Number })
		if was.Number != 0 && !taken && table.Indexes([]string{was.Name}) != nil {
			columns = append(columns, was)
		}
	}
	return columns
}
