package envelope

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// sqlType is a kind of column, with its names in each dialect. The first is the one that describes it.
type sqlType struct {
	kind            change.Type
	bits            int
	mysql, postgres string
}

var sqlTypes = []sqlType{
	{change.Bool, 0, "", "bool"},
	{change.Int, 8, "tinyint bool boolean int1", ""}, {change.Int, 16, "smallint int2", "int2 smallserial"}, {change.Int, 24, "mediumint int3", ""},
	{change.Int, 32, "int integer int4", "int4 serial"}, {change.Int, 64, "bigint int8 serial", "int8 bigserial"},
	{change.Float, 32, "float float4", "float4"}, {change.Float, 64, "double real float8", "float8"},
	{change.Decimal, 0, "decimal numeric dec fixed", "numeric money"},
	{change.Text, 0, "longtext char varchar tinytext text mediumtext", "text varchar bpchar"},
	{change.Bytes, 0, "longblob binary varbinary tinyblob blob mediumblob", "bytea"},
	{change.JSON, 0, "json", "json jsonb"}, {change.UUID, 0, "uuid", "uuid"}, {change.Enum, 0, "enum", ""}, {change.Set, 0, "set", ""},
	{change.BitString, 0, "bit", "varbit bit"}, {change.Year, 0, "year", ""}, {change.Date, 0, "date", "date"}, {change.Time, 0, "time", "time"},
	{change.TimeTZ, 0, "", "timetz"}, {change.Timestamp, 0, "datetime", "timestamp"}, {change.TimestampTZ, 0, "timestamp", "timestamptz"},
	{change.Interval, 0, "", "interval"}, {change.Vector, 32, "vector", "vector halfvec"}, {change.SparseVector, 0, "", "sparsevec"},
	{change.Geometry, 0, "geometry point linestring polygon multipoint multilinestring multipolygon geomcollection geometrycollection", "geometry"},
	{change.Geography, 0, "", "geography"}, {change.XML, 0, "", "xml"}, {change.LabelPath, 0, "", "ltree"}, {change.Lexemes, 0, "", "tsvector"},
	{change.Hstore, 0, "", "hstore"}, {change.Point, 0, "", "point"}, {change.Line, 0, "", "line"}, {change.Circle, 0, "", "circle"},
}

func (t sqlType) names(dialect string) string {
	if dialect == change.Postgres {
		return t.postgres
	}
	return t.mysql
}

var (
	typeText    = regexp.MustCompile(`(?s)^(\w*)(?:\((.*)\))?(.*)$`)
	quotedLabel = regexp.MustCompile(`(?s)'((?:[^']|'')*)'`)
	plainLabel  = strings.NewReplacer(`''`, `'`, `\\`, `\`)
	quoteLabel  = strings.NewReplacer(`'`, `''`, `\`, `\\`)
)

// parseType reads one of MySQL's types, such as decimal(6,2) unsigned. A time that gives no digits may have any.
func parseType(text string) change.Column {
	parts := typeText.FindStringSubmatch(text)
	var labels []string
	for _, label := range quotedLabel.FindAllStringSubmatch(parts[2], -1) {
		labels = append(labels, plainLabel.Replace(label[1]))
	}
	first, second, _ := strings.Cut(parts[2], ",")
	length := numberIn(first)
	if name := strings.ToLower(parts[1]); length == nil && (name == "time" || name == "datetime" || name == "timestamp") {
		length = new(6)
	}
	return declare(change.MySQL, parts[1]+parts[3], length, numberIn(strings.TrimSpace(second)), labels)
}

// declare describes a column by its type's name. Of a name that it does not know it makes text.
func declare(dialect, typeName string, length, scale *int, labels []string) change.Column {
	name, attributes, _ := strings.Cut(strings.ToLower(typeName), " ")
	if element, isArray := strings.CutPrefix(name, "_"); isArray && dialect == change.Postgres {
		c := change.Column{Type: change.Array, Element: new(declare(dialect, strings.TrimLeft(element, "_"), length, scale, labels))}
		c.Element.Nullable = true
		spell(dialect, &c)
		return c
	}
	c := change.Column{Type: change.Text}
	for _, t := range sqlTypes {
		if name != "" && strings.Contains(" "+t.names(dialect)+" ", " "+name+" ") {
			c.Type, c.Bits, c.SQLType = t.kind, t.bits, name
		}
	}
	size, digits := *cmp.Or(length, new(0)), *cmp.Or(scale, new(0))
	switch c.Type {
	case change.Int:
		if c.SQLType = ""; dialect != change.Postgres && (strings.Contains(attributes, "unsigned") || name == "serial") {
			c.Type = change.Uint
		}
	case change.Decimal:
		if c.SQLType = ""; size > 0 && size <= 1000 && digits >= 0 && digits <= size {
			c.Precision, c.Scale = size, digits
		}
	case change.Time, change.TimeTZ, change.Timestamp, change.TimestampTZ, change.Interval:
		if c.SQLType, c.Scale = "", min(max(size, 0), 6); dialect == change.Postgres {
			c.Scale = min(max(*cmp.Or(scale, new(6)), 0), 6)
		}
	case change.BitString:
		if c.SQLType = ""; size > 0 && size <= maxBits {
			c.Length = size
		}
	case change.Enum, change.Set:
		c.SQLType, c.Labels = "", labels
	case change.Float:
		c.SQLType = ""
	case change.Text, change.Bytes:
		if !strings.HasSuffix(c.SQLType, "char") && !strings.HasSuffix(c.SQLType, "binary") {
			break
		}
		if c.SQLType = ""; size > 0 && size <= 1<<16 {
			c.SQLType, c.Declared.Length = name+"("+strconv.Itoa(size)+")", &size
		}
	}
	spell(dialect, &c)
	return c
}

// spell completes a column's description, with a type of the dialect that holds its values.
func spell(dialect string, c *change.Column) {
	isPostgres := dialect == change.Postgres
	if c.Type == change.Array {
		spell(dialect, c.Element)
		c.SQLType, c.Declared.Type = c.Element.SQLType+"[]", "_"+c.Element.Declared.Type
	}
	if c.SQLType == "" {
		c.SQLType = typeName(dialect, c) + arguments(isPostgres, c)
		if c.Type == change.Uint && !isPostgres {
			c.SQLType += " unsigned"
		}
	}
	if parts := typeText.FindStringSubmatch(c.SQLType); c.Declared.Type == "" && isPostgres {
		c.Declared.Type = parts[1]
	} else if c.Declared.Type == "" {
		c.Declared.Type = strings.ToUpper(parts[1] + parts[3])
	}
	if c.Type == change.Decimal && c.Precision > 0 {
		c.Declared.Length, c.Declared.Scale = new(c.Precision), new(c.Scale)
	}
}

func typeName(dialect string, c *change.Column) string {
	kind, bits := c.Type, c.Bits
	switch isPostgres := dialect == change.Postgres; {
	case kind == change.Uint && isPostgres:
		kind, bits = change.Decimal, 0
	case kind == change.Uint, kind == change.Year && isPostgres, kind == change.Bool && !isPostgres:
		kind = change.Int
	case (kind == change.Enum || kind == change.Set) && len(c.Labels) == 0:
		kind = change.Text
	}
	for _, t := range sqlTypes {
		if name, _, _ := strings.Cut(t.names(dialect), " "); t.kind == kind && t.bits >= bits && name != "" {
			return name
		}
	}
	return typeName(dialect, &change.Column{Type: change.Text})
}

func arguments(isPostgres bool, c *change.Column) string {
	switch c.Type {
	case change.Bool:
		if !isPostgres {
			return "(1)"
		}
	case change.Decimal:
		if c.Precision > 0 {
			return fmt.Sprintf("(%d,%d)", c.Precision, c.Scale)
		} else if !isPostgres {
			return "(65,30)"
		}
	case change.Time, change.Timestamp, change.TimestampTZ:
		if c.Scale > 0 || isPostgres {
			return fmt.Sprintf("(%d)", c.Scale)
		}
	case change.BitString:
		if c.Length > 0 || !isPostgres {
			return fmt.Sprintf("(%d)", cmp.Or(c.Length, 64))
		}
	case change.Enum, change.Set:
		if len(c.Labels) > 0 && !isPostgres {
			quoted := make([]string, len(c.Labels))
			for i, label := range c.Labels {
				quoted[i] = "'" + quoteLabel.Replace(label) + "'"
			}
			return "(" + strings.Join(quoted, ",") + ")"
		}
	}
	return ""
}
