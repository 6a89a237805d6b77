package sqlliteral

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// MySQLName makes a name safe in MySQL's SQL.
func MySQLName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// MySQLTable is MySQLName for a table with its database.
func MySQLTable(t change.TableName) string { return MySQLName(t.Schema) + "." + MySQLName(t.Name) }

// PostgresName makes a name safe in PostgreSQL's SQL.
func PostgresName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// PostgresTable is PostgresName for a table with its schema.
func PostgresTable(t change.TableName) string {
	return PostgresName(t.Schema) + "." + PostgresName(t.Name)
}

// WholeRowsFix says how to have a kind of server log a table's whole rows.
func WholeRowsFix(postgres bool, t change.TableName) string {
	if postgres {
		return "run ALTER TABLE " + PostgresTable(t) + " REPLICA IDENTITY FULL"
	}
	return "set binlog_row_image=FULL on the server and in every session"
}
