package ticdc

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

var (
	ddlKeySchema = []byte(`{"type":"struct","name":"io.debezium.connector.mysql.SchemaChangeKey","optional":false,"version":1,` +
		`"fields":[{"field":"databaseName","optional":false,"type":"string"}]}`)
	ddlSchema = connect.SchemaChangeValue(change.MySQL, sourceSchema).Append(nil)
)

func (e *encoder) DDL(ddl *tidb.DDL) change.Message {
	out, database := e.Out, jsonw.Name([]byte(`"databaseName":`), ddl.Table.Schema)
	dst := append(append(e.startValue(sourceNames(ddl.Table.TableName), false), ','), database...)
	dst = append(jsonw.Name(append(dst, `,"schemaName":null,"ddl":`...), ddl.Statement), `,"tableChanges":[`...)
	if ddl.Kind != change.OtherStatement {
		dst = e.appendTableChange(dst, ddl)
	}
	return change.Message{
		Key:   out.ExtendKeys(e.finish(append(append(append(out.Keys, payloadStart+"{"...), database...), '}'), ddlKeySchema)),
		Value: out.ExtendValues(e.finish(append(dst, "]}"...), ddlSchema)),
	}
}

func (e *encoder) appendTableChange(dst []byte, ddl *tidb.DDL) []byte {
	table, id := ddl.Table, connect.TableID(ddl.Table.TableName)
	if ddl.Previous.Name != "" {
		id = connect.TableID(ddl.Previous) + "," + id
	}
	dst = jsonw.Name(append(dst, `{"type":"`+connect.TableChangeTypes[ddl.Kind]+`","id":`...), id)
	if ddl.Kind == change.DropTable {
		return append(dst, `,"table":null}`...)
	}
	charset := cmp.Or(table.Charset, "utf8mb4")
	dst = append(jsonw.Name(append(dst, `,"table":{"defaultCharsetName":`...), charset), `,"primaryKeyColumnNames":`...)
	dst = append(jsonw.Names(dst, table.KeyNames()), `,"columns":[`...)
	for i := range table.Columns {
		dst = e.appendColumn(jsonw.Comma(dst, i), &table.Columns[i], i+1, charset)
	}
	return append(dst, `],"comment":null}}`...)
}

func (e *encoder) appendColumn(dst []byte, c *change.Column, position int, tableCharset string) []byte {
	t := tidb.TypeOf(e.Server.Kind, c)
	if t.Name == "decimal" {
		t.Unsigned, t.Zerofill = false, false
	}
	dst = jsonw.Int(append(jsonw.Name(append(dst, `{"name":`...), c.Name), `,"jdbcType":`...), jdbcType(t))
	dst = jsonw.NameOrNull(append(dst, `,"nativeType":null,"comment":`...), c.Declared.Comment)
	dst = appendDefault(append(dst, `,"defaultValueExpression":`...), c)
	dst = append(dst, `,"enumValues":`...)
	charset := ""
	if hasLabels := t.Name == "enum" || t.Name == "set"; hasLabels {
		dst = append(dst, '[')
		for i, label := range c.Labels {
			dst = jsonw.Name(jsonw.Comma(dst, i), "'"+label+"'")
		}
		dst, charset = append(dst, ']'), cmp.Or(c.Declared.Charset, tableCharset)
	} else if dst = append(dst, "null"...); t.IsText() {
		charset = cmp.Or(c.Declared.Charset, tableCharset)
	}
	expression := t.Short()
	if t.Name == "double" || t.Name == "vector" {
		expression = t.Full()
	}
	dst = jsonw.Name(append(dst, `,"typeName":`...), strings.ToUpper(t.Short()))
	dst = jsonw.Name(append(dst, `,"typeExpression":`...), strings.ToUpper(expression))
	dst = jsonw.NameOrNull(append(dst, `,"charsetName":`...), charset)
	length, scale := lengthAndScale(t, c)
	dst = append(dst, `,"length":`+cmp.Or(length, "null")+`,"scale":`+cmp.Or(scale, "null")+`,"position":`...)
	dst = strconv.AppendBool(append(jsonw.Int(dst, int64(position)), `,"optional":`...), c.Nullable)
	automatic := strconv.FormatBool(c.Declared.Automatic && c.Type != change.Timestamp)
	return append(dst, `,"autoIncremented":`+automatic+`,"generated":`+automatic+"}"...)
}

func jdbcType(t tidb.Type) int64 {
	switch t.Name {
	case "tinyint":
		t.Name = "smallint"
	case "vector":
		t.Name = "varchar"
	}
	return connect.JDBCType(change.MySQL, &change.Column{Declared: change.Declaration{Type: strings.ToUpper(t.Name)}})
}

func appendDefault(dst []byte, c *change.Column) []byte {
	switch {
	case c.Default == nil && c.DefaultIsCall && (c.Type == change.Timestamp || c.Type == change.TimestampTZ):
		return append(dst, `"1970-01-01 00:00:00"`...)
	case c.Default == nil:
		return append(dst, "null"...)
	case c.Type == change.Bool:
		if strings.HasPrefix(*c.Default, "t") {
			return append(dst, `"1"`...)
		}
		return append(dst, `"0"`...)
	case c.Type == change.Bytes && c.Declared.Default != nil && c.Declared.TypeOID == 0:
		return jsonw.Name(dst, strings.ToValidUTF8(*c.Declared.Default, "\uFFFD"))
	}
	return jsonw.Name(dst, *c.Default)
}

// usualLengths holds the lengths that TiCDC leaves out.
var usualLengths = map[string]string{
	"tinyint": "4", "smallint": "6", "mediumint": "9", "int": "11", "bigint": "20", "bit": "1", "char": "1", "binary": "1",
	"tinyint unsigned": "3", "smallint unsigned": "5", "mediumint unsigned": "8", "int unsigned": "10", "bigint unsigned": "20",
}

// lengthAndScale returns JSON numbers, or "" for none.
func lengthAndScale(t tidb.Type, c *change.Column) (length, scale string) {
	switch t.Name {
	case "enum":
		return "1", ""
	case "set":
		return strconv.Itoa(2*len(c.Labels) - 1), ""
	}
	t.Zerofill = false
	if length, scale, _ = strings.Cut(t.Arguments, ","); length == usualLengths[t.Short()] {
		length = ""
	}
	return length, scale
}
