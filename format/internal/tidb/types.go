package tidb

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
)

// Type is the type that a column would have in TiDB.
type Type struct {
	// Name is in lower case, such as int or varchar.
	Name string
	// Arguments is what goes between the brackets: lengths, or the labels of an enum or set.
	Arguments          string
	Unsigned, Zerofill bool
}

const longText, longBlob = "longtext", "longblob"

// TypeOf returns a MySQL column's own type, and for one that TiDB lacks a type that holds its values.
func TypeOf(server string, c *change.Column) Type {
	switch {
	case c.Type == change.JSON:
		return Type{Name: "json"}
	case c.Type == change.UUID:
		return Type{Name: "char", Arguments: "36"}
	case c.Type == change.Geometry, c.Type == change.Geography:
		return Type{Name: longBlob}
	case server == change.Postgres:
		return postgresType(c)
	}
	var t Type
	name, rest := c.SQLType, ""
	if end := strings.IndexAny(name, "( "); end >= 0 {
		name, rest = name[:end], name[end:]
	}
	if end := strings.LastIndexByte(rest, ')'); end > 0 && rest[0] == '(' {
		t.Arguments, rest = rest[1:end], rest[end:]
	}
	t.Name, t.Unsigned, t.Zerofill = name, strings.Contains(rest, " unsigned"), strings.Contains(rest, " zerofill")
	switch {
	case connect.IsDeclaredBoolean(c):
		t.Arguments = "1"
	case (c.Type == change.Int || c.Type == change.Uint) && c.Declared.Length != nil: // a width, by which consumers tell a boolean
		t.Arguments = strconv.Itoa(*c.Declared.Length)
	case c.Type == change.Text && !t.IsText():
		return Type{Name: longText}
	case c.Type == change.Bytes && !strings.HasSuffix(name, "binary") && !strings.HasSuffix(name, "blob"):
		return Type{Name: longBlob}
	}
	return t
}

var integerNames = map[int]string{16: "smallint", 32: "int", 64: "bigint"}

// The limits of TiDB's types.
const (
	maxChar, maxVarchar    = 255, 16383
	maxPrecision, maxScale = 65, 30
)

func postgresType(c *change.Column) Type {
	sized := func(name string, length int) Type {
		if length == 0 {
			return Type{Name: name}
		}
		return Type{Name: name, Arguments: strconv.Itoa(length)}
	}
	switch c.Type {
	case change.Bool:
		return sized("bit", 1)
	case change.Int, change.Uint:
		return Type{Name: integerNames[c.Bits], Unsigned: c.Type == change.Uint}
	case change.Float:
		if c.Bits == 32 {
			return Type{Name: "float"}
		}
		return Type{Name: "double"}
	case change.Money:
		return decimalType(19, c.Scale)
	case change.Decimal:
		return decimalType(c.Precision, c.Scale)
	case change.Date:
		return Type{Name: "date"}
	case change.Time:
		return sized("time", c.Scale)
	case change.Timestamp:
		return sized("datetime", c.Scale)
	case change.TimestampTZ:
		return sized("timestamp", c.Scale)
	case change.TimeTZ:
		return sized("varchar", len("24:00:00.000001+15:59:59"))
	case change.Enum: // which gains labels without a trace in the log
		return sized("varchar", 63)
	case change.Bytes:
		return Type{Name: longBlob}
	case change.Vector:
		return sized("vector", c.Length)
	case change.Text:
		switch length := *cmp.Or(c.Declared.Length, new(math.MaxInt32)); {
		case length <= maxChar && c.Declared.Type == "bpchar":
			return sized("char", length)
		case length <= maxVarchar:
			return sized("varchar", length)
		}
	}
	return Type{Name: longText}
}

func decimalType(precision, scale int) Type {
	if precision == 0 {
		precision, scale = maxPrecision, maxScale
	}
	// PostgreSQL's scale may be negative, or above the precision.
	precision, scale = max(precision, scale)-min(scale, 0), max(scale, 0)
	return Type{Name: "decimal", Arguments: strconv.Itoa(precision) + "," + strconv.Itoa(scale)}
}

// IsText reports whether the type is one of the CHARs and TEXTs.
func (t Type) IsText() bool {
	return strings.HasSuffix(t.Name, "char") || strings.HasSuffix(t.Name, "text")
}

// Short returns the name with its attributes, such as int unsigned.
func (t Type) Short() string { return t.Name + t.attributes() }

// Full returns the type as it is declared, such as decimal(6,2) unsigned.
func (t Type) Full() string {
	if t.Arguments == "" {
		return t.Short()
	}
	return t.Name + "(" + t.Arguments + ")" + t.attributes()
}

func (t Type) attributes() string {
	switch {
	case t.Zerofill:
		return " unsigned zerofill"
	case t.Unsigned:
		return " unsigned"
	}
	return ""
}
