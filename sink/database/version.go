package database

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

// version is a table of the source as the target should have it.
type version struct {
	*change.Table
	origin  string
	columns []versionColumn
	// unique says that a primary key can hold its key.
	unique bool
}

type versionColumn struct {
	change.Column
	inKey, altered bool
	// held describes the values that the target's column must hold, and declared is the type for them.
	held     change.Column
	declared string
}

func newVersion(row *change.Row, origin string, known *shape) (*version, error) {
	v := &version{Table: row.Table, origin: origin}
	for i, c := range v.Columns {
		if row.View != nil && i >= len(row.View.Shown) {
			return nil, change.Configf("column %s of table %s is masked, truncated or excluded, and the target needs it to find rows: "+
				"choose other columns with message.key.columns", c.Name, v.TableName)
		}
		if row.View != nil && (row.View.Shown[i].Masked || row.View.Shown[i].TruncatedTo != nil && c.Type != change.Bytes) {
			c = change.Column{Name: c.Name, Type: change.Text, Nullable: c.Nullable, Number: c.Number, Virtual: c.Virtual, Computed: true}
		} else if row.View != nil && row.View.Shown[i].TruncatedTo != nil {
			c = change.Column{Name: c.Name, Type: change.Bytes, Nullable: c.Nullable, Number: c.Number, Virtual: c.Virtual, Computed: true}
		}
		if origin == "" {
			c.SQLType, c.Declared = "", change.Declaration{}
		}
		inKey := slices.Contains(v.Key, i)
		c.Nullable = !inKey && (c.Nullable || c.Virtual || origin == "")
		next := versionColumn{Column: c, inKey: inKey, altered: isAltered(row.View, i), held: c}
		if origin == "" {
			next.held = widest(c, known.column(c.Name))
		}
		v.columns = append(v.columns, next)
	}
	return v, nil
}

// widest returns a type for a source whose types are guesses: one that holds this guess and all earlier ones.
func widest(c change.Column, known *shapeColumn) change.Column {
	held := change.Column{Name: c.Name, Type: c.Type, Bits: 64, Scale: 6, Nullable: c.Nullable}
	if c.Type == change.Decimal || c.Type == change.Money {
		held.Type, held.Precision, held.Scale = change.Decimal, c.Precision, c.Scale
	}
	switch {
	case known == nil, known.Type == held.Type && known.Precision == held.Precision && known.Scale == held.Scale:
	case isNumber(known.Type) && isNumber(held.Type):
		held.Type, held.Precision, held.Scale = change.Decimal, 0, 0
	default:
		held.Type, held.Precision, held.Scale = change.Text, 0, 6
	}
	return held
}

// length returns the most characters of a char or varchar, or bytes of a binary or varbinary, or 0.
func length(c *change.Column) int {
	if c.Type == change.Text && c.Declared.Domain && c.Declared.Length != nil && *c.Declared.Length < 1<<24 {
		return *c.Declared.Length
	}
	name, n, _ := splitType(c.SQLType)
	if slices.Contains([]string{"char", "varchar", "character", "character varying", "binary", "varbinary"}, name) && !strings.HasSuffix(c.SQLType, "]") {
		return n
	}
	return 0
}

// filler returns the value that the source has given a new column in its older rows, in the text that Batch.Parse reads.
// It is nil for NULL, and for values that the server has worked out, which come with a copy of the table.
func (c *versionColumn) filler(origin string) *string {
	switch {
	case origin == change.Postgres:
		return c.Filler
	case c.Computed || c.DefaultIsCall:
		return nil
	case c.Default != nil || c.Nullable || origin == "":
		return c.Default
	}
	name, size, _ := splitType(c.SQLType)
	switch c.Type {
	case change.Int, change.Uint, change.Float, change.Decimal, change.Year:
		return new("0")
	case change.Date:
		return new(zeroDate)
	case change.Timestamp, change.TimestampTZ:
		return new(zeroDate + " 00:00:00")
	case change.Time:
		return new("00:00:00")
	case change.BitString:
		return new(strings.Repeat("0", c.Length))
	case change.Enum:
		return &c.Labels[0]
	case change.UUID:
		return new("00000000-0000-0000-0000-000000000000")
	case change.Bytes:
		if name != "binary" {
			size = 0
		}
		return new(`\x` + strings.Repeat("00", size))
	case change.JSON:
		if !c.Unchecked {
			return new("null")
		}
	case change.Geometry, change.Vector:
		return nil
	}
	return new(map[string]string{"inet4": "0.0.0.0", "inet6": "::"}[name])
}

// fillerLiteral returns the SQL for the filler in a column like to, or "".
func (c *versionColumn) fillerLiteral(d conn, origin string, to *column) (string, error) {
	text := c.filler(origin)
	if text == nil {
		return "", nil
	}
	row := image{new(change.Batch), make([]change.Value, 1)}
	f, err := newField(d, c.Column, origin, to)
	if err == nil {
		row.values[0], err = row.batch.Parse(&c.Column, []byte(*text))
	}
	if err != nil {
		return "", err
	}
	if reason := f.misfit(row); reason != "" {
		return "", change.Configf("%s", reason)
	}
	return string(d.appendLiteral(nil, f, row)), nil
}

// keepsFiller reports whether the filler is the column's default too.
func (c *versionColumn) keepsFiller(origin string) bool {
	filler := c.filler(origin)
	return filler != nil && c.Default != nil && (*filler == *c.Default || c.Type == change.Bool && (*filler)[:1] == (*c.Default)[:1])
}
