package database

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// InnoDB's limits, less some room for the columns that are not strings.
const (
	mostKeyBytes  = 3072
	mostRowBytes  = 60_000
	mostPageBytes = 7_000
)

// declare keeps the key's text in a collation that takes no two values for one, which the source's may not be.
func (c *mysqlConn) declare(ctx context.Context, v *version) (keyFits bool, _ error) {
	var keyBytes, rowBytes, pageBytes int
	for i := range v.columns {
		to := &v.columns[i]
		to.declared = c.typeFor(&to.held, v.origin, to.inKey)
		size := mysqlColumn(to.declared).indexBytes()
		if to.inKey {
			keyBytes += size
		}
		if strings.HasPrefix(to.declared, "varchar") && strings.Contains(to.declared, "utf8mb4") {
			if rowBytes += size; size < 256 {
				pageBytes += size
			}
		}
	}
	if rowBytes > mostRowBytes || pageBytes > mostPageBytes && v.origin != change.MySQL {
		for i := range v.columns {
			if to := &v.columns[i]; !to.inKey && strings.HasPrefix(to.declared, "varchar") {
				to.declared = "mediumtext" + utf8mb4
			}
		}
	}
	return keyBytes <= mostKeyBytes, c.collateReferences(ctx, v)
}

const utf8mb4 = " CHARACTER SET utf8mb4"

// indexBytes is the room that a column takes in a key, at most.
func (c *column) indexBytes() int {
	switch {
	case c.Type == change.Text && c.Length > 0:
		return 4 * c.Length
	case c.Type == change.Bytes && c.Length > 0:
		return c.Length
	case c.Type == change.Text, c.Type == change.Bytes, c.Type == change.JSON, c.Type == change.Geometry, c.Type == change.Vector:
		return mostKeyBytes + 1
	case c.Type == change.Decimal:
		return 30
	case c.Type == change.UUID, c.Type == change.Opaque:
		return 16
	}
	return 8
}

var plainSpelling = regexp.MustCompile(`^[a-z0-9]+(\(\d+(,\d+)?\))?( unsigned)?( zerofill)?$`)

func (c *mysqlConn) typeFor(from *change.Column, origin string, inKey bool) string {
	charset := utf8mb4
	switch {
	case inKey && c.mariaDB:
		charset += " COLLATE utf8mb4_nopad_bin"
	case inKey:
		charset += " COLLATE utf8mb4_0900_bin"
	}
	if origin != change.MySQL || from.SQLType == "" {
		if declared := mysqlType(from, origin); mysqlColumn(declared).Type != change.Text {
			return declared
		}
		return mysqlType(from, origin) + charset
	}
	name, _, _ := splitType(from.SQLType)
	own := strings.ToLower(from.Declared.Charset)
	switch {
	case slices.ContainsFunc(from.Labels, mayHideEmoji) && own != "latin1":
		return map[change.Type]string{change.Enum: "varchar(255)", change.Set: "text"}[from.Type] + charset
	case from.Type == change.Enum, from.Type == change.Set:
		labels := make([]string, len(from.Labels))
		for i, label := range from.Labels {
			labels[i] = c.text(label)
		}
		// Labels that differ only in their letter case need a binary collation.
		return name + "(" + strings.Join(labels, ",") + ")" + utf8mb4 + " COLLATE utf8mb4_bin"
	case from.Type == change.JSON && from.Unchecked:
		return "longtext" + charset
	case (name == "uuid" || name == "inet4" || name == "inet6") && !c.mariaDB:
		return "varchar(45)" + charset
	case name == "vector" && !c.hasVectors:
		return "longblob"
	case name == "geomcollection":
		return "geometrycollection"
	case name == "year":
		return name
	case !plainSpelling.MatchString(from.SQLType), mysqlColumn(from.SQLType).Type == change.Opaque && !c.mariaDB:
		return c.typeFor(&change.Column{Type: from.Type}, "", inKey)
	case mysqlColumn(from.SQLType).Type != change.Text:
		return from.SQLType
	case !inKey && (own == "latin1" || own == "utf8mb4"):
		return from.SQLType + " CHARACTER SET " + own
	case length(from) > mostRowBytes/4:
		return "mediumtext" + charset
	case strings.HasSuffix(name, "text") && !strings.HasPrefix(own, "utf8"): // it counts bytes, of which UTF-8 may need more
		return map[string]string{"tinytext": "text", "text": "mediumtext", "mediumtext": "longtext", "longtext": "longtext"}[name] + charset
	}
	return from.SQLType + charset
}

// mysqlType returns a type for a column of another kind of source. What MySQL has no exact type for is kept as its text:
// its JSON would round numbers, and its decimals have 65 digits.
func mysqlType(c *change.Column, origin string) string {
	switch c.Type {
	case change.Bool:
		return "tinyint(1)"
	case change.Int, change.Uint:
		name := cmp.Or(map[int]string{16: "smallint", 32: "int"}[c.Bits], "bigint")
		if c.Type == change.Uint {
			name += " unsigned"
		}
		return name
	case change.Year:
		return "smallint"
	case change.Float:
		if c.Bits == 32 {
			return "float"
		}
		return "double"
	case change.Money:
		return fmt.Sprintf("decimal(19,%d)", c.Scale)
	case change.Decimal:
		scale := max(c.Scale, 0)
		if digits := max(c.Precision-c.Scale, 0) + scale; c.Precision > 0 && digits <= 65 && scale <= 30 {
			return fmt.Sprintf("decimal(%d,%d)", digits, scale)
		}
	case change.Date:
		return "date"
	case change.Time:
		return fmt.Sprintf("time(%d)", c.Scale)
	case change.Timestamp, change.TimestampTZ:
		return fmt.Sprintf("datetime(%d)", c.Scale)
	case change.Bytes:
		return "longblob"
	case change.Geometry, change.Geography:
		if origin != change.Postgres {
			return "longblob"
		}
	case change.UUID:
		return "char(36)"
	case change.Enum:
		if origin == change.Postgres {
			return fmt.Sprintf("varchar(%d)", mostNameBytes)
		}
	case change.Text:
		if n := length(c); n > 0 && n <= mostRowBytes/4 {
			return fmt.Sprintf("varchar(%d)", n)
		}
	}
	return "longtext"
}

var displayWidth = regexp.MustCompile(`(int|year)\(\d+\)`)

func (*mysqlConn) isDeclared(c *column, declared string) bool {
	want, _, _ := strings.Cut(declared, " CHARACTER SET ")
	switch kind := mysqlColumn(declared).Type; kind {
	case change.Enum, change.Set, change.Geometry:
		return c.Type == kind
	case change.JSON: // which MariaDB shows as text
		return c.Type == kind || c.SQLType == "longtext"
	}
	return displayWidth.ReplaceAllString(c.SQLType, "$1") == displayWidth.ReplaceAllString(want, "$1")
}

var mysqlKinds = map[string]change.Type{
	"tinyint": change.Int, "smallint": change.Int, "mediumint": change.Int, "int": change.Int, "bigint": change.Int, "year": change.Year,
	"float": change.Float, "double": change.Float, "decimal": change.Decimal, "bit": change.BitString,
	"char": change.Text, "varchar": change.Text, "tinytext": change.Text, "text": change.Text, "mediumtext": change.Text, "longtext": change.Text,
	"binary": change.Bytes, "varbinary": change.Bytes, "tinyblob": change.Bytes, "blob": change.Bytes, "mediumblob": change.Bytes, "longblob": change.Bytes,
	"enum": change.Enum, "set": change.Set, "json": change.JSON, "vector": change.Vector, "uuid": change.UUID,
	"date": change.Date, "time": change.Time, "datetime": change.Timestamp, "timestamp": change.TimestampTZ,
	"geometry": change.Geometry, "point": change.Geometry, "linestring": change.Geometry, "polygon": change.Geometry, "multipoint": change.Geometry,
	"multilinestring": change.Geometry, "multipolygon": change.Geometry, "geomcollection": change.Geometry, "geometrycollection": change.Geometry,
}

var (
	quotedLabel  = regexp.MustCompile(`(?s)'((?:[^'\\]|''|\\.)*)'`)
	labelEscapes = strings.NewReplacer(`''`, `'`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\Z`, "\x1a")
)

// mysqlColumn describes a type from its spelling.
func mysqlColumn(spelling string) *column {
	name, size, scale := splitType(spelling)
	name, _, _ = strings.Cut(name, " ")
	c := &column{Column: change.Column{SQLType: spelling, Type: cmp.Or(mysqlKinds[name], change.Opaque)}, base: name, padded: name == "char" || name == "binary"}
	switch c.Type {
	case change.Int:
		if c.rounds = true; strings.Contains(spelling, " unsigned") {
			c.Type = change.Uint
		}
	case change.Decimal, change.Float:
		if c.Precision, c.Scale, c.rounds, c.Bits = size, scale, size > 0, 64; name == "float" {
			c.Bits = 32
		}
	case change.Time, change.Timestamp, change.TimestampTZ:
		c.Scale, c.rounds = size, true
	case change.Text, change.Bytes, change.BitString:
		c.Length = size
	case change.Enum, change.Set:
		for _, label := range quotedLabel.FindAllStringSubmatch(spelling, -1) {
			c.Labels = append(c.Labels, labelEscapes.Replace(label[1]))
		}
	}
	return c
}

// mayHideEmoji reports whether a label has what the catalogue shows for any character past U+FFFF.
func mayHideEmoji(label string) bool { return strings.Contains(label, "?") }
