package main

import "github.com/tailrace-cdc/tailrace/format/debezium"

// valueOptions say how values of each type are written.
func (s *settings) valueOptions() []option {
	return []option{
		{"decimal.handling.mode", "", oneOf(&s.format.Decimals, debezium.DecimalPrecise, debezium.DecimalString, debezium.DecimalDouble)},
		{"bigint.unsigned.handling.mode", "", either(&s.format.PreciseUnsigned, "long", "precise")},
	}
}
