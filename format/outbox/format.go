// Package outbox publishes the events that an application has written to an outbox table, or to PostgreSQL's log, as
// Debezium's event router does. All other changes go to another format.
package outbox

import (
	"log/slog"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/cloudevents"
	"github.com/tailrace-cdc/tailrace/format/connect"
)

// Converter says how a key, value or header becomes bytes.
type Converter uint8

// The converters.
const (
	// JSON and WithSchema are Kafka Connect's JSON converter, without and with its schemas.enable.
	JSON Converter = iota
	WithSchema
	// Raw gives text and bytes as they are, and any other value as its JSON without quotes.
	Raw
	// Simple is Connect's converter of headers: Raw, but with bytes in base 64.
	Simple
)

// OnUpdate says what an update of an outbox's row does. It never gives an event.
type OnUpdate string

// The values of Debezium's table.op.invalid.behavior.
const (
	Warn  OnUpdate = "warn"
	Error OnUpdate = "error"
	Fatal OnUpdate = "fatal"
)

// Columns names the columns of a table, or the members of a logical message. Timestamp and Version may be empty.
type Columns struct {
	ID, Key, Type, Payload, Route, Timestamp, Version, Trace string
}

// Config is an outbox. Start from Defaults.
type Config struct {
	// Feed is the feed's name.
	Feed string
	// Tables reports whether a table is an outbox, and Prefixes matches the logical messages that are events.
	Tables   func(change.TableName) bool
	Prefixes change.Patterns

	Columns    Columns
	Additional []Placement
	// IgnoreMissing passes over the additional columns that a row lacks.
	IgnoreMissing bool
	OnUpdate      OnUpdate

	TopicRegex, TopicReplacement string
	// Refuses, if it is set, can stop the feed at an outbox's first row.
	Refuses func(change.TableName) error
	// Reroute, if it is set, has the last word on an event's topic.
	Reroute func(topic string) (string, error)
	// MaxTopics is the most topics that one run's events may choose.
	MaxTopics int
	// DeadLetters is the topic of rows that give no event. If it is empty, such a row stops the feed.
	DeadLetters string

	Key, Value, Header Converter
	// Expand embeds a payload that is a JSON object or array.
	Expand, DropNulls, DropEmptyArrays bool
	// Tombstones gives a null or blank payload no value.
	Tombstones bool

	// CloudEvents makes each value the data of one. The other format's encoders must then be cloudevents.Describers.
	CloudEvents bool

	// Readable and Modes are as for connect.Mapper.
	Readable bool
	connect.Modes
	SchemaNames connect.Adjustment

	Logger *slog.Logger
}

// Defaults returns Debezium's, except that an expanded payload keeps its nulls and empty arrays.
func Defaults(feed string) Config {
	return Config{
		Feed: feed, OnUpdate: Warn, Header: Simple, Logger: slog.Default(),
		Columns:    Columns{ID: "id", Key: "aggregateid", Type: "type", Payload: "payload", Route: "aggregatetype", Trace: "tracingspancontext"},
		TopicRegex: "(?<routedByValue>.*)", TopicReplacement: "outbox.event.${routedByValue}", MaxTopics: 1000,
	}
}

// Format routes an outbox's events, beside the messages of another format.
type Format struct {
	config Config
	others change.Format
	topics *topics
	names  []string
	// wrapped says that values have other members than the payload.
	wrapped bool
}

// New refuses options that cannot go together.
func New(c Config, others change.Format) (_ *Format, err error) {
	f := &Format{config: c, others: others, names: c.names()}
	if f.wrapped, err = checkPlacements(c.Additional); err != nil {
		return nil, change.Configf("--with table.fields.additional.placement %w", err)
	}
	if f.wrapped && c.Value == Raw {
		return nil, change.Configf("--with value.converter writes the payload alone, and table.fields.additional.placement puts a column in an envelope: " +
			"place it in a header, or use value.converter=json")
	}
	if marked, has := others.(change.WatermarkFormat); has && marked.WatermarkInterval() > 0 {
		return nil, change.Configf("--with outbox cannot go with watermarks or resolved timestamps, which would reach its topics too: " +
			"turn them off, or give the outbox a feed of its own")
	}
	if f.topics, err = newTopics(&f.config); err != nil {
		return nil, err
	}
	return f, nil
}

// NewEncoder implements change.Format.
func (f *Format) NewEncoder(server change.Server, valuesOnly bool) change.Encoder {
	c := &f.config
	e := &encoder{Format: f, server: server, valuesOnly: valuesOnly, chooser: chooser{config: c}}
	e.rest.encoder = f.others.NewEncoder(server, valuesOnly)
	if c.CloudEvents {
		e.describer = e.rest.encoder.(cloudevents.Describer)
	}
	e.mapper = connect.Mapper{Modes: c.Modes, Server: server.Kind, Schemas: c.Key == WithSchema || c.Value == WithSchema, Readable: c.Readable}
	e.plans.New = e.newPlan
	e.event.columns = make([]datum, len(f.names))
	return e
}

// Truncates implements change.TruncateFormat.
func (f *Format) Truncates(table change.TableName) change.TruncateFate {
	if f.config.Tables != nil && f.config.Tables(table) {
		return change.TruncateDropped
	}
	return change.TruncatesOf(f.others, table)
}

// Conceals implements change.ConcealingFormat.
func (f *Format) Conceals(column string) bool { return change.Conceals(f.others, column) }

// Topics implements change.ReadableFormat, for the tables that are no outboxes.
func (f *Format) Topics(server change.Server) (func(change.TableName) string, error) {
	return change.TopicsOf(f.others, server)
}

// NewCounter implements change.CountingFormat.
func (f *Format) NewCounter(server change.Server) change.Counter {
	if counting, counts := f.others.(change.CountingFormat); counts {
		if others := counting.NewCounter(server); others != nil {
			return &counter{chooser{config: &f.config}, others}
		}
	}
	return nil
}

// counter leaves the outbox's rows out of the other format's transactions.
type counter struct {
	chooser
	others change.Counter
}

func (c *counter) Count(b *change.Batch, txn *change.Txn, row *change.Row) (events int, member bool) {
	if c.takes(b, row) {
		return 0, false
	}
	return c.others.Count(b, txn, row)
}
