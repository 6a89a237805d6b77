package mysql

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// sqlType is a supported type: what it is to us, and how a table map names it.
type sqlType struct {
	kind   change.Type
	bits   int
	logged byte
}

var sqlTypes = map[string]sqlType{
	"tinyint": {change.Int, 8, gomysql.MYSQL_TYPE_TINY}, "smallint": {change.Int, 16, gomysql.MYSQL_TYPE_SHORT},
	"mediumint": {change.Int, 24, gomysql.MYSQL_TYPE_INT24}, "int": {change.Int, 32, gomysql.MYSQL_TYPE_LONG},
	"bigint": {change.Int, 64, gomysql.MYSQL_TYPE_LONGLONG},
	"float":  {change.Float, 32, gomysql.MYSQL_TYPE_FLOAT}, "double": {change.Float, 64, gomysql.MYSQL_TYPE_DOUBLE},
	"decimal": {change.Decimal, 0, gomysql.MYSQL_TYPE_NEWDECIMAL},
	"char":    {change.Text, 0, gomysql.MYSQL_TYPE_STRING}, "varchar": {change.Text, 0, gomysql.MYSQL_TYPE_VARCHAR},
	"tinytext": {change.Text, 0, gomysql.MYSQL_TYPE_BLOB}, "text": {change.Text, 0, gomysql.MYSQL_TYPE_BLOB},
	"mediumtext": {change.Text, 0, gomysql.MYSQL_TYPE_BLOB}, "longtext": {change.Text, 0, gomysql.MYSQL_TYPE_BLOB},
	"binary": {change.Bytes, 0, gomysql.MYSQL_TYPE_STRING}, "varbinary": {change.Bytes, 0, gomysql.MYSQL_TYPE_VARCHAR},
	"tinyblob": {change.Bytes, 0, gomysql.MYSQL_TYPE_BLOB}, "blob": {change.Bytes, 0, gomysql.MYSQL_TYPE_BLOB},
	"mediumblob": {change.Bytes, 0, gomysql.MYSQL_TYPE_BLOB}, "longblob": {change.Bytes, 0, gomysql.MYSQL_TYPE_BLOB},
	"json": {change.JSON, 0, gomysql.MYSQL_TYPE_JSON}, "enum": {change.Enum, 0, gomysql.MYSQL_TYPE_ENUM},
	"year": {change.Year, 0, gomysql.MYSQL_TYPE_YEAR}, "date": {change.Date, 0, gomysql.MYSQL_TYPE_DATE},
	"time": {change.Time, 0, gomysql.MYSQL_TYPE_TIME2}, "datetime": {change.Timestamp, 0, gomysql.MYSQL_TYPE_DATETIME2},
	"timestamp": {change.TimestampTZ, 0, gomysql.MYSQL_TYPE_TIMESTAMP2},
}

var (
	textCharsets = []string{"utf8mb4", "utf8mb3", "utf8", "ascii", "latin1"}
	typeForm     = regexp.MustCompile(`^(\w+)(?:\((\d+)(?:,(\d+))?\))?( unsigned)?`)
)

func typeOf(spelling string) (t sqlType, first, second int, known bool) {
	m := typeForm.FindStringSubmatch(spelling)
	if m == nil {
		return t, 0, 0, false
	}
	t, known = sqlTypes[m[1]]
	if t.kind == change.Int && m[4] != "" {
		t.kind = change.Uint
	}
	first, _ = strconv.Atoi(m[2])
	second, _ = strconv.Atoi(m[3])
	return t, first, second, known
}

func columnOf(c columnSchema) (change.Column, bool) {
	t, first, second, known := typeOf(c.Type)
	column := change.Column{Name: c.Name, Type: t.kind, SQLType: c.Type, Nullable: c.Nullable, Bits: t.bits}
	switch t.kind {
	case change.Text:
		known = slices.Contains(textCharsets, c.Charset)
	case change.Decimal, change.Float:
		column.Precision, column.Scale = first, second
	case change.Time, change.Timestamp, change.TimestampTZ:
		column.Scale = first
	case change.Enum:
		known = c.Charset != "" && c.Charset != "binary" // else its labels are not text
		column.Labels = schema.Labels(c.Type)
	}
	switch text := cmp.Or(c.Default, new("")); {
	case strings.Contains(c.Extra, "DEFAULT_GENERATED"):
		column.DefaultIsCall = strings.HasPrefix(*text, "CURRENT_TIMESTAMP")
	case t.kind == change.Bytes && c.Default != nil:
		column.Default = new(`\x` + strings.TrimPrefix(*text, "0x"))
	default:
		column.Default = c.Default
	}
	return column, known
}
