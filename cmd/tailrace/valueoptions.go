package main

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/format/connect"
)

// valueOptions say how values of each type are written.
func valueOptions(m *connect.Modes) []option {
	return []option{
		{"decimal.handling.mode", "", oneOf(&m.Decimals, connect.DecimalPrecise, connect.DecimalString, connect.DecimalDouble)},
		{"time.precision.mode", "", oneOf(&m.Times, connect.TimeAdaptive, connect.TimeAdaptiveMicroseconds, connect.TimeConnect,
			connect.TimeISOString, connect.TimeMicroseconds, connect.TimeNanoseconds, connect.TimeStructured)},
		{"binary.handling.mode", "", oneOf(&m.Binary, connect.BinaryBytes, connect.BinaryBase64, connect.BinaryBase64URL, connect.BinaryHex)},
		{"unavailable.value.placeholder", "", placeholder(&m.Placeholder)},
		{"bigint.unsigned.handling.mode", "", either(&m.PreciseUnsigned, "long", "precise")},
		{"enable.time.adjuster", "", boolean(&m.AdjustYears)},
		{"interval.handling.mode", "", oneOf(&m.Intervals, connect.IntervalNumeric, connect.IntervalString)},
		{"hstore.handling.mode", "", oneOf(&m.Hstores, connect.HstoreJSON, connect.HstoreMap)},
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
