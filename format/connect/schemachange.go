package connect

import (
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// TableChangeTypes holds the type in tableChanges of each kind of schema change.
var TableChangeTypes = [...]string{change.CreateTable: "CREATE", change.AlterTable: "ALTER", change.DropTable: "DROP"}

// SchemaChangeValue returns the schema of a schema change event that has this source block.
func SchemaChangeValue(serverKind string, source Schema) Schema {
	const prefix = "io.debezium.connector."
	texts := ListOf(Schema{Type: "string"}).OrNull()
	column := Record(prefix+"schema.Column", Required("string", "name"), Required("int32", "jdbcType"), Optional("int32", "nativeType"),
		Required("string", "typeName"), Optional("string", "typeExpression"), Optional("string", "charsetName"), Optional("int32", "length"),
		Optional("int32", "scale"), Required("int32", "position"), Optional("boolean", "optional"), Optional("boolean", "autoIncremented"),
		Optional("boolean", "generated"), Optional("string", "comment"), Optional("string", "defaultValueExpression"), texts.As("enumValues"))
	table := Record(prefix+"schema.Table", Optional("string", "defaultCharsetName"), texts.As("primaryKeyColumnNames"),
		ListOf(column).As("columns"), Optional("string", "comment"))
	tableChange := Record(prefix+"schema.Change", Required("string", "type"), Required("string", "id"), table.OrNull().As("table"))
	return Record(prefix+serverKind+".SchemaChangeValue", source, Required("int64", "ts_ms"), Optional("string", "databaseName"),
		Optional("string", "schemaName"), Optional("string", "ddl"), ListOf(tableChange).As("tableChanges"))
}

// TableID returns a table's id in tableChanges.
func TableID(name change.TableName) string {
	return `"` + strings.ReplaceAll(name.Schema, `"`, `""`) + `"."` + strings.ReplaceAll(name.Name, `"`, `""`) + `"`
}

var databaseStatement = regexp.MustCompile(`(?is)^(\s|/\*.*?\*/)*\w+\s+(or\s+replace\s+)?(database|schema)\b`)

// IsAboutDatabase reports whether a statement creates, alters or drops a database.
func IsAboutDatabase(statement string) bool { return databaseStatement.MatchString(statement) }
