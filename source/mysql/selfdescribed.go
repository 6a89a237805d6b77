package mysql

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/internal/wire"
	"github.com/tailrace-cdc/tailrace/source/mysql/schema"
)

// selfDescribed returns the table that a table map describes under binlog_row_metadata=FULL, or nil. It has no defaults,
// no index but the primary key, and no type that is only another name for one. So it stays out of the dictionary, where
// DDL would be applied to it.
func (d *decoder) selfDescribed(name change.TableName, r wire.Reader) *schema.Table {
	logged, ok := readLoggedColumns(&r, d.mariaDB)
	if !ok || len(logged) == 0 || logged[0].name == nil {
		return nil
	}
	t := &schema.Table{Database: name.Schema, Name: name.Name}
	var definitions []string
	key, years := map[int]string{}, false
	for _, c := range logged {
		if d.mariaDB && strings.HasPrefix(string(c.name), "DB_ROW_HASH_") {
			t.Indexes = append(t.Indexes, schema.Index{Name: string(c.name), Columns: []string{""}, Unique: true})
			continue
		}
		spelling := c.spelling()
		if years = years || c.code == gomysql.MYSQL_TYPE_YEAR; spelling == "" || years && fieldCovers(signednessField, c.code, d.mariaDB) &&
			c.code != gomysql.MYSQL_TYPE_YEAR && signsAfterYearDiffer.MatchString(d.log.variables["version"]) {
			return nil
		}
		if !c.nullable {
			spelling += " NOT"
		}
		if definitions = append(definitions, sqlliteral.MySQLName(string(c.name))+" "+spelling+" NULL"); c.keyPart > 0 {
			key[c.keyPart] = sqlliteral.MySQLName(string(c.name))
		}
	}
	var parts []string
	for _, part := range slices.Sorted(maps.Keys(key)) {
		parts = append(parts, key[part])
	}
	if parts != nil {
		definitions = append(definitions, "PRIMARY KEY ("+strings.Join(parts, ",")+")")
	}
	described, err := schema.FromCatalog(name, "CREATE TABLE t ("+strings.Join(definitions, ",")+")", d.mariaDB)
	if err != nil {
		return nil
	}
	described.Indexes = append(described.Indexes, t.Indexes...)
	return described.WithExactLabels()
}

// signsAfterYearDiffer matches the releases of MySQL that are not known to give a YEAR a bit of signedness.
var signsAfterYearDiffer = regexp.MustCompile(`^8\.0\.([0-2]?\d|3[0-2])\b`)

var labelEscapes = strings.NewReplacer(`\`, `\\`, "'", "''")

// spelling returns the column's type in SQL, or "" if the log says too little.
func (c *loggedColumn) spelling() string {
	set := cmp.Or(c.charset, binaryCharset)
	isText, suffix := set != binaryCharset, " CHARACTER SET "+set.Name
	kind := change.Bytes
	if isText {
		kind = change.Text
	} else if c.code != gomysql.MYSQL_TYPE_ENUM && c.code != gomysql.MYSQL_TYPE_SET {
		suffix = ""
	}
	if c.signBit {
		suffix = " unsigned"
	}
	switch c.code {
	case gomysql.MYSQL_TYPE_YEAR:
		return "year"
	case gomysql.MYSQL_TYPE_GEOMETRY:
		return shapes[min(max(c.shape, 1), len(shapes))-1]
	case gomysql.MYSQL_TYPE_NEWDECIMAL:
		return fmt.Sprintf("decimal(%d,%d)%s", c.size, c.scale, suffix)
	case gomysql.MYSQL_TYPE_BIT:
		return fmt.Sprintf("bit(%d)", c.size)
	case gomysql.MYSQL_TYPE_VECTOR:
		return fmt.Sprintf("vector(%d)", c.dimensions)
	case gomysql.MYSQL_TYPE_TIME2, gomysql.MYSQL_TYPE_DATETIME2, gomysql.MYSQL_TYPE_TIMESTAMP2:
		return fmt.Sprintf("%s(%d)", typeNamed(c.code, nil), c.scale)
	case gomysql.MYSQL_TYPE_ENUM, gomysql.MYSQL_TYPE_SET:
		labels := make([]string, len(c.labels))
		for i, label := range c.labels {
			labels[i] = "'" + labelEscapes.Replace(string(set.AppendUTF8(nil, label))) + "'"
		}
		return fmt.Sprintf("%s(%s)%s", typeNamed(c.code, nil), strings.Join(labels, ","), suffix)
	case gomysql.MYSQL_TYPE_STRING, gomysql.MYSQL_TYPE_VARCHAR, gomysql.MYSQL_TYPE_BLOB:
		size := c.size
		switch {
		case c.charset == nil:
			return ""
		case c.code == gomysql.MYSQL_TYPE_BLOB:
			return typeNamed(c.code, &sqlType{kind, c.code, size}) + suffix
		case c.compressed:
			size-- // for its header
		}
		return fmt.Sprintf("%s(%d)%s", typeNamed(c.code, &sqlType{kind, c.code, 0}), size/set.MaxLen, suffix)
	}
	if name := typeNamed(c.code, nil); name != "" {
		return name + suffix
	}
	return ""
}

// typeNamed returns the name of the type that is logged with a code. Where several are, exactly says which.
func typeNamed(code byte, exactly *sqlType) string {
	for name, t := range sqlTypes {
		if t.logged == code && (exactly == nil || t == *exactly) {
			return name
		}
	}
	return ""
}
