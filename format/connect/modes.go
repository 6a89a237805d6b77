package connect

// DecimalMode is Debezium's decimal.handling.mode.
type DecimalMode string

// The ways to write a decimal.
const (
	DecimalPrecise DecimalMode = "precise"
	DecimalString  DecimalMode = "string"
	DecimalDouble  DecimalMode = "double"
)

// TimeMode is Debezium's time.precision.mode.
type TimeMode string

// The ways to write a date or time.
const (
	TimeAdaptive             TimeMode = "adaptive"
	TimeAdaptiveMicroseconds TimeMode = "adaptive_time_microseconds"
	TimeConnect              TimeMode = "connect"
	TimeISOString            TimeMode = "isostring"
	TimeMicroseconds         TimeMode = "microseconds"
	TimeNanoseconds          TimeMode = "nanoseconds"
	TimeStructured           TimeMode = "structured"
)

// BinaryMode is Debezium's binary.handling.mode.
type BinaryMode string

// The ways to write bytes.
const (
	BinaryBytes     BinaryMode = "bytes"
	BinaryBase64    BinaryMode = "base64"
	BinaryBase64URL BinaryMode = "base64-url-safe"
	BinaryHex       BinaryMode = "hex"
)

// IntervalMode is Debezium's interval.handling.mode.
type IntervalMode string

// The ways to write an interval.
const (
	IntervalNumeric IntervalMode = "numeric"
	IntervalString  IntervalMode = "string"
)

// HstoreMode is Debezium's hstore.handling.mode.
type HstoreMode string

// The ways to write an hstore.
const (
	HstoreJSON HstoreMode = "json"
	HstoreMap  HstoreMode = "map"
)

// Modes says how values of each type are written. One that is left empty is Debezium's default, or in the readable
// form the most readable.
type Modes struct {
	Decimals  DecimalMode
	Times     TimeMode
	Binary    BinaryMode
	Intervals IntervalMode
	Hstores   HstoreMode
	// MoneyScale is the scale of money as a precise decimal.
	MoneyScale *int
	// PreciseUnsigned writes a BIGINT UNSIGNED as a decimal, which holds all its values, instead of as an int64.
	PreciseUnsigned bool
	// ArraysAsText writes an array as PostgreSQL does, which keeps its dimensions and bounds.
	ArraysAsText bool
	// UnknownAsBytes writes the text of a type that Debezium does not know as bytes, as Debezium can.
	UnknownAsBytes bool
	// AdjustYears moves MySQL's years 0 to 99 to between 1970 and 2069.
	AdjustYears bool
	// Placeholder stands in for a large value that an update left alone.
	Placeholder string
}
