package debezium

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

func (e *encoder) schemaChangeStream() stream {
	s := e.newStream("SchemaChange", e.config.Prefix, connect.SchemaChangeKey(e.server.Kind),
		connect.SchemaChangeValue(e.server.Kind, sourceSchema(e.server.Kind)))
	s.partition = firstPartition
	return s
}

func (e *encoder) encodeSchemaChange(row *change.Row) {
	names := namesOf(row.Table.TableName)
	database, schemaName := names.schemaName, []byte("null")
	switch {
	case e.server.Kind == change.Postgres:
		database, schemaName = jsonw.Name(nil, e.server.Database), names.schemaName
	case row.Table.Name == "" && connect.IsAboutDatabase(row.Schema.Statement): // in others without a table it is empty
		names.tableName = []byte("null")
	default:
		names.tableName = jsonw.Name(nil, e.tablesOfStatement(row))
	}
	e.prepareSource(&names, row.Op, 0)
	dst := e.appendSource(append(e.startValue(&e.schemaChanges), '{'), row)
	dst = jsonw.Int(append(dst, `,"ts_ms":`...), e.now.UnixMilli())
	dst = append(append(dst, `,"databaseName":`...), database...)
	dst = append(append(dst, `,"schemaName":`...), schemaName...)
	dst = append(jsonw.NameOrNull(append(dst, `,"ddl":`...), row.Schema.Statement), `,"tableChanges":[`...)
	if row.Schema.Kind != change.OtherStatement {
		dst = e.appendTableChange(dst, row)
	}
	dst = append(dst, ']')
	if e.config.Readable {
		dst = e.appendID(dst, row)
	}
	e.send(&e.schemaChanges, database, append(dst, '}'), e.txn.CommitTime/1000, func(id []byte) []byte {
		return e.appendEventID(id, &names, row, change.DDL)
	})
}

// tablesOfStatement lists the tables of the row's database that its statement changes.
func (e *encoder) tablesOfStatement(row *change.Row) string {
	s, schema := &e.statement, row.Table.Schema
	if s.txn == e.txn && s.offset == row.Offset && s.schema == schema {
		return s.tables
	}
	var tables []string
	for _, other := range e.batch.Rows {
		if other.Op == change.DDL && other.Txn == row.Txn && other.Offset == row.Offset && other.Table.Schema == schema &&
			other.Table.Name != "" && !slices.Contains(tables, other.Table.Name) {
			tables = append(tables, other.Table.Name)
		}
	}
	slices.SortStableFunc(tables, func(x, y string) int { return connect.HashOrder(schema+"."+x, schema+"."+y, len(tables)) })
	*s = statement{e.txn, row.Offset, schema, strings.Join(tables, ",")}
	return s.tables
}

// statement is the last answer of tablesOfStatement.
type statement struct {
	txn            *change.Txn
	offset         uint64
	schema, tables string
}

func (e *encoder) appendTableChange(dst []byte, row *change.Row) []byte {
	table, previous := row.Table, row.Schema.Previous
	dst = jsonw.Name(append(dst, `{"type":`...), connect.TableChangeTypes[row.Schema.Kind])
	dst = jsonw.Name(append(dst, `,"id":`...), connect.TableID(table.TableName))
	if e.config.Readable && previous.Name != "" {
		dst = jsonw.Name(append(dst, `,"previousId":`...), connect.TableID(previous))
	}
	if row.Schema.Kind == change.DropTable {
		return append(dst, `,"table":null}`...)
	}
	dst = append(jsonw.NameOrNull(append(dst, `,"table":{"defaultCharsetName":`...), table.Charset), `,"primaryKeyColumnNames":`...)
	dst = append(jsonw.Names(dst, table.KeyNames()), `,"columns":[`...)
	for i := range table.Columns {
		dst = e.appendDeclaration(jsonw.Comma(dst, i), &table.Columns[i], i+1)
	}
	return append(jsonw.NameOrNull(append(dst, `],"comment":`...), e.comment(table.Comment)), "}}"...)
}

var literalEscaper = strings.NewReplacer(`'`, `''`, `\`, `\\`)

func (e *encoder) appendDeclaration(dst []byte, c *change.Column, position int) []byte {
	d := &c.Declared
	dst = jsonw.Name(append(dst, `{"name":`...), c.Name)
	dst = append(jsonw.Int(append(dst, `,"jdbcType":`...), connect.JDBCType(e.server.Kind, c)), `,"nativeType":`...)
	if d.TypeOID == 0 {
		dst = append(dst, "null"...)
	} else {
		dst = jsonw.Int(dst, int64(int32(d.TypeOID)))
	}
	dst = jsonw.Name(append(dst, `,"typeName":`...), d.Type)
	dst = jsonw.Name(append(dst, `,"typeExpression":`...), d.Type)
	dst = jsonw.NameOrNull(append(dst, `,"charsetName":`...), d.Charset)
	dst = numberOrNull(append(dst, `,"length":`...), d.Length)
	dst = numberOrNull(append(dst, `,"scale":`...), d.Scale)
	dst = jsonw.Int(append(dst, `,"position":`...), int64(position))
	dst = strconv.AppendBool(append(dst, `,"optional":`...), c.Nullable)
	dst = strconv.AppendBool(append(dst, `,"autoIncremented":`...), d.Automatic)
	dst = strconv.AppendBool(append(dst, `,"generated":`...), d.Automatic)
	dst = append(jsonw.NameOrNull(append(dst, `,"comment":`...), e.comment(d.Comment)), `,"defaultValueExpression":`...)
	if d.Default == nil {
		dst = append(dst, "null"...)
	} else {
		dst = jsonw.Name(dst, *d.Default)
	}
	if len(c.Labels) == 0 {
		return append(dst, `,"enumValues":null}`...)
	}
	dst = append(dst, `,"enumValues":[`...)
	for i, label := range c.Labels {
		dst = jsonw.Name(jsonw.Comma(dst, i), "'"+literalEscaper.Replace(label)+"'")
	}
	return append(dst, "]}"...)
}

// comment returns a table's or column's if it is to be sent. Debezium's MariaDB connector always sends them.
func (e *encoder) comment(text string) string {
	if *cmp.Or(e.config.Comments, new(e.server.Kind == change.MariaDB)) {
		return text
	}
	return ""
}

func numberOrNull(dst []byte, n *int) []byte {
	if n == nil {
		return append(dst, "null"...)
	}
	return jsonw.Int(dst, int64(*n))
}
