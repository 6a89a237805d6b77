// Package debezium writes changes in Debezium's envelope: as Debezium 3 does, or, with Config.Readable, in a form
// that can be read without a schema.
package debezium

import (
	"sync"

	"github.com/tailrace-cdc/tailrace/change"
)

// Config is a format. Start from Debezium or JSON.
type Config struct {
	// Prefix begins every topic's name, and is the source block's name.
	Prefix     string
	Schemas    bool
	Tombstones bool
	Modes
	// Skipped lists the operations that give no message.
	Skipped []change.Op
	// Readable gives ISO 8601 times, embedded JSON, no padding for unlogged columns, and an id on each event.
	// It cannot go with Schemas.
	Readable bool

	// topics maps each topic in use to its table, for all encoders.
	topics *sync.Map
}

// Debezium returns Debezium's defaults, except that truncates are not skipped.
func Debezium(prefix string) Config {
	return Config{Prefix: prefix, Schemas: true, Tombstones: true, Modes: Modes{Decimals: DecimalPrecise}, topics: new(sync.Map)}
}

// JSON returns the readable preset.
func JSON(prefix string) Config {
	return Config{Prefix: prefix, Tombstones: true, Modes: Modes{Decimals: DecimalString}, Readable: true, topics: new(sync.Map)}
}

// NewEncoder implements change.Format.
func (c Config) NewEncoder(server change.Server, valuesOnly bool) change.Encoder {
	return &encoder{config: c, server: server, valuesOnly: valuesOnly, plans: map[change.TableName]*plan{}}
}
