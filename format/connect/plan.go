package connect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// Plan is how the rows of one version of a table are written. A format may sort its lists, or drop fields from them.
type Plan struct {
	// Row is in the table's order, and Key in the key's.
	Row, Key Fields
}

// Plan also returns the schema of each of the table's columns. That slice is good until the next call.
func (mp *Mapper) Plan(table *change.Table, view *change.View) (Plan, []Schema, error) {
	count := len(table.Columns)
	fields, shown := make(Fields, count, count+len(table.Key)), count
	if view != nil {
		shown = len(view.Shown)
	}
	mp.columns = slices.Grow(mp.columns[:0], count)[:count]
	for i := range table.Columns {
		var truncatedTo *int
		if view != nil && i < shown {
			truncatedTo = view.Shown[i].TruncatedTo
		}
		fields[i], mp.columns[i] = mp.planField(&table.Columns[i], truncatedTo)
		fields[i].Index, fields[i].Column = i, &table.Columns[i]
	}
	for _, i := range table.Key {
		fields = append(fields, fields[i])
	}
	return Plan{Row: fields[:shown:shown], Key: fields[count:]}, mp.columns, mp.checkFieldNames(table)
}

// Schemas picks the fields' schemas from those of all the table's columns.
func (fs Fields) Schemas(columns []Schema) []Schema {
	picked := make([]Schema, len(fs))
	for i := range fs {
		picked[i] = columns[fs[i].Index]
	}
	return picked
}

// planField is planColumn under the options that rename and truncate.
func (mp *Mapper) planField(c *change.Column, truncatedTo *int) (Field, Schema) {
	if name := mp.FieldNames.Apply(c.Name, false); name != c.Name {
		c = new(*c)
		c.Name = name
	}
	if truncatedTo != nil && c.Type == change.JSON && !mp.quotes(c) {
		c = &change.Column{Name: c.Name, Type: change.Text, Nullable: c.Nullable} // part of a document is no document
	}
	f, s := mp.planColumn(c)
	if truncatedTo != nil && c.Type == change.JSON {
		f.Write = WriteText // with its doubles written out it would pass the limit
	}
	if truncatedTo != nil && c.Type == change.Bytes && s.Type == "string" && !mp.Readable && mp.Override == nil {
		// Where bytes travel as text, Debezium counts the text's characters.
		whole := f.Write
		f.Write = func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			start := len(dst) + 1
			dst, err := whole(dst, b, v)
			return append(dst[:start+min(len(dst)-1-start, *truncatedTo)], '"'), err
		}
	}
	return f, s
}

// quotes reports whether a column's values are written as strings.
func (mp *Mapper) quotes(c *change.Column) bool { return mp.Map(c).Schema.Type == "string" }

func (mp *Mapper) planColumn(c *change.Column) (Field, Schema) {
	m := mp.Map(c)
	m.Schema.Optional, m.Schema.Field = m.Schema.Optional || c.Nullable, c.Name
	if m.Schema.Default == "" {
		m.Schema.Default = mp.defaultOf(c, m)
	}
	f := Field{Write: m.Write, Omit: mp.Readable}.Renamed(c.Name)
	switch {
	case c.Nullable:
		f.Padding = "null"
	case m.Schema.Default != "":
		f.Padding = m.Schema.Default
	default:
		f.Padding = m.Zero
	}
	f.Placeholder = cmp.Or(mp.placeholderOf(c, m), f.Padding)
	return f, m.Schema
}

func (mp *Mapper) checkFieldNames(table *change.Table) error {
	if !mp.FieldNames.adjusts() {
		return nil
	}
	owners := make(map[string]string, len(table.Columns))
	for i, c := range table.Columns {
		field := mp.columns[i].Field
		if owner, taken := owners[field]; taken && owner != c.Name {
			return fmt.Errorf("columns %s and %s would both be the field %s: use --with field.name.adjustment.mode=avro_unicode, "+
				"or leave one out with column.exclude.list", owner, c.Name, field)
		}
		owners[field] = c.Name
	}
	return nil
}
