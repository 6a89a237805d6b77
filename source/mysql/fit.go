package mysql

import (
	"fmt"
	"strings"
	"unicode/utf8"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/source/mysql/charset"
)

// declaredColumn is a column as the dictionary has it.
type declaredColumn struct {
	*change.Column
	columnType
	charset *charset.Charset
}

// shapes lists the spatial types in the order in which a table map numbers them.
var shapes = []string{"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geomcollection"}

// differsFrom says what the log gives the column that the dictionary does not, or returns "". It is all that stands
// between a stale schema and wrong values.
func (l *loggedColumn) differsFrom(c declaredColumn) string {
	isText := c.charset != binaryCharset || c.Type == change.Bytes || c.hasLabels()
	switch {
	case l.name != nil && !strings.EqualFold(string(l.name), c.Name):
		return fmt.Sprintf("the name %q", l.name)
	case !l.isOfType(c):
		return "another type"
	case l.charset != nil && isText && l.charset != c.charset:
		return "the character set " + l.charset.Name
	case !l.hasSizeOf(c):
		return "another length or precision"
	case c.kind == change.Int && l.unsigned:
		return "no sign"
	case c.kind == change.Uint && l.signed:
		return "a sign"
	case l.shape > 0 && l.shape <= len(shapes) && shapes[l.shape-1] != strings.Replace(c.name, "geometryc", "geomc", 1):
		return "the type " + shapes[l.shape-1]
	case l.labels != nil && len(l.labels) != len(c.Labels):
		return fmt.Sprint(len(l.labels), " labels")
	}
	for i, label := range l.labels {
		// The catalogue shows some characters as a question mark.
		if label = c.charset.AppendUTF8(nil, label); string(label) != c.Labels[i] && utf8.Valid(label) && !strings.Contains(c.Labels[i], "?") {
			return fmt.Sprintf("the label %q in place %d", label, i+1)
		}
	}
	return ""
}

func (l *loggedColumn) isOfType(c declaredColumn) bool {
	switch l.code {
	case c.logged:
		return c.kind != 0
	case gomysql.MYSQL_TYPE_TIME:
		return c.kind == change.Time
	case gomysql.MYSQL_TYPE_DATETIME:
		return c.kind == change.Timestamp
	case gomysql.MYSQL_TYPE_TIMESTAMP:
		return c.kind == change.TimestampTZ
	case gomysql.MYSQL_TYPE_BLOB, gomysql.MYSQL_TYPE_VARCHAR, gomysql.MYSQL_TYPE_STRING:
		return c.kind == 0 || c.kind == change.JSON // MariaDB's JSON is text
	}
	return false
}

func (l *loggedColumn) hasSizeOf(c declaredColumn) bool {
	switch l.code {
	case gomysql.MYSQL_TYPE_NEWDECIMAL:
		return l.size == c.length && l.scale == c.scale && validDecimal(l.size, l.scale)
	case gomysql.MYSQL_TYPE_TIME2, gomysql.MYSQL_TYPE_DATETIME2, gomysql.MYSQL_TYPE_TIMESTAMP2:
		return l.scale == c.length && c.length <= maxTimeScale
	case gomysql.MYSQL_TYPE_TIME, gomysql.MYSQL_TYPE_DATETIME, gomysql.MYSQL_TYPE_TIMESTAMP:
		return c.length <= maxTimeScale
	case gomysql.MYSQL_TYPE_BIT:
		return l.size == c.length && l.size <= 64
	case gomysql.MYSQL_TYPE_ENUM:
		return l.size == 1+min(1, len(c.Labels)>>8)
	case gomysql.MYSQL_TYPE_SET:
		size := (len(c.Labels) + 7) / 8
		return l.size == size && size <= 4 || l.size == 8 && size > 4
	case gomysql.MYSQL_TYPE_BLOB, gomysql.MYSQL_TYPE_JSON, gomysql.MYSQL_TYPE_GEOMETRY, gomysql.MYSQL_TYPE_VECTOR:
		return l.size >= 1 && l.size <= 4 && (l.size == c.size || c.logged != gomysql.MYSQL_TYPE_BLOB) && (l.dimensions == 0 || l.dimensions == c.length)
	case gomysql.MYSQL_TYPE_STRING, gomysql.MYSQL_TYPE_VARCHAR:
		size := max(c.size, c.length*c.charset.MaxLen)
		if l.compressed {
			size++ // for its header
		}
		return l.size == size || l.code != c.logged
	}
	return true
}
