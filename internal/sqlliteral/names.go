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
