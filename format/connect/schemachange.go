package connect

import (
	"regexp"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// TableChangeTypes holds the type in tableChanges of each kind of schema change.
var TableChangeTypes = [...]string{change.CreateTable: "CREATE", change.AlterTable: "ALTER", change.DropTable: "DROP"}

const connectorNames = "io.debezium.connector."

// SchemaChangeKey returns the schema of a schema change event's key.
func SchemaChangeKey(serverKind string) Schema {
	return Record(connectorNames+serverKind+".SchemaChangeKey", Required("string", "databaseName"))
}

// SchemaChangeValue returns the schema of a schema change event that has this source block.
func SchemaChangeValue(serverKind string, source Schema) Schema {
	texts := ListOf(Schema{Type: "string"}).OrNull()
	column := Record(connectorNames+"schema.Column", Required("string", "name"), Required("int32", "jdbcType"), Optional("int32", "nativeType"),
		Required("string", "typeName"), Optional("string", "typeExpression"), Optional("string", "charsetName"), Optional("int32", "length"),
		Optional("int32", "scale"), Required("int32", "position"), Optional("boolean", "optional"), Optional("boolean", "autoIncremented"),
		Optional("boolean", "generated"), Optional("string", "comment"), Optional("string", "defaultValueExpression"), texts.As("enumValues"))
	table := Record(connectorNames+"schema.Table", Optional("string", "defaultCharsetName"), texts.As("primaryKeyColumnNames"),
		ListOf(column).As("columns"), Optional("string", "comment"))
	tableChange := Record(connectorNames+"schema.Change", Required("string", "type"), Required("string", "id"), table.OrNull().As("table"))
	return Record(connectorNames+serverKind+".SchemaChangeValue", source, Required("int64", "ts_ms"), Optional("string", "databaseName"),
		Optional("string", "schemaName"), Optional("string", "ddl"), ListOf(tableChange).As("tableChanges"))
}

// TableID returns a table's id in tableChanges, which is quoted in this way for any server.
func TableID(name change.TableName) string { return sqlliteral.PostgresTable(name) }

var databaseStatement = regexp.MustCompile(`(?is)^(\s|/\*.*?\*/)*\w+\s+(or\s+replace\s+)?(database|schema)\b`)

// IsAboutDatabase reports whether a statement creates, alters or drops a database.
func IsAboutDatabase(statement string) bool { return databaseStatement.MatchString(statement) }
