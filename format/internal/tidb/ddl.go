package tidb

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// DDL is a schema change or a truncate. Its Statement is MySQL's, and never empty.
type DDL struct {
	change.SchemaChange
	Table    *change.Table
	Truncate bool
}

// ddlOf returns nil for a statement that is about no table or database, such as FLUSH.
func ddlOf(server string, row *change.Row) *DDL {
	d, name := &DDL{Table: row.Table, Truncate: row.Op == change.Truncate}, sqlliteral.MySQLTable(row.Table.TableName)
	if d.Truncate {
		d.Statement = "TRUNCATE TABLE " + name
		return d
	}
	switch d.SchemaChange = *row.Schema; {
	case d.About != nil:
		if d.Table = d.About; len(d.Table.Columns) > 0 {
			d.Kind = change.AlterTable
		}
	case d.Table.Name == "":
		if !connect.IsAboutDatabase(d.Statement) {
			return nil
		}
	case d.Statement != "":
		d.Statement = strings.TrimSuffix(d.Statement, " START TRANSACTION") // which MySQL adds for CREATE TABLE … SELECT
	case d.Previous.Name != "":
		d.Statement = "RENAME TABLE " + sqlliteral.MySQLTable(d.Previous) + " TO " + name
	case d.Kind == change.DropTable:
		d.Statement = "DROP TABLE " + name
	case d.Kind == change.CreateTable:
		d.Statement = "CREATE TABLE IF NOT EXISTS " + name + " " + definition(server, row.Table)
	default:
		// PostgreSQL's log cannot tell a renamed column from one dropped and one added, and a consumer that ran the
		// wrong guess would lose data. So the statement changes nothing.
		d.Statement = "ALTER TABLE " + name + " /* is now " + strings.ReplaceAll(definition(server, row.Table), "*/", "* /") + " */"
	}
	return d
}

func definition(server string, table *change.Table) string {
	var parts, key []string
	for i := range table.Columns {
		c := &table.Columns[i]
		part := sqlliteral.MySQLName(c.Name) + " " + TypeOf(server, c).Full()
		if !c.Nullable {
			part += " NOT NULL"
		}
		parts = append(parts, part)
	}
	for _, i := range table.Key {
		key = append(key, sqlliteral.MySQLName(table.Columns[i].Name))
	}
	if key != nil {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
