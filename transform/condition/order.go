package condition

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
)

// class is a set of types that can be compared with each other.
type class uint8

const (
	incomparable class = iota
	exact
	float
	text
	// label is text whose order in the database is not that of its bytes.
	label
	moment
	clock
)

var classes = map[change.Type]class{
	change.Bool: exact, change.Int: exact, change.Uint: exact, change.Decimal: exact, change.Money: exact, change.Year: exact,
	change.Float: float, change.Text: text, change.Bytes: text, change.UUID: text,
	change.Enum: label, change.Set: label, change.BitString: label, change.LabelPath: label, change.Opaque: label,
	change.Date: moment, change.Timestamp: moment, change.TimestampTZ: moment, change.Time: clock,
}

func classOf(c *change.Column) class { return classes[c.Type] }

// order returns -1, 0 or 1 for two values, each of its own batch, that are neither NULL nor unlogged.
type order func(bx *change.Batch, x change.Value, by *change.Batch, y change.Value) int

func orderOf(left, right *change.Column, ordered bool) (order, error) {
	kind, other := classOf(left), classOf(right)
	if min(kind, other) == text && max(kind, other) == label {
		kind, other = label, label
	}
	switch {
	case kind == incomparable:
		return nil, fmt.Errorf("column %s is of type %s, which can only be compared with nil", left.Name, left.SQLType)
	case kind != other:
		return nil, fmt.Errorf("columns %s and %s are of the types %s and %s, which cannot be compared", left.Name, right.Name, left.SQLType, right.SQLType)
	case kind == label && ordered:
		return nil, fmt.Errorf("column %s is of type %s, whose order a filter does not know: use ==, != or in", left.Name, left.SQLType)
	case kind == exact:
		return orderExact(left, right), nil
	case kind == float: // NaN is the greatest, as in PostgreSQL
		return func(_ *change.Batch, x change.Value, _ *change.Batch, y change.Value) int {
			return cmp.Compare(-y.Float(), -x.Float())
		}, nil
	case kind == moment:
		return orderMoments(left, right), nil
	case kind == clock:
		return func(_ *change.Batch, x change.Value, _ *change.Batch, y change.Value) int {
			return cmp.Compare(x.Int(), y.Int())
		}, nil
	}
	readX, readY := textOf(left), textOf(right)
	return func(bx *change.Batch, x change.Value, by *change.Batch, y change.Value) int {
		return bytes.Compare(readX(bx, x), readY(by, y))
	}, nil
}

// textOf leaves out the spaces with which PostgreSQL pads a CHAR.
func textOf(c *change.Column) func(*change.Batch, change.Value) []byte {
	if c.Declared.Type == "bpchar" {
		return func(b *change.Batch, v change.Value) []byte { return bytes.TrimRight(b.Bytes(v), " ") }
	}
	return (*change.Batch).Bytes
}

func orderExact(left, right *change.Column) order {
	unsigned := left.Type == change.Uint
	alike := left.Scale == right.Scale && unsigned == (right.Type == change.Uint)
	readX, readY := digitsOf(left), digitsOf(right)
	return func(bx *change.Batch, x change.Value, by *change.Batch, y change.Value) int {
		switch {
		case !alike || x.Kind == change.Span || y.Kind == change.Span:
			return compareDecimals(readX(bx, x), readY(by, y))
		case unsigned:
			return cmp.Compare(x.Uint(), y.Uint())
		}
		return cmp.Compare(x.Int(), y.Int())
	}
}

// digitsOf reads a number as a literal, which is good until the next call.
func digitsOf(c *change.Column) func(*change.Batch, change.Value) []byte {
	var digits []byte
	return func(b *change.Batch, v change.Value) []byte {
		switch {
		case v.Kind == change.Span:
			return b.Bytes(v)
		case c.Type == change.Uint:
			digits = jsonw.Uint(digits[:0], v.Uint())
		default:
			digits = jsonw.Decimal(digits[:0], v.Int(), c.Scale)
		}
		return digits
	}
}

func compareDecimals(x, y []byte) int {
	rankX, wholeX, fractionX := splitDecimal(x)
	rankY, wholeY, fractionY := splitDecimal(y)
	if rankX != rankY {
		return cmp.Compare(rankX, rankY)
	}
	return rankX * cmp.Or(cmp.Compare(len(wholeX), len(wholeY)), bytes.Compare(wholeX, wholeY), bytes.Compare(fractionX, fractionY))
}

// splitDecimal returns a literal's digits without needless zeros. The rank is the sign of a finite number.
func splitDecimal(literal []byte) (rank int, whole, fraction []byte) {
	switch string(literal) {
	case "-Infinity":
		return -2, nil, nil
	case "Infinity":
		return 2, nil, nil
	case "NaN":
		return 3, nil, nil
	}
	digits, negative := bytes.CutPrefix(literal, []byte("-"))
	whole, fraction, _ = bytes.Cut(digits, []byte("."))
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	if rank = min(len(whole)+len(fraction), 1); negative {
		rank = -rank
	}
	return rank, whole, fraction
}

func orderMoments(left, right *change.Column) order {
	alike := (left.Type == change.Date) == (right.Type == change.Date)
	return func(bx *change.Batch, x change.Value, by *change.Batch, y change.Value) int {
		if alike && x.Kind == change.Scalar && y.Kind == change.Scalar {
			return cmp.Compare(x.Int(), y.Int())
		}
		partsX, partsY := civil(left, bx, x), civil(right, by, y)
		return slices.Compare(partsX[:], partsY[:])
	}
}

// civil returns the year, month, day and microseconds, in which MySQL's zero dates and the infinities have a place too.
func civil(c *change.Column, b *change.Batch, v change.Value) [4]int64 {
	switch t, finite := b.Civil(c.Type, v); {
	case finite:
		return [4]int64{t.Year, t.Month, t.Day, t.Micros}
	case bytes.HasPrefix(b.Bytes(v), []byte("-")):
		return [4]int64{math.MinInt64}
	}
	return [4]int64{math.MaxInt64}
}
