package ticdc

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
)

func with(change func(*Config)) Config {
	c := Default(formattest.Feed)
	change(&c)
	return c
}

func bare() Config { return with(func(c *Config) { c.DisableSchema = true }) }

func TestRowsAllocateNothing(t *testing.T) { formattest.AllocatesNothing(t, Default(formattest.Feed)) }

func BenchmarkSchemas(b *testing.B) { formattest.Benchmark(b, Default(formattest.Feed)) }

func BenchmarkNoSchemas(b *testing.B) { formattest.Benchmark(b, bare()) }
