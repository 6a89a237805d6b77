package sql

import (
	"bytes"
	"encoding/hex"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// appendMySQL writes text so that people can read it, where that is safe.
func appendMySQL(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	switch c.Type {
	case change.Text, change.JSON, change.UUID, change.Enum, change.Set, change.Date, change.Timestamp, change.TimestampTZ:
		if v.Kind == change.Span && c.Type == change.JSON && !c.Unchecked && bytes.IndexByte(b.Bytes(v), change.TypedMark) >= 0 {
			return sqlliteral.TypedDocument(dst, b.Bytes(v))
		} else if v.Kind == change.Span {
			return sqlliteral.ReadableMySQLText(dst, b.Bytes(v))
		}
	}
	return sqlliteral.MySQL(dst, b, c, v)
}

// appendPostgres writes most values as strings, which take the column's type.
func appendPostgres(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	switch {
	case c.Type == change.Bool, c.Type == change.Int:
		return sqlliteral.Text(dst, b, c, v)
	case c.Type == change.Bytes:
		return append(hex.AppendEncode(append(dst, `E'\\x`...), b.Bytes(v)), '\'')
	case c.Type == change.Money: // as the C locale has it
		return append(jsonw.Decimal(append(dst, '\''), v.Int(), 2), '\'')
	case v.Kind == change.Scalar, c.Type == change.Geometry, c.Type == change.Geography, c.Type == change.Vector:
		return append(sqlliteral.Text(append(dst, '\''), b, c, v), '\'')
	}
	return sqlliteral.PostgresText(dst, b.Bytes(v))
}
