package database

import (
	"context"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// mostNameBytes is where PostgreSQL cuts a name.
const mostNameBytes = 63

func (c *postgresConn) declare(ctx context.Context, v *version) (bool, error) {
	for i := range v.columns {
		to := &v.columns[i]
		if len(to.Name) > mostNameBytes {
			return false, change.Configf("column %s of table %s has a name of over %d bytes, which PostgreSQL would cut: rename it, or leave it out with column.exclude.list",
				to.Name, v.TableName, mostNameBytes)
		}
		// A reg… type stands for an object of its own database.
		if to.declared = to.SQLType; v.origin != change.Postgres || to.SQLType == "" || to.SQLType == "unknown" || strings.HasPrefix(to.SQLType, "reg") {
			to.declared = postgresType(&to.held, v.origin)
			continue
		}
		has, asked := c.types[to.SQLType]
		if !asked {
			answer, err := scalar(ctx, c, "look up a type in the target", "SELECT to_regtype("+c.text(to.SQLType)+") IS NOT NULL")
			if err != nil {
				return false, err
			}
			has = answer == "t"
			c.types[to.SQLType] = has
		}
		if !has {
			to.declared = postgresType(&to.held, v.origin)
		}
	}
	return true, nil
}

func (*postgresConn) isDeclared(c *column, declared string) bool { return c.SQLType == declared }

var plainPostgresTypes = map[change.Type]string{
	change.Bool: "boolean", change.Bytes: "bytea", change.UUID: "uuid", change.Year: "smallint", change.Date: "date", change.Interval: "interval",
	change.TimeTZ: "time with time zone", change.Money: "numeric", change.XML: "xml", change.Lexemes: "tsvector",
	change.Point: "point", change.Line: "line", change.Segment: "lseg", change.Box: "box", change.Path: "path", change.Polygon: "polygon", change.Circle: "circle",
}

// postgresType returns a built-in type that holds all of a column's values, spelled as the catalogue does.
func postgresType(c *change.Column, origin string) string {
	switch bits := c.Bits; {
	case c.Type == change.Int, c.Type == change.Uint:
		if c.Type == change.Uint {
			bits++
		}
		switch {
		case bits <= 16:
			return "smallint"
		case bits <= 32:
			return "integer"
		case bits <= 64:
			return "bigint"
		}
		return "numeric(20,0)"
	case c.Type == change.Float && bits == 32:
		return "real"
	case c.Type == change.Float:
		return "double precision"
	case c.Type == change.Decimal && c.Precision > 0 && c.Scale >= 0 && c.Scale <= c.Precision && origin != "":
		return fmt.Sprintf("numeric(%d,%d)", c.Precision, c.Scale)
	case c.Type == change.Decimal:
		return "numeric"
	case c.Type == change.Text && length(c) > 0:
		return fmt.Sprintf("character varying(%d)", length(c))
	case c.Type == change.JSON && origin == change.MySQL && !c.Unchecked:
		return "jsonb"
	case c.Type == change.JSON && !c.Unchecked:
		return "json"
	case c.Type == change.Time && origin == change.Postgres:
		return "time without time zone"
	case c.Type == change.Time: // MySQL's can be negative, or longer than a day
		return "interval"
	case c.Type == change.Timestamp:
		return fmt.Sprintf("timestamp(%d) without time zone", c.Scale)
	case c.Type == change.TimestampTZ:
		return fmt.Sprintf("timestamp(%d) with time zone", c.Scale)
	case c.Type == change.BitString && origin == change.MySQL:
		return fmt.Sprintf("bit(%d)", c.Length)
	case c.Type == change.BitString:
		return "bit varying"
	case (c.Type == change.Geometry || c.Type == change.Geography) && origin != change.Postgres:
		return "bytea"
	case c.Type == change.Array && origin == change.Postgres && c.Element != nil && c.Element.Type != change.Array && (c.Delimiter == 0 || c.Delimiter == ','):
		return postgresType(c.Element, origin) + "[]"
	case plainPostgresTypes[c.Type] != "":
		return plainPostgresTypes[c.Type]
	}
	return "text"
}

// postgresKinds has the types that need telling apart, by their names in pg_type. Any other parses its own text.
var postgresKinds = map[string]change.Column{
	"bool": {Type: change.Bool}, "int2": {Type: change.Int, Bits: 16}, "int4": {Type: change.Int, Bits: 32}, "int8": {Type: change.Int, Bits: 64},
	"float4": {Type: change.Float, Bits: 32}, "float8": {Type: change.Float, Bits: 64}, "numeric": {Type: change.Decimal}, "money": {Type: change.Money, Scale: 2},
	"text": {Type: change.Text}, "varchar": {Type: change.Text}, "bpchar": {Type: change.Text}, "citext": {Type: change.Text},
	"name": {Type: change.Text, Length: mostNameBytes, Bits: 8}, "char": {Type: change.Text, Length: 1, Bits: 8}, "bytea": {Type: change.Bytes},
	"date": {Type: change.Date}, "timestamp": {Type: change.Timestamp}, "timestamptz": {Type: change.TimestampTZ},
	"time": {Type: change.Time}, "timetz": {Type: change.TimeTZ}, "interval": {Type: change.Interval},
	"geometry": {Type: change.Geometry}, "geography": {Type: change.Geography},
}

// postgresColumn describes a type from its name and its modifier, which is -1 for none.
func postgresColumn(typeName string, modifier int) *column {
	c := &column{Column: postgresKinds[typeName], modified: modifier >= 0, padded: typeName == "bpchar" && modifier >= 0}
	switch c.Type {
	case 0:
		c.Type = change.Opaque
	case change.Text:
		if c.modified {
			c.Length = modifier - 4
		}
	case change.Int, change.Money:
		c.rounds = true
	case change.Decimal:
		if c.rounds = c.modified; c.modified { // the scale is eleven bits with a sign
			c.Precision, c.Scale = (modifier-4)>>16, int(int32(modifier-4)<<21>>21)
		}
	case change.Timestamp, change.TimestampTZ, change.Time, change.TimeTZ, change.Interval:
		c.rounds, c.Scale = true, min(modifier&0xFFFF, 6)
	}
	return c
}
