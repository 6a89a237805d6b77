package database

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

func (*postgresConn) bind(f *field) error {
	to := f.to
	const allFields = "interval"
	f.binary = binaryWriterFor(f)
	switch name, _, _ := splitType(to.SQLType); {
	case f.Type == change.Money && to.base == "money":
		f.Scale = 2 // as the C locale has it, which leaves the stored number as it is
		return nil
	case f.Type == change.Array && f.Delimiter == ' ' && to.Type == change.Opaque:
		f.text = func(dst []byte, b *change.Batch, _ *change.Column, v change.Value) []byte {
			return append(dst, bytes.Trim(b.Bytes(v), "{}")...)
		}
		return nil
	case f.SQLType == to.SQLType && f.origin == change.Postgres:
		return nil
	case f.inKey && strings.HasSuffix(to.base, "citext"):
		return errors.New("which would take two keys for one")
	case to.Type == change.Interval && name != allFields && strings.HasPrefix(name, allFields),
		to.Type == change.Opaque && to.modified && strings.HasSuffix(to.base, "]") && (f.Element == nil || postgresType(f.Element, f.origin)+"[]" != to.SQLType),
		strings.HasSuffix(to.base, "halfvec") && f.Bits != 16:
		return errUnfit
	case (f.Type == change.Geometry || f.Type == change.Geography) && f.origin != change.Postgres:
		f.Type = change.Bytes
	case f.Type.IsMoment() && to.Type.IsMoment() && f.origin != change.Postgres:
		f.text = appendZeroAsInfinity
	case to.Type == change.Int && (f.Type == change.Decimal || f.Type == change.Float || f.Type == change.Money):
		f.text = appendWhole
	}
	if to.Type == change.Bytes && f.Type != change.Bytes {
		f.text = func(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
			return hex.AppendEncode(append(dst, `\x`...), sqlliteral.Text(nil, b, c, v))
		}
	}
	return f.fit()
}

// appendZeroAsInfinity writes MySQL's zero date as the one value that comes before all others, and that MySQL has no use for.
func appendZeroAsInfinity(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	if v.Kind == change.Span && bytes.HasPrefix(b.Bytes(v), []byte(zeroDate)) && !bytes.ContainsAny(b.Bytes(v), "123456789") {
		return append(dst, "-infinity"...)
	}
	return sqlliteral.Text(dst, b, c, v)
}

// appendWhole takes a number in which a guard has found no fraction. PostgreSQL reads no integer that has a point or an exponent.
func appendWhole(dst []byte, b *change.Batch, c *change.Column, v change.Value) []byte {
	if c.Type == change.Float {
		return strconv.AppendFloat(dst, v.Float(), 'f', -1, 64)
	}
	text := sqlliteral.Text(dst, b, c, v)
	if point := bytes.IndexByte(text[len(dst):], '.'); point >= 0 && isPlainNumber(text[len(dst):]) {
		return text[:len(dst)+point]
	}
	return text
}
