package e2e

import "testing"

func TestPostgresTypesEqualDebeziums(t *testing.T) {
	// Without this option Debezium drops the columns of the types that it does not know.
	const unknown = "include.unknown.datatypes=true"
	for name, options := range map[string][]string{
		"defaults": {unknown},
		"connect": {unknown, "time.precision.mode=connect", "decimal.handling.mode=string", "binary.handling.mode=hex",
			"interval.handling.mode=string", "hstore.handling.mode=map", "unavailable.value.placeholder=same"},
		"structured": {unknown, "time.precision.mode=structured", "money.fraction.digits=4", "binary.handling.mode=base64-url-safe"},
	} {
		t.Run(name, func(t *testing.T) { compareWithDebezium(t, sharedPostgres(t), "types.postgres.sql", options...) })
	}
}

func TestPostGISAndVectorsEqualDebeziums(t *testing.T) {
	compareWithDebezium(t, sharedPostgres(t), "extensions.postgres.sql", "column.propagate.source.type=.*")
}
