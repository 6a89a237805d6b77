package canal

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/internal/sqltext"
	"github.com/tailrace-cdc/tailrace/format/internal/tidb"
)

// sqlTypes holds the codes of java.sql.Types that Canal gives TiDB's types. Any other is a VARCHAR.
var sqlTypes = map[string]int64{
	"tinyint": -6, "smallint": 5, "mediumint": 4, "int": 4, "bigint": -5, "float": 7, "double": 8, "decimal": 3,
	"char": 1, "text": 2005, "binary": 2004, "varbinary": 2004, "blob": 2004, "enum": 4, "set": -7, "bit": -7,
	"date": 91, "time": 92, "datetime": 93, "timestamp": 93,
}

var widerTypes = map[string]string{"tinyint": "smallint", "smallint": "int", "int": "bigint", "bigint": "decimal"}

func sqlType(name string) int64 {
	const varchar = 12
	if strings.HasSuffix(name, "text") || strings.HasSuffix(name, "blob") {
		name = name[len(name)-4:]
	}
	return cmp.Or(sqlTypes[name], varchar)
}

// mapColumn makes every value a string.
func (e *encoder) mapColumn(c *change.Column) connect.Mapping {
	m := connect.Mapping{Schema: connect.Schema{Type: "string"}, Write: tidb.TextWriter(e.Server.Kind, c)}
	switch {
	case m.Write != nil:
	case c.Type == change.Bytes, c.Type == change.Geometry, c.Type == change.Geography:
		m.Write = e.writeLatin1
	default:
		write := sqltext.For(e.Server.Kind, c)
		m.Write = func(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
			if v.Kind == change.Scalar {
				return append(write(append(dst, '"'), b, v), '"'), nil
			}
			e.text = write(e.text[:0], b, v)
			return connect.AppendText(dst, e.text)
		}
	}
	return m
}

// writeLatin1 writes each byte as the character of the same number.
func (e *encoder) writeLatin1(dst []byte, b *change.Batch, v change.Value) ([]byte, error) {
	text := e.text[:0]
	for _, c := range b.Bytes(v) {
		text = utf8.AppendRune(text, rune(c))
	}
	e.text = text
	return connect.AppendText(dst, text)
}
