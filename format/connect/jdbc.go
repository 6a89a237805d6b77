package connect

import (
	"cmp"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// The codes of java.sql.Types.
const (
	jdbcNChar       = -15
	jdbcNVarchar    = -9
	jdbcBit         = -7
	jdbcTinyint     = -6
	jdbcBigint      = -5
	jdbcVarbinary   = -3
	jdbcBinary      = -2
	jdbcChar        = 1
	jdbcNumeric     = 2
	jdbcDecimal     = 3
	jdbcInteger     = 4
	jdbcSmallint    = 5
	jdbcFloat       = 6
	jdbcReal        = 7
	jdbcDouble      = 8
	jdbcVarchar     = 12
	jdbcBoolean     = 16
	jdbcDate        = 91
	jdbcTime        = 92
	jdbcTimestamp   = 93
	jdbcOther       = 1111
	jdbcArray       = 2003
	jdbcBlob        = 2004
	jdbcXML         = 2009
	jdbcTimestampTZ = 2014
)

// mysqlJDBCTypes goes by the first word of a type's name.
var mysqlJDBCTypes = byName(map[int64]string{
	jdbcTinyint: "TINYINT INT1", jdbcSmallint: "SMALLINT INT2", jdbcInteger: "MEDIUMINT MIDDLEINT INT3 INT INTEGER INT4 YEAR",
	jdbcBigint: "BIGINT INT8 SERIAL", jdbcReal: "REAL", jdbcFloat: "FLOAT FLOAT4", jdbcDouble: "DOUBLE FLOAT8",
	jdbcDecimal: "DECIMAL DEC FIXED", jdbcNumeric: "NUMERIC", jdbcBit: "BIT", jdbcBoolean: "BOOL BOOLEAN",
	jdbcDate: "DATE", jdbcTime: "TIME", jdbcTimestamp: "DATETIME", jdbcTimestampTZ: "TIMESTAMP",
	jdbcChar: "CHAR CHARACTER ENUM SET", jdbcVarchar: "VARCHAR TINYTEXT TEXT MEDIUMTEXT LONGTEXT LONG",
	jdbcNChar: "NCHAR NATIONAL", jdbcNVarchar: "NVARCHAR",
	jdbcBinary: "BINARY", jdbcVarbinary: "VARBINARY", jdbcBlob: "TINYBLOB BLOB MEDIUMBLOB LONGBLOB",
})

var postgresJDBCTypes = byName(map[int64]string{
	jdbcSmallint: "int2 smallserial", jdbcInteger: "int4 serial", jdbcBigint: "int8 bigserial oid", jdbcReal: "float4",
	jdbcDouble: "float8 money", jdbcNumeric: "numeric", jdbcBit: "bool bit", jdbcChar: "char bpchar", jdbcVarchar: "varchar text name",
	jdbcBinary: "bytea", jdbcDate: "date", jdbcTime: "time timetz", jdbcTimestamp: "timestamp timestamptz", jdbcXML: "xml",
})

func byName(names map[int64]string) map[string]int64 {
	codes := map[string]int64{}
	for code, list := range names {
		for name := range strings.FieldsSeq(list) {
			codes[name] = code
		}
	}
	return codes
}

// JDBCType returns the code that Debezium's schema changes give a column.
func JDBCType(serverKind string, c *change.Column) int64 {
	if serverKind == change.Postgres {
		switch c.Type {
		case change.Array:
			return jdbcArray
		case change.Enum:
			return jdbcVarchar
		}
		return cmp.Or(postgresJDBCTypes[c.Declared.Type], jdbcOther)
	}
	first, rest, _ := strings.Cut(c.Declared.Type, " ")
	code, varying := mysqlJDBCTypes[first], strings.Contains(rest, "VAR")
	switch {
	case rest == "VARBINARY":
		return jdbcBlob
	case varying && code == jdbcChar:
		return jdbcVarchar
	case varying && code == jdbcNChar:
		return jdbcNVarchar
	}
	return cmp.Or(code, jdbcOther)
}
