package database

import (
	"bytes"
	"math"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// literalForm is how a field's values are written.
type literalForm uint8

const (
	asString literalForm = iota
	asBytes
	asDocument
	// asItself is a number, a time or bits.
	asItself
)

var (
	firstDay, _ = change.Days(0, 1, 1)
	lastDay, _  = change.Days(9999, 12, 31)
)

func (c *mysqlConn) bind(f *field) error {
	to := f.to
	spatial := f.Type == change.Geometry || f.Type == change.Geography
	if f.origin == change.MySQL && f.Type == change.JSON && !f.Unchecked {
		f.text = appendUnmarked
	}
	if (spatial && f.origin != change.Postgres || f.Type == change.Vector) && (to.Type == change.Bytes || to.Type == f.Type) {
		f.Type, f.form = change.Bytes, asBytes
		return nil
	}
	if spatial && f.origin != change.Postgres {
		f.Type = change.Bytes
	}
	if f.Type == change.Bool && to.Type == change.BitString {
		f.Type, f.form = change.Int, asItself
		return nil
	}
	switch {
	case to.Type == change.Geometry, to.Type == change.Vector, to.Type == change.BitString && f.Type != to.Type,
		to.Type == change.Set && (f.Type != to.Type || !isSubsequence(f.Labels, to.Labels)):
		return errUnfit
	case to.Type == change.Bytes:
		f.form = asBytes
	case to.Type == change.JSON && f.origin == change.MySQL && f.Type == change.JSON && !f.Unchecked:
		f.form = asDocument
	case to.Type == change.JSON:
		f.guardText(numbersSurvive)
	case to.Type == change.BitString:
		f.form = asItself
		f.guardText(func(text []byte) bool { return len(text) == to.Length && len(bytes.TrimLeft(text, "01")) == 0 })
	case isNumber(to.Type):
		if f.form = asItself; f.Type == change.Money {
			f.Type, f.Precision = change.Decimal, 19
		} else if f.Type == change.Float && f.Bits == 32 && to.Type == change.Decimal { // whose literal is the double's, with more digits
			f.form = asString
		}
		if f.origin != change.MySQL || f.Type == change.Text {
			f.guard(func(b *change.Batch, v change.Value) bool {
				if v.Kind == change.Span {
					return isPlainNumber(b.Bytes(v))
				}
				return f.Type != change.Float || !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
			})
		}
	case to.Type.IsMoment() && f.Type.IsMoment():
		if f.form = asItself; f.origin != change.MySQL {
			f.guard(f.isInCalendar)
		}
	case to.Type == change.Time && f.Type == change.Time:
		f.form = asItself
	}
	if !to.Nullable && (to.counts || to.Type == change.TimestampTZ) && f.Nullable && f.guards == nil {
		f.guard(func(*change.Batch, change.Value) bool { return true }) // so that misfit sees its NULLs
	}
	return f.fit()
}

func isSubsequence(part, all []string) bool {
	return slices.Equal(part, slices.DeleteFunc(slices.Clone(all), func(label string) bool { return !slices.Contains(part, label) })) ||
		slices.ContainsFunc(all, mayHideEmoji) && len(part) <= len(all)
}

func (f *field) isInCalendar(b *change.Batch, v change.Value) bool {
	if v.Kind == change.Span {
		return f.origin != change.Postgres && !change.IsInfinity(b.Bytes(v))
	}
	days := v.Int()
	if f.Type != change.Date {
		days, _ = change.SplitDays(days)
	}
	return firstDay <= days && days <= lastDay
}

var stringEscapes = [256]byte{0: '0', '\\': '\\', '\'': '\''}

// appendString relies on the session's character set and SQL mode.
func appendString(dst, text []byte) []byte {
	return append(escapeFrom(append(append(dst, '\''), text...), len(dst)+1, &stringEscapes), '\'')
}

func (*mysqlConn) appendLiteral(dst []byte, f *field, row image) []byte {
	v := row.values[f.place]
	switch {
	case f.form == asItself && v.Kind == change.Span && isNumber(f.to.Type): // a guard has read it, unless it is MySQL's own
		return append(dst, row.bytes(f)...)
	case f.form == asItself && v.Kind == change.Scalar, f.form == asItself && f.Type == change.BitString:
		return sqlliteral.MySQL(dst, row.batch, &f.Column, v)
	case f.form == asBytes && f.Type == change.Bytes:
		return appendString(append(dst, "_binary"...), row.bytes(f))
	case f.form == asDocument:
		return appendDocument(dst, row.bytes(f))
	case f.form == asBytes:
		dst = append(dst, "_binary"...)
	}
	return append(escapeFrom(f.appendText(append(dst, '\''), row), len(dst)+1, &stringEscapes), '\'')
}

// blank is 1 for the empty string that an ENUM holds after a wrong value, which only a lenient session can store.
func (f *field) blank(row image) int {
	if v := row.values[f.place]; f.Type == change.Enum && f.to.Labels != nil && v.Kind == change.Span && len(row.bytes(f)) == 0 && !slices.Contains(f.to.Labels, "") {
		return 1
	}
	return 0
}
