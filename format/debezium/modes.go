package debezium

// DecimalMode is Debezium's decimal.handling.mode.
type DecimalMode string

// The ways to write a decimal.
const (
	DecimalPrecise DecimalMode = "precise"
	DecimalString  DecimalMode = "string"
	DecimalDouble  DecimalMode = "double"
)

// Modes says how values of each type are written.
type Modes struct {
	Decimals DecimalMode
	// PreciseUnsigned writes a BIGINT UNSIGNED as a decimal, which holds all its values, instead of as an int64.
	PreciseUnsigned bool
}
