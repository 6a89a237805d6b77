// Package sqlliteral writes values and names into SQL, where they stay what they are under any setting of the session.
package sqlliteral

import (
	"encoding/hex"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// MySQL appends a value so that it equals the column's own. Text goes in hexadecimal, and so stays data.
func MySQL(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	switch {
	case c.Type == change.BitString:
		return append(append(append(dst, "b'"...), b.Bytes(v)...), '\'')
	case c.Type == change.Decimal && v.Kind == change.Span:
		return append(dst, b.Bytes(v)...)
	case c.Type == change.Bytes, c.Type == change.Geometry, c.Type == change.Vector:
		return Hex(append(dst, "_binary "...), b.Bytes(v))
	case v.Kind == change.Span:
		return MySQLText(dst, b.Bytes(v))
	}
	switch c.Type {
	case change.Uint:
		return jsonw.Uint(dst, v.Uint())
	case change.Float:
		return strconv.AppendFloat(dst, v.Float(), 'e', -1, 64)
	case change.Decimal:
		return jsonw.Decimal(dst, v.Int(), c.Scale)
	case change.Date:
		return append(jsonw.Date(append(dst, '\''), v.Int()), '\'')
	case change.Time:
		return append(jsonw.Clock(append(dst, "time'"...), v.Int(), c.Scale), '\'')
	case change.Timestamp, change.TimestampTZ:
		return append(jsonw.Timestamp(append(dst, '\''), v.Int(), c.Scale), '\'')
	}
	return jsonw.Int(dst, v.Int())
}

// MySQLText appends UTF-8.
func MySQLText(dst, text []byte) []byte {
	return Hex(append(dst, "_utf8mb4 "...), text)
}

// Hex appends bytes.
func Hex(dst, data []byte) []byte {
	return append(hex.AppendEncode(append(dst, "x'"...), data), '\'')
}
