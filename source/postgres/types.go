package postgres

import (
	"cmp"
	"math"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/change"
)

// The OIDs that pgtype has no name for.
const (
	int2VectorOID = 22
	oidVectorOID  = 30
	moneyOID      = 790
	tsVectorOID   = 3614
)

const unknownTypeName = "unknown"

// knownType is a type that has a form of its own.
type knownType struct {
	name string
	kind change.Type
	bits int
	// size is the length that JDBC gives it, less any fraction of a second; 0 is no limit.
	size int
}

var builtinTypes = map[uint32]knownType{
	pgtype.BoolOID: {"bool", change.Bool, 0, 1},
	pgtype.Int2OID: {"int2", change.Int, 16, 5}, pgtype.Int4OID: {"int4", change.Int, 32, 10}, pgtype.Int8OID: {"int8", change.Int, 64, 19},
	pgtype.OIDOID:    {"oid", change.Uint, 32, 10},
	pgtype.Float4OID: {"float4", change.Float, 32, 8}, pgtype.Float8OID: {"float8", change.Float, 64, 17},
	pgtype.NumericOID: {"numeric", change.Decimal, 0, 131089}, moneyOID: {"money", change.Money, 0, 0},

	pgtype.TextOID: {"text", change.Text, 0, 0}, pgtype.VarcharOID: {"varchar", change.Text, 0, 0}, pgtype.BPCharOID: {"bpchar", change.Text, 0, 0},
	pgtype.NameOID: {"name", change.Text, 0, 0}, pgtype.QCharOID: {"char", change.Text, 0, 1},
	pgtype.ByteaOID: {"bytea", change.Bytes, 0, 0},
	pgtype.BitOID:   {"bit", change.BitString, 0, 0}, pgtype.VarbitOID: {"varbit", change.BitString, 0, 0},
	pgtype.JSONOID: {"json", change.JSON, 0, 0}, pgtype.JSONBOID: {"jsonb", change.JSON, 0, 0}, pgtype.XMLOID: {"xml", change.XML, 0, 0},
	pgtype.UUIDOID: {"uuid", change.UUID, 0, 0}, tsVectorOID: {"tsvector", change.Lexemes, 0, 0},

	pgtype.DateOID: {"date", change.Date, 0, 13}, pgtype.IntervalOID: {"interval", change.Interval, 0, 49},
	pgtype.TimeOID: {"time", change.Time, 0, 8}, pgtype.TimetzOID: {"timetz", change.TimeTZ, 0, 14},
	pgtype.TimestampOID: {"timestamp", change.Timestamp, 0, 22}, pgtype.TimestamptzOID: {"timestamptz", change.TimestampTZ, 0, 28},

	pgtype.InetOID: {"inet", change.Text, 0, 0}, pgtype.CIDROID: {"cidr", change.Text, 0, 0},
	pgtype.MacaddrOID: {"macaddr", change.Text, 0, 0}, pgtype.Macaddr8OID: {"macaddr8", change.Text, 0, 0},
	pgtype.Int4rangeOID: {"int4range", change.Text, 0, 0}, pgtype.Int8rangeOID: {"int8range", change.Text, 0, 0},
	pgtype.NumrangeOID: {"numrange", change.Text, 0, 0}, pgtype.DaterangeOID: {"daterange", change.Text, 0, 0},
	pgtype.TsrangeOID: {"tsrange", change.Text, 0, 0}, pgtype.TstzrangeOID: {"tstzrange", change.Text, 0, 0},

	pgtype.PointOID: {"point", change.Point, 0, 0}, pgtype.LineOID: {"line", change.Line, 0, 0}, pgtype.LsegOID: {"lseg", change.Segment, 0, 0},
	pgtype.BoxOID: {"box", change.Box, 0, 0}, pgtype.PathOID: {"path", change.Path, 0, 0},
	pgtype.PolygonOID: {"polygon", change.Polygon, 0, 0}, pgtype.CircleOID: {"circle", change.Circle, 0, 0},
}

// extensionTypes goes by an extension's name and its type's, since their OIDs differ between databases.
var extensionTypes = map[[2]string]knownType{
	{"citext", "citext"}: {kind: change.Text}, {"isn", "isbn"}: {kind: change.Text},
	{"hstore", "hstore"}: {kind: change.Hstore}, {"ltree", "ltree"}: {kind: change.LabelPath},
	{"postgis", "geometry"}: {kind: change.Geometry}, {"postgis", "geography"}: {kind: change.Geography},
	{"vector", "vector"}: {kind: change.Vector, bits: 32}, {"vector", "halfvec"}: {kind: change.Vector, bits: 16},
	{"vector", "sparsevec"}: {kind: change.SparseVector},
}

var (
	literalDefault = regexp.MustCompile(`(?s)^(?:B?'((?:[^']|'')*)'|([0-9.]+|true|false))(?:::(?:[\w .\[\](),]|"[^"]*")+)?$`)
	callDefault    = regexp.MustCompile(`^(?:\(?[\w.]+\(|(?:CURRENT_(?:DATE|TIME|TIMESTAMP)|LOCALTIME|LOCALTIMESTAMP)$)`)
	serialNames    = map[string]string{"int2": "smallserial", "int4": "serial", "int8": "bigserial"}
)

// columnOf lets a type that is not known travel as its text.
func columnOf(c catalogColumn) change.Column {
	t := c.Type
	if t == nil {
		t = &catalogType{OID: c.TypeOID, Name: cmp.Or(builtinTypes[c.TypeOID].name, unknownTypeName)}
	}
	column := t.column(c.Modifier)
	column.Name, column.SQLType, column.Nullable, column.Virtual = c.Name, c.TypeName, !c.NotNull && !t.NotNull, c.NeverLogged
	column.Declared.Default, column.Declared.Automatic, column.Computed, column.Generated = c.Default, c.Identity, c.Generated, c.Generated
	if column.Number, column.Filler = c.Number, c.Filler; c.Default != nil {
		if match := literalDefault.FindStringSubmatch(*c.Default); match != nil {
			column.Default = new(strings.ReplaceAll(match[1], "''", "'") + match[2])
		}
		column.DefaultIsCall = callDefault.MatchString(*c.Default)
		if strings.Contains(*c.Default, "nextval(") {
			column.Declared.Automatic, column.Declared.Type = true, cmp.Or(serialNames[t.Name], t.Name)
		}
	}
	return column
}

// column describes the type's values. A modifier is negative where there is none.
func (t *catalogType) column(modifier int32) (c change.Column) {
	switch {
	case t.Base != nil:
		c = t.Base.column(t.Modifier)
	case t.Element != nil:
		element := t.Element.column(modifier)
		c = change.Column{Type: change.Array, Element: &element, Delimiter: t.Delimiter, Declared: element.Declared}
		if t.OID == int2VectorOID || t.OID == oidVectorOID {
			c.Delimiter = ' '
		}
		if c.Delimiter == ' ' || element.Declared.Domain {
			c.Declared.Length, c.Declared.Scale = new(math.MaxInt32), new(0)
		}
	default:
		c = t.plainColumn(int(modifier))
	}
	c.SQLType, c.Declared.Type, c.Declared.TypeOID, c.Declared.Domain = t.Name, t.Name, t.OID, t.Base != nil
	return c
}

func (t *catalogType) plainColumn(modifier int) change.Column {
	known, builtin := builtinTypes[t.OID]
	if !builtin {
		known = extensionTypes[[2]string{t.Extension, t.Name}]
	}
	if t.Labels != nil {
		known.kind = change.Enum
	}
	c := change.Column{Type: cmp.Or(known.kind, change.Opaque), Bits: known.bits, Labels: t.Labels, Scale: t.Scale}
	length, scale := new(cmp.Or(known.size, math.MaxInt32)), 0
	switch c.Type {
	case change.Float:
		scale = known.size
	case change.Decimal:
		if modifier >= 0 {
			// The scale is eleven bits with a sign.
			c.Precision, c.Scale = (modifier-4)>>16, int(int32(modifier-4)<<21>>21)
			*length, scale = c.Precision, c.Scale
		}
	case change.Text:
		if modifier >= 0 {
			*length = modifier - 4
		}
	case change.BitString:
		c.Length = max(modifier, 0)
		*length = cmp.Or(c.Length, *length)
	case change.Vector, change.SparseVector:
		if c.Length, length = max(modifier, 0), &modifier; modifier < 0 {
			length = nil
		}
	case change.Interval:
		// The high half says which fields it has.
		if scale = 6; modifier >= 0 {
			scale = modifier & 0xFFFF
		}
		c.Scale = min(scale, 6)
	case change.Time, change.TimeTZ, change.Timestamp, change.TimestampTZ:
		c.Scale = int(min(uint(modifier), 6))
		if scale = c.Scale; scale > 0 {
			*length += 1 + max(scale, 2)
		}
	}
	c.Declared.Length, c.Declared.Scale = length, &scale
	return c
}
