package change

// SchemaChange describes a Row whose Op is DDL. That row's Table is the new version. It has no columns once the table
// is dropped, and only a Schema for a statement about a whole database.
type SchemaChange struct {
	Kind SchemaChangeKind
	// Statement is empty for PostgreSQL, which logs none. Database is the one that its client was using.
	Statement, Database string
	// SQLMode holds the bits of that client's sql_mode, which decide how the statement is read.
	SQLMode uint64
	// CutsOver marks a rename by which an online migration puts its copy in the place of a table.
	CutsOver bool
	// Discards marks a statement that may drop tables and is no DropTable: DROP DATABASE, or MariaDB's CREATE OR REPLACE.
	Discards bool
	// Previous is the name that a renamed table had.
	Previous TableName
	// Origins has, for a MySQL ALTER TABLE, the name that each renamed column had, and "" for one that replaces another
	// of its name. It is nil if the statement does not tell.
	Origins map[string]string
	// About is the table that an OtherStatement concerns, if any. It has columns if the statement changed an index.
	About *Table
}

// SchemaChangeKind says what became of a table.
type SchemaChangeKind uint8

// The kinds of schema change.
const (
	OtherStatement SchemaChangeKind = iota
	CreateTable
	AlterTable
	DropTable
)
