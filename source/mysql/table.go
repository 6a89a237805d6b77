package mysql

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

func (l *log) tableOf(schema *tableSchema) (*change.Table, error) {
	table := &change.Table{TableName: schema.name()}
	var inKey []int
	for i, c := range schema.Columns {
		column, known := columnOf(c)
		if !known {
			return nil, change.Configf("column %s of table %s has type %s, which is not supported yet: leave the table out with %s",
				c.Name, table.TableName, strings.TrimSpace(c.Type+" "+c.Charset), l.config.Tables.Without(table.TableName))
		}
		if table.Columns = append(table.Columns, column); c.InKey {
			inKey = append(inKey, i)
		}
	}
	// Where there is no primary key, the server flags the first unique index that has no nullable column.
	for _, names := range schema.UniqueKeys {
		key := table.Indexes(names)
		table.UniqueKeys = append(table.UniqueKeys, key)
		if table.Key == nil && slices.Equal(slices.Sorted(slices.Values(key)), inKey) {
			table.Key = key
		}
	}
	return table, nil
}

// capturedTable is one version of a table whose rows are delivered.
type capturedTable struct {
	schema *tableSchema
	table  *change.Table
}

// capturedTable returns nil for a table whose rows are passed over.
func (d *decoder) capturedTable(name change.TableName) (*capturedTable, error) {
	if !d.selects(name) {
		return nil, nil
	}
	name = d.log.fold(name)
	if d.schemas[name] == nil {
		return nil, &unknownTableError{name}
	}
	if d.captured[name] == nil {
		table, err := d.log.tableOf(d.schemas[name])
		if err != nil {
			return nil, err
		}
		d.captured[name] = &capturedTable{d.schemas[name], table}
	}
	return d.captured[name], nil
}

// follower is what a decoder knows of the tables at its cursor.
type follower struct {
	known    *dictionary
	schemas  map[change.TableName]*tableSchema
	captured map[change.TableName]*capturedTable
	selects  func(change.TableName) bool
	// onlyDDL passes over all rows, and only looks for DDL on the selected tables.
	onlyDDL bool
}

func (l *log) newFollower(known *dictionary) *follower {
	return &follower{known: known, schemas: known.index(l.fold), captured: map[change.TableName]*capturedTable{}, selects: l.selects}
}
