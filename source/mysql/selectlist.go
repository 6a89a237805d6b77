package mysql

import (
	"bytes"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/internal/wire"
	"github.com/tailrace-cdc/tailrace/source/mysql/charset"
)

// selectedColumn is how a query reads a column so that its value is the one that the log would give.
// The session must be in UTC, and take results in utf8mb4.
type selectedColumn struct {
	// expressions go in the select list. The last is NULL if the column is.
	expressions []string
	// fits reports whether the first expression's field shows the column to have the type that it had.
	fits func(*gomysql.Field) bool
	// parse takes a cell for each expression. It reports false for a value that the column could not have held.
	parse func(b *change.Batch, cells [][]byte) (change.Value, bool)
	// document is set for MySQL's JSON, which a query may have to ask more about.
	document *shownJSON
}

// binaryCollation is the character set of a field that is not text.
const binaryCollation = 63

func selectColumn(c *change.Column, mariaDB bool) selectedColumn {
	t, name, parser := typeOf(c.SQLType), sqlliteral.MySQLName(c.Name), c.Parser()
	s := selectedColumn{
		expressions: []string{name},
		fits:        t.fitsField,
		parse:       func(b *change.Batch, cells [][]byte) (change.Value, bool) { return parser(b, cells[len(cells)-1]) },
	}
	switch c.Type {
	case change.Float: // the server shows a FLOAT in six digits, and rounds to a declared scale
		s.expressions = append(s.expressions, name+" * 1e0")
	case change.Year: // MariaDB's YEAR(2) shows no century
		if mariaDB {
			s.expressions = append(s.expressions, "year("+name+")")
		}
	case change.Decimal:
		s.parse = func(b *change.Batch, cells [][]byte) (change.Value, bool) { return parseDecimal(b, cells[0], c) }
	case change.BitString:
		s.parse = func(b *change.Batch, cells [][]byte) (change.Value, bool) {
			r := wire.Reader{Rest: cells[0]}
			return b.Extend(appendBits(b.Data, r.Big((c.Length+7)/8), c.Length)), !r.Failed
		}
	case change.Timestamp, change.TimestampTZ:
		s.parse = func(b *change.Batch, cells [][]byte) (change.Value, bool) {
			v, ok := parser(b, cells[0])
			if v.Kind == change.Span && ok {
				b.Bytes(v)[len("0000-00-00")] = 'T'
			}
			return v, ok
		}
	case change.Bytes, change.Geometry, change.Vector:
		s.parse = copyCell
	case change.Text, change.Enum, change.Set, change.JSON:
		if c.Type == change.JSON && !mariaDB {
			s.document = new(shownJSON)
			s.parse = func(b *change.Batch, cells [][]byte) (change.Value, bool) {
				text, ok := s.document.rewrite(b.Data, cells[0])
				return b.Extend(text), ok
			}
		} else if !t.isFixedBinary() {
			s.selectText(c, name)
		}
	}
	return s
}

func copyCell(b *change.Batch, cells [][]byte) (change.Value, bool) { return b.Add(cells[0]), true }

// selectText reads the stored bytes, since the server would turn some into question marks.
func (s *selectedColumn) selectText(c *change.Column, name string) {
	if c.Labels == nil {
		s.expressions, s.fits = nil, func(*gomysql.Field) bool { return true }
	}
	emptyFirst := hasEmptyFirstLabel(c)
	if emptyFirst {
		s.expressions = append(s.expressions, followsEmptyLabel(name))
	}
	s.expressions = append(s.expressions, "charset("+name+")", "convert("+name+" using binary)")
	s.parse = func(b *change.Batch, cells [][]byte) (change.Value, bool) {
		set, data := charset.Named(string(cells[len(cells)-2])), cells[len(cells)-1]
		switch {
		case set == nil || set == binaryCharset && c.Labels == nil:
			return change.Value{}, false
		case emptyFirst && string(cells[1]) == "1":
			return b.Extend(appendLabel(append(b.Data, ','), data, set)), true
		}
		return b.Extend(appendLabel(b.Data, data, set)), true
	}
}

func hasEmptyFirstLabel(c *change.Column) bool { return c.Type == change.Set && c.Labels[0] == "" }

// followsEmptyLabel is true where the server leaves out the comma after a set's empty first label.
func followsEmptyLabel(name string) string { return name + " & 1 and " + name + " > 1" }

func (t columnType) fitsField(f *gomysql.Field) bool {
	switch t.kind {
	case change.Int, change.Uint:
		return f.Type == t.logged && (f.Flag&gomysql.UNSIGNED_FLAG != 0) == (t.kind == change.Uint)
	case change.Decimal:
		return f.Type == t.logged && int(f.Decimal) == t.scale
	case change.BitString:
		return f.Type == t.logged && int(f.ColumnLength) == t.length
	case change.Time:
		return f.Type == gomysql.MYSQL_TYPE_TIME && int(f.Decimal) == t.length
	case change.Timestamp:
		return f.Type == gomysql.MYSQL_TYPE_DATETIME && int(f.Decimal) == t.length
	case change.TimestampTZ:
		return f.Type == gomysql.MYSQL_TYPE_TIMESTAMP && int(f.Decimal) == t.length
	case change.Enum:
		return f.Flag&gomysql.ENUM_FLAG != 0
	case change.Set:
		return f.Flag&gomysql.SET_FLAG != 0
	case change.Bytes, 0:
		return f.Charset == binaryCollation && slices.Contains([]byte{gomysql.MYSQL_TYPE_STRING, gomysql.MYSQL_TYPE_VAR_STRING, gomysql.MYSQL_TYPE_BLOB}, f.Type)
	}
	return f.Type == t.logged
}

// parseDecimal takes a literal at the column's scale.
func parseDecimal(b *change.Batch, literal []byte, c *change.Column) (change.Value, bool) {
	if c.Precision > change.MaxScalarDigits {
		literal = trimZeroFill(literal)
		whole, _, _ := bytes.Cut(literal, []byte("."))
		return b.Add(literal), len(bytes.TrimLeft(whole, "-0")) <= c.Precision-c.Scale
	}
	n, sign, most := int64(0), int64(1), jsonw.Powers[c.Precision]/10
	for _, digit := range literal {
		switch {
		case digit-'0' <= 9 && n < most:
			n = n*10 + int64(digit-'0')
		case digit == '-':
			sign = -1
		case digit != '.':
			return change.Value{}, false
		}
	}
	return change.IntValue(sign * n), true
}
