package main

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/debezium"
)

// valueOptions say how values of each type are written.
func (s *settings) valueOptions() []option {
	m := &s.format.Modes
	return []option{
		{"decimal.handling.mode", "", oneOf(&m.Decimals, debezium.DecimalPrecise, debezium.DecimalString, debezium.DecimalDouble)},
		{"time.precision.mode", "", oneOf(&m.Times, debezium.TimeAdaptive, debezium.TimeAdaptiveMicroseconds, debezium.TimeConnect,
			debezium.TimeISOString, debezium.TimeMicroseconds, debezium.TimeNanoseconds, debezium.TimeStructured)},
		{"binary.handling.mode", "", oneOf(&m.Binary, debezium.BinaryBytes, debezium.BinaryBase64, debezium.BinaryBase64URL, debezium.BinaryHex)},
		{"unavailable.value.placeholder", "", placeholder(&m.Placeholder)},
		{"bigint.unsigned.handling.mode", "", either(&m.PreciseUnsigned, "long", "precise")},
		{"enable.time.adjuster", "", boolean(&m.AdjustYears)},
		{"interval.handling.mode", "", oneOf(&m.Intervals, debezium.IntervalNumeric, debezium.IntervalString)},
		{"hstore.handling.mode", "", oneOf(&m.Hstores, debezium.HstoreJSON, debezium.HstoreMap)},
		{"array.handling.mode", "", either(&m.ArraysAsText, "list", "string")},
		{"money.fraction.digits", "", scale(&m.MoneyScale)},
		{"include.unknown.datatypes", "", boolean(&m.UnknownAsBytes)},
	}
}

func placeholder(target *string) value {
	return value{"TEXT|hex:BYTES", func(text string) error {
		if digits, isHex := strings.CutPrefix(text, "hex:"); isHex {
			raw, err := hex.DecodeString(digits)
			if text = string(raw); err != nil {
				return err
			}
		}
		if *target = text; text == "" {
			return errBadValue
		}
		return nil
	}}
}

func scale(target **int) value {
	return value{"NUMBER (0 to 255)", func(text string) error {
		n, err := strconv.ParseUint(text, 10, 8)
		*target = new(int(n))
		return err
	}}
}
