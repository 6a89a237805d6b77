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
		{"decimal.handling.mode", "", oneOf(&m.Decimals, connect.DecimalPrecise, connect.DecimalString, connect.DecimalDouble).byDefault("`precise`; `string` for `json`; for `ticdc`, a double if that is exact"),
			"How decimals and money are written. `double` rounds."},
		{"time.precision.mode", "", oneOf(&m.Times, connect.TimeAdaptive, connect.TimeAdaptiveMicroseconds, connect.TimeConnect,
			connect.TimeISOString, connect.TimeMicroseconds, connect.TimeNanoseconds, connect.TimeStructured).byDefault("`adaptive`, or for MySQL `adaptive_time_microseconds`; ISO 8601 for `json`"),
			"How dates and times are written."},
		{"binary.handling.mode", "", oneOf(&m.Binary, connect.BinaryBytes, connect.BinaryBase64, connect.BinaryBase64URL, connect.BinaryHex).byDefault("`bytes`"),
			"How bytes are written. All but `bytes` make the column a `string`."},
		{"unavailable.value.placeholder", "", placeholder(&m.Placeholder).byDefault("`__debezium_unavailable_value`"),
			"What stands for a large value that was not logged."},
		{"bigint.unsigned.handling.mode", "", either(&m.PreciseUnsigned, "long", "precise"),
			"`precise` writes `BIGINT UNSIGNED` as a `Decimal`. With `long`, any format but `json` stops at a value above 2⁶³−1."},
		{"enable.time.adjuster", "", boolean(&m.AdjustYears),
			"Whether MySQL's years 0 to 99 are moved to 1970–2069."},
		{"interval.handling.mode", "", oneOf(&m.Intervals, connect.IntervalNumeric, connect.IntervalString).byDefault("`numeric`; ISO 8601 for `json`"),
			"Whether an interval is microseconds, or text such as `P0Y1M-2DT0H0M8.2S`."},
		{"hstore.handling.mode", "", oneOf(&m.Hstores, connect.HstoreJSON, connect.HstoreMap).byDefault("`json`; `map` for `json`"),
			"Whether an `hstore` is a string of JSON, or an object."},
		{"array.handling.mode", "", either(&m.ArraysAsText, "list", "string"),
			"`string` writes an array as the server's text, with its dimensions and bounds."},
		{"money.fraction.digits", "", scale(&m.MoneyScale).byDefault("`2`"),
			"The scale of `money` as a `Decimal`."},
		{"include.unknown.datatypes", "", boolean(&m.UnknownAsBytes),
			"Whether a type without a mapping travels as the bytes of its text, and not as a string."},
	}
}

func placeholder(target *string) value {
	return custom("TEXT|hex:BYTES", func(text string) error {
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
	})
}

func scale(target **int) value {
	return custom("NUMBER (0 to 255)", func(text string) error {
		n, err := strconv.ParseUint(text, 10, 8)
		*target = new(int(n))
		return err
	})
}
