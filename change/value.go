package change

import "math"

// Kind says what a Value holds.
type Kind uint8

// The kinds of value. The zero Value is NotLogged, so that a column nobody filled in never passes for NULL.
const (
	NotLogged Kind = iota
	Null
	Scalar
	Span
)

// Value is one column of one row image. It has no pointers, so batches cost the garbage collector nothing:
// a Span is a range of its batch's Data.
type Value struct {
	Kind Kind
	// LookedUp marks a value that was read from the live table and may be newer than its event.
	LookedUp bool
	length   uint32
	bits     uint64
}

// IntValue returns a Scalar.
func IntValue(n int64) Value { return Value{Kind: Scalar, bits: uint64(n)} }

// UintValue returns a Scalar.
func UintValue(n uint64) Value { return Value{Kind: Scalar, bits: n} }

// FloatValue returns a Scalar.
func FloatValue(f float64) Value { return Value{Kind: Scalar, bits: math.Float64bits(f)} }

// Int reads a Scalar.
func (v Value) Int() int64 { return int64(v.bits) }

// Uint reads a Scalar.
func (v Value) Uint() uint64 { return v.bits }

// Float reads a Scalar.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Prefix returns a Span's first bytes, or all if it has no more. Null stays Null.
func (v Value) Prefix(size int) Value {
	v.length = uint32(min(int(v.length), size))
	return v
}
