package mysql

import (
	"encoding/hex"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/charset"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// sqlType is what a type is to us, and how a table map gives it.
type sqlType struct {
	kind   change.Type
	logged byte
	// size is the bytes in a number, in an address or UUID, or in a blob's length.
	size int
}

var geometryType = sqlType{change.Geometry, gomysql.MYSQL_TYPE_GEOMETRY, 4}

var sqlTypes = map[string]sqlType{
	"tinyint": {change.Int, gomysql.MYSQL_TYPE_TINY, 1}, "smallint": {change.Int, gomysql.MYSQL_TYPE_SHORT, 2},
	"mediumint": {change.Int, gomysql.MYSQL_TYPE_INT24, 3}, "int": {change.Int, gomysql.MYSQL_TYPE_LONG, 4},
	"bigint": {change.Int, gomysql.MYSQL_TYPE_LONGLONG, 8},
	"float":  {change.Float, gomysql.MYSQL_TYPE_FLOAT, 4}, "double": {change.Float, gomysql.MYSQL_TYPE_DOUBLE, 8},
	"decimal": {change.Decimal, gomysql.MYSQL_TYPE_NEWDECIMAL, 0}, "bit": {change.BitString, gomysql.MYSQL_TYPE_BIT, 0},

	"char": {change.Text, gomysql.MYSQL_TYPE_STRING, 0}, "varchar": {change.Text, gomysql.MYSQL_TYPE_VARCHAR, 0},
	"tinytext": {change.Text, gomysql.MYSQL_TYPE_BLOB, 1}, "text": {change.Text, gomysql.MYSQL_TYPE_BLOB, 2},
	"mediumtext": {change.Text, gomysql.MYSQL_TYPE_BLOB, 3}, "longtext": {change.Text, gomysql.MYSQL_TYPE_BLOB, 4},
	"binary": {change.Bytes, gomysql.MYSQL_TYPE_STRING, 0}, "varbinary": {change.Bytes, gomysql.MYSQL_TYPE_VARCHAR, 0},
	"tinyblob": {change.Bytes, gomysql.MYSQL_TYPE_BLOB, 1}, "blob": {change.Bytes, gomysql.MYSQL_TYPE_BLOB, 2},
	"mediumblob": {change.Bytes, gomysql.MYSQL_TYPE_BLOB, 3}, "longblob": {change.Bytes, gomysql.MYSQL_TYPE_BLOB, 4},
	"enum": {change.Enum, gomysql.MYSQL_TYPE_ENUM, 0}, "set": {change.Set, gomysql.MYSQL_TYPE_SET, 0},
	"json": {change.JSON, gomysql.MYSQL_TYPE_JSON, 4}, "vector": {change.Vector, gomysql.MYSQL_TYPE_VECTOR, 4},

	"year": {change.Year, gomysql.MYSQL_TYPE_YEAR, 0}, "date": {change.Date, gomysql.MYSQL_TYPE_DATE, 0},
	"time": {change.Time, gomysql.MYSQL_TYPE_TIME2, 0}, "datetime": {change.Timestamp, gomysql.MYSQL_TYPE_DATETIME2, 0},
	"timestamp": {change.TimestampTZ, gomysql.MYSQL_TYPE_TIMESTAMP2, 0},

	"geometry": geometryType, "point": geometryType, "linestring": geometryType, "polygon": geometryType,
	"multipoint": geometryType, "multilinestring": geometryType, "multipolygon": geometryType,
	"geomcollection": geometryType, "geometrycollection": geometryType,

	"uuid":  {change.UUID, gomysql.MYSQL_TYPE_STRING, 16},
	"inet4": {change.Text, gomysql.MYSQL_TYPE_STRING, 4}, "inet6": {change.Text, gomysql.MYSQL_TYPE_STRING, 16},
}

// columnType is a column's type in the catalogue's words, taken apart.
type columnType struct {
	// sqlType is zero for a type that we do not know.
	sqlType
	name string
	// length and scale are the numbers in brackets.
	length, scale int
}

func typeOf(spelling string) (t columnType) {
	t.name = spelling
	if end := strings.IndexAny(spelling, "( "); end >= 0 {
		t.name = spelling[:end]
	}
	t.sqlType = sqlTypes[t.name]
	if numbers, found := strings.CutPrefix(spelling[len(t.name):], "("); found && !t.hasLabels() {
		numbers, _, _ = strings.Cut(numbers, ")")
		length, scale, hasScale := strings.Cut(numbers, ",")
		if t.length, _ = strconv.Atoi(length); hasScale {
			t.scale, _ = strconv.Atoi(scale)
		}
	}
	if t.kind == change.Int && strings.Contains(spelling, " unsigned") {
		t.kind = change.Uint
	}
	return t
}

func (t columnType) hasLabels() bool { return t.kind == change.Enum || t.kind == change.Set }

// isFixedBinary reports whether the type is one of MariaDB's that are logged as a BINARY and shown as text.
func (t columnType) isFixedBinary() bool { return t.logged == gomysql.MYSQL_TYPE_STRING && t.size > 0 }

var binaryCharset = charset.Named("binary")

// charsetOf gives binary for a column that has no character set, and nil for a set that we do not know.
func (t columnType) charsetOf(name string) *charset.Charset {
	if name == "" || t.kind == change.Bytes {
		return binaryCharset
	}
	return charset.Named(name)
}

// columnOf reports false for text in a character set that we do not know.
func columnOf(c schema.Column) (change.Column, bool) {
	t := typeOf(c.Type)
	set := t.charsetOf(c.Charset)
	column := change.Column{Name: c.Name, Type: t.kind, SQLType: c.Type, Nullable: c.Nullable}
	switch t.kind {
	case 0:
		if column.Type = change.Text; set == binaryCharset {
			column.Type = change.Bytes
		}
	case change.Int, change.Uint:
		column.Bits = 8 * t.size
	case change.Decimal, change.Float:
		column.Bits, column.Precision, column.Scale = 8*t.size, t.length, t.scale
	case change.Time, change.Timestamp, change.TimestampTZ:
		column.Scale = t.length
	case change.BitString:
		column.Length = t.length
	case change.Enum, change.Set:
		column.Labels = schema.Labels(c.Type)
	}
	switch {
	case c.Default == nil:
	case strings.Contains(c.Extra, "DEFAULT_GENERATED"):
		column.DefaultIsCall = strings.HasPrefix(*c.Default, "CURRENT_TIMESTAMP")
	case t.kind != change.Geometry && t.kind != change.Vector:
		column.Default = new(t.literal(*c.Default, column.Type, set == binaryCharset))
	}
	return column, set != nil
}

// literal turns a default as the catalogue shows it into the text that change.Batch.Parse reads.
func (t columnType) literal(shown string, kind change.Type, binary bool) string {
	if digits, found := strings.CutPrefix(shown, "0x"); found && binary {
		if data, err := hex.DecodeString(digits); err == nil {
			shown = string(data)
		}
	}
	switch kind {
	case change.Bytes:
		return `\x` + hex.EncodeToString([]byte(shown))
	case change.BitString:
		return strings.Trim(shown, "b'")
	case change.Decimal:
		return string(trimZeroFill([]byte(shown)))
	case change.Year:
		if year, err := strconv.Atoi(shown); err == nil && t.length == 2 && len(shown) <= 2 {
			return strconv.Itoa(1970 + (year+30)%100)
		}
	}
	return shown
}
