package transform

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// Describe transforms a schema change. It keeps out the defaults of masked and excluded columns, and a statement that
// may spell one. Debezium describes a MySQL table with all its columns; a PostgreSQL one has those that messages have.
func (t *Transformer) Describe(row *change.Row) {
	if about := row.Schema.About; about != nil {
		described := change.Row{Table: about, Schema: new(change.SchemaChange)}
		t.Describe(&described)
		row.Schema = new(*row.Schema)
		row.Schema.About = described.Table
		return
	}
	source := row.Table
	if t.config.ShapesSchemaChanges && len(source.Columns) > 0 {
		// Options that do not fit the table are refused at its first row.
		if p, err := t.Plan(source); err == nil {
			p.reshape(new(change.Batch), row)
		} else {
			row.Table = &change.Table{TableName: source.TableName}
		}
		return
	}
	fates := t.fatesOf(source)
	if fates == nil {
		return
	}
	table, statement := &change.Table{TableName: source.TableName, Charset: source.Charset, Comment: source.Comment}, strings.ToLower(row.Schema.Statement)
	for i, c := range source.Columns {
		if fates[i].concealed() {
			if (c.Default != nil || c.Declared.Default != nil) && strings.Contains(statement, strings.ToLower(strings.ReplaceAll(c.Name, "`", "``"))) {
				row.Schema = &change.SchemaChange{Kind: row.Schema.Kind, Previous: row.Schema.Previous}
			}
			c = withoutDefault(c)
		}
		if !t.postgres || !fates[i].dropped() || slices.Contains(source.Key, i) {
			table.Columns = append(table.Columns, c)
		}
	}
	row.Table, table.Key = table, table.Indexes(source.KeyNames())
}
