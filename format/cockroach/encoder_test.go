package cockroach

import (
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/internal/formattest"
)

func with(set func(*Config)) Config {
	c := New(formattest.Feed)
	c.Resolved = time.Second
	set(&c)
	return c
}

var variants = map[string]change.Format{
	"wrapped": with(func(*Config) {}),
	"diff":    with(func(c *Config) { c.Diff, c.Updated = true, true }),
	"everything": with(func(c *Config) {
		c.Updated, c.MVCCTimestamp, c.KeyInValue, c.TopicInValue, c.FullTableName = true, true, true, true, true
		c.NameTopics("cdc_", "", false)
	}),
	"bare":     with(func(c *Config) { c.Envelope, c.Updated = Bare, true }),
	"row":      with(func(c *Config) { c.Envelope = Row }),
	"key_only": with(func(c *Config) { c.Envelope = KeyOnly }),
	"enriched": with(func(c *Config) { c.Envelope = Enriched }),
	"source": with(func(c *Config) {
		c.Envelope, c.Source, c.Diff, c.Updated, c.MVCCTimestamp = Enriched, true, true, true, true
	}),
	"schema": with(func(c *Config) { c.Envelope, c.Schema = Enriched, true }),
	"headers": with(func(c *Config) {
		c.HeadersColumn, c.ExtraHeaders, c.JSONNullAsObject = "trace", []Header{{"region", "eu"}}, true
	}),
}

func TestRowsAllocateNothing(t *testing.T) {
	for name, format := range variants {
		if name != "headers" {
			t.Run(name, func(t *testing.T) { formattest.AllocatesNothing(t, format) })
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	for _, name := range []string{"wrapped", "diff", "bare", "source"} {
		b.Run(name, func(b *testing.B) { formattest.Benchmark(b, variants[name]) })
	}
}

func TestTheManualsExamples(t *testing.T) {
	formattest.Page{Name: "cockroach.md", Variants: variants}.Check(t)
}
