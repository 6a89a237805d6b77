// Package cockroach writes changes as a CockroachDB changefeed does.
package cockroach

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/route"
)

// Envelope is the shape of a message's value.
type Envelope string

// The envelopes.
const (
	Wrapped  Envelope = "wrapped"
	Bare     Envelope = "bare"
	Row      Envelope = "row"
	KeyOnly  Envelope = "key_only"
	Enriched Envelope = "enriched"
)

// Config is a format. Start from New, and Check it.
type Config struct {
	Feed     string
	Envelope Envelope
	Logger   *slog.Logger

	Diff, Updated, MVCCTimestamp, KeyInValue, TopicInValue, FullTableName bool
	// Source and Schema are the enriched_properties.
	Source, Schema bool
	// Resolved is the time between two resolved messages, or 0 for none.
	Resolved time.Duration

	JSONNullAsObject bool
	// PartialBefore lets Diff give an old row without the columns that the log lacks, where it would otherwise fail.
	PartialBefore bool

	// HeadersColumn names a JSON column whose members become headers.
	HeadersColumn string
	ExtraHeaders  []Header
	// Sink is the changefeed_sink of the source block.
	Sink   string
	Routes *route.Config
	// Avro applies if it has a registry.
	Avro Avro
}

// New returns CockroachDB's defaults for a feed with this name.
func New(feed string) Config {
	return Config{Feed: feed, Envelope: Wrapped, Sink: "kafka", Routes: &route.Config{
		Rule: route.Rule{Topic: tableTopic, Partition: route.ByKey}, KeyHash: route.FNV1a, Escape: escape, Unshared: tableTopic,
	}}
}

// Check refuses options that cannot go together, or with a sink that takes only values.
func (c Config) Check(valuesOnly bool) error {
	const needsRecords = "needs a sink that has keys and headers: add --with lines=records"
	const notInAvro = "cannot go with encoding=avro: leave one out"
	inAvro := c.Avro.Registry != nil
	minimal, with := c.Envelope == Row || c.Envelope == KeyOnly, "cannot go with envelope="+string(c.Envelope)+": use envelope="
	for _, rule := range []struct {
		broken         bool
		option, reason string
	}{
		{c.Diff && minimal, "diff", with + "wrapped or enriched"},
		{c.KeyInValue && minimal, "key_in_value", with + "wrapped, bare or enriched"},
		{c.TopicInValue && minimal, "topic_in_value", with + "wrapped or bare"},
		{c.Updated && c.Envelope == KeyOnly, "updated", with + "wrapped, bare, row or enriched"},
		{(c.Source || c.Schema) && c.Envelope != Enriched, "enriched_properties", with + "enriched"},
		{inAvro && c.Envelope == Row, "envelope=row", notInAvro},
		{inAvro && c.KeyInValue, "key_in_value", notInAvro},
		{inAvro && c.TopicInValue, "topic_in_value", notInAvro},
		{inAvro && c.Schema, "enriched_properties=schema", notInAvro},
		{inAvro && c.JSONNullAsObject, "encode_json_value_null_as_object", notInAvro},
		{!inAvro && c.Avro != Avro{}, "avro_schema_prefix, avro_resolved_subject and array.handling.mode", "have no use without Avro: add --with encoding=avro"},
		{valuesOnly && minimal, "envelope=" + string(c.Envelope), needsRecords},
		{valuesOnly && c.HeadersColumn != "", "headers_json_column_name", needsRecords},
		{valuesOnly && len(c.ExtraHeaders) > 0, "extra_headers", needsRecords},
	} {
		if rule.broken {
			return change.Configf("--with %s %s", rule.option, rule.reason)
		}
	}
	return nil
}

// Truncates implements change.TruncateFormat.
func (Config) Truncates(change.TableName) change.TruncateFate { return change.TruncateStops }

// NewEncoder implements change.Format.
func (c Config) NewEncoder(server change.Server, valuesOnly bool) change.Encoder {
	if valuesOnly { // nothing else would say which row of which table a delete is about
		c.KeyInValue, c.TopicInValue = true, true
	}
	c.Diff = c.Diff && c.Envelope != Bare
	e := &encoder{config: c, server: server, valuesOnly: valuesOnly}
	e.types.nullAsObject = c.JSONNullAsObject
	e.types.Mapper = connect.Mapper{Server: server.Kind, Readable: true, Override: e.types.mapColumn}
	if c.Avro.Registry != nil {
		e.setUpAvro()
	}
	e.plans.New = e.newPlan
	// Two tables of one name would be mixed up in the values too, so the router may always refuse them.
	e.router = c.Routes.NewRouter(c.Feed, server, false)
	return e
}

// WatermarkInterval implements change.WatermarkFormat.
func (c Config) WatermarkInterval() time.Duration { return c.Resolved }

// NewCounter implements change.CountingFormat.
func (c Config) NewCounter(change.Server) change.Counter {
	if !c.Updated && !c.MVCCTimestamp {
		return nil
	}
	return newRounds()
}

// Topics implements change.ReadableFormat.
func (c Config) Topics(server change.Server) (func(change.TableName) string, error) {
	switch {
	case c.Avro.Registry != nil:
		return nil, avro.ErrUnreadable
	case c.Envelope == Bare, c.Envelope == KeyOnly:
		return nil, fmt.Errorf("with envelope=%s a delete cannot be told from a row", c.Envelope)
	}
	return c.Routes.NewRouter(c.Feed, server, true).Topic, nil
}
