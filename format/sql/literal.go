package sql

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// isPlain reports whether text means the same between quotes under any setting, and stays on its line.
func isPlain(text []byte) bool {
	for _, c := range text {
		if c < ' ' || c == '\\' || c == 0x7f {
			return false
		}
	}
	return true
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '\'')
	for more := true; more; dst = append(dst, '\'') {
		var part []byte
		part, text, more = bytes.Cut(text, []byte("'"))
		if dst = append(dst, part...); more {
			dst = append(dst, '\'')
		}
	}
	return dst
}

// appendMySQL writes text so that people can read it, where that is safe.
func appendMySQL(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	switch c.Type {
	case change.Text, change.JSON, change.UUID, change.Enum, change.Set, change.Date, change.Timestamp, change.TimestampTZ:
		if v.Kind == change.Span && c.Type == change.JSON && !c.Unchecked && bytes.IndexByte(b.Bytes(v), change.TypedMark) >= 0 {
			return appendTypedDocument(dst, b.Bytes(v))
		} else if v.Kind == change.Span {
			return appendMySQLText(dst, b.Bytes(v))
		}
	}
	return sqlliteral.MySQL(dst, b, c, v)
}

func appendMySQLText(dst, text []byte) []byte {
	if isPlain(text) && utf8.Valid(text) {
		return appendQuoted(dst, text)
	}
	return sqlliteral.MySQLText(dst, text)
}

// appendPostgres writes most values as strings, which take the column's type.
func appendPostgres(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	switch {
	case c.Type == change.Bool:
		return strconv.AppendBool(dst, v.Int() != 0)
	case c.Type == change.Int:
		return jsonw.Int(dst, v.Int())
	case c.Type == change.Bytes:
		return append(hex.AppendEncode(append(dst, `E'\\x`...), b.Bytes(v)), '\'')
	case c.Type == change.Geometry || c.Type == change.Geography:
		_, ewkb, _ := change.SplitGeometry(b.Bytes(v))
		return append(hex.AppendEncode(append(dst, '\''), ewkb), '\'')
	case c.Type == change.Vector:
		return append(jsonw.Vector(append(dst, '\''), b.Bytes(v), 'g'), '\'')
	case v.Kind == change.Scalar:
		return append(appendPostgresScalar(append(dst, '\''), c, v), '\'')
	case isPlain(b.Bytes(v)):
		return appendQuoted(dst, b.Bytes(v))
	}
	dst = append(dst, "E'"...)
	for _, char := range b.Bytes(v) {
		switch {
		case char < ' ' || char == 0x7f:
			dst = hex.AppendEncode(append(dst, `\x`...), []byte{char})
		case char == '\\' || char == '\'':
			dst = append(dst, char, char)
		default:
			dst = append(dst, char)
		}
	}
	return append(dst, '\'')
}

func appendPostgresScalar(dst []byte, c *change.Column, v change.Value) []byte {
	switch c.Type {
	case change.Float:
		return strconv.AppendFloat(dst, v.Float(), 'g', -1, c.Bits)
	case change.Decimal:
		return jsonw.Decimal(dst, v.Int(), c.Scale)
	case change.Money:
		return jsonw.Decimal(dst, v.Int(), 2) // as the C locale has it
	case change.Time:
		return jsonw.Clock(dst, v.Int(), 0)
	case change.TimeTZ:
		micros, offset := v.ZonedTime()
		if dst = jsonw.Clock(dst, micros, 0); offset >= 0 {
			dst = append(dst, '+')
		}
		return jsonw.Clock(dst, offset*change.Second, 0)
	case change.Date:
		return appendMoment(dst, v.Int(), -1)
	case change.Timestamp, change.TimestampTZ:
		days, micros := change.SplitDays(v.Int())
		return appendMoment(dst, days, micros)
	}
	return jsonw.Uint(dst, v.Uint())
}

// appendMoment writes no time of day for one below 0. PostgreSQL has no year 0, and no sign on a year.
func appendMoment(dst []byte, days, micros int64) []byte {
	year, month, day := time.Unix(days*86400, 0).UTC().Date()
	dst = append(jsonw.Padded(dst, uint64(max(year, 1-year)), 4), '-')
	if dst = jsonw.Padded(append(jsonw.Padded(dst, uint64(month), 2), '-'), uint64(day), 2); micros >= 0 {
		dst = jsonw.Clock(append(dst, ' '), micros, 0)
	}
	if year < 1 {
		dst = append(dst, " BC"...)
	}
	return dst
}
