// Package debezium writes changes in Debezium's envelope: as Debezium 3 does, or, with Config.Readable, in a form
// that can be read without a schema.
package debezium

import (
	"cmp"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/avro"
	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/route"
)

// Config is a format. Start from Debezium or JSON.
type Config struct {
	// Prefix is the name in the source block, and the start of the names of topics and schemas.
	Prefix     string
	Schemas    bool
	Tombstones bool
	connect.Modes
	// Readable gives ISO 8601 times, embedded JSON, no padding for unlogged columns, and an id on each event.
	// It cannot go with Schemas.
	Readable bool

	SchemaNames, FieldNames connect.Adjustment
	// A column's schema names its SQL type if TypedColumns matches schema.table.column, or TypedTypes schema.table.type.
	TypedColumns, TypedTypes change.Patterns

	SchemaChanges bool
	// Comments sends those of tables and columns. If it is nil, only MariaDB's are sent.
	Comments *bool
	// MessagePrefixes chooses among logical messages.
	MessagePrefixes change.Filter
	// Transactions gives each transaction a BEGIN and an END, and each event its place between them.
	Transactions bool
	// TransactionTopic follows Prefix in a topic's name, and HeartbeatPrefix comes before it.
	TransactionTopic, HeartbeatPrefix string
	Routes                            *route.Config
	// CloudEvents cannot go with Readable.
	CloudEvents *CloudEvents
	// Avro cannot go with Readable either. What it covers has no schema in the message.
	Avro Avro
	// Flat is nil unless values are rows without their envelope. It cannot go with CloudEvents.
	Flat *Flat
	// Transforms come after Flat.
	Transforms chain.Chain
	// ValueSchemas, unless it is nil, takes the place of Schemas for values.
	ValueSchemas                 *bool
	KeyConverter, ValueConverter Converter
}

// Debezium returns Debezium's defaults, except that truncates are not skipped.
func Debezium(prefix string) Config {
	return Config{
		Prefix: prefix, Schemas: true, Tombstones: true, Modes: connect.Modes{Decimals: connect.DecimalPrecise}, SchemaChanges: true,
		TransactionTopic: "transaction", HeartbeatPrefix: "__debezium-heartbeat",
		Routes: &route.Config{Rule: route.Rule{Topic: "{name}.{schema}.{table}", Partition: route.ByKey}},
	}
}

// AsCloudEvents returns the defaults of Debezium with its CloudEvents converter.
func AsCloudEvents(prefix string) Config {
	c := Debezium(prefix)
	c.CloudEvents = &CloudEvents{Extensions: true}
	return c
}

// JSON returns the readable preset.
func JSON(prefix string) Config {
	c := Debezium(prefix)
	c.Schemas, c.Decimals, c.Readable = false, connect.DecimalString, true
	return c
}

// HasValueSchemas reports whether a value in JSON, or a CloudEvent's data, comes with its schema.
func (c Config) HasValueSchemas() bool {
	if c.CloudEvents != nil {
		return *cmp.Or(c.CloudEvents.DataSchemas, &c.Schemas)
	}
	return *cmp.Or(c.ValueSchemas, &c.Schemas)
}

// NewEncoder implements change.Format.
func (c Config) NewEncoder(server change.Server, valuesOnly bool) change.Encoder {
	if c.Avro.Registry != nil {
		c.SchemaNames, c.FieldNames = c.SchemaNames.ForAvro(), c.FieldNames.ForAvro()
	}
	e := &encoder{config: c, server: server, valuesOnly: valuesOnly, selector: c.newSelector(server)}
	if c.CloudEvents != nil {
		e.events = e.newEventWriter()
	}
	e.config.Schemas, e.valueSchemas = c.Schemas && !c.Avro.Keys, c.HasValueSchemas() && !c.Avro.Values
	e.mapper = connect.Mapper{Modes: c.Modes, Server: server.Kind, Schemas: c.Schemas || e.valueSchemas, Readable: c.Readable, FieldNames: c.FieldNames}
	if c.Avro.Registry != nil {
		e.mapper.Schemas, e.mapper.Binary32 = true, true
		e.setUpAvro()
	}
	e.chain, e.transformed = c.transforms()
	e.plans.New = e.planOf
	e.envelopeTail = e.renderEnvelopeTail()
	e.schemaChanges, e.transactions, e.heartbeats = e.schemaChangeStream(), e.transactionStream(), e.heartbeatStream()
	e.router = c.Routes.NewRouter(c.Prefix, server, valuesOnly)
	e.router.Reserve(e.transactions.topic, "transaction metadata: choose another topic.transaction")
	e.router.Reserve(e.heartbeats.topic, "heartbeats: choose another topic.heartbeat.prefix")
	e.router.Reserve(e.schemaChanges.topic, "schema changes: give its topic's template a prefix")
	e.router.Reserve(e.messageTopic(), "logical messages: give its topic's template a prefix")
	return e
}

// Truncates implements change.TruncateFormat.
func (c Config) Truncates(table change.TableName) change.TruncateFate {
	steps, _ := c.transforms()
	topic := c.Routes.NewRouter(c.Prefix, change.Server{}, true).Topic(table)
	r := (&shapes{namePrefix: topic + "."}).describe(topic, 0, afterImages(change.Postgres))
	switch err := steps.Apply(&r); {
	case r.Dropped:
		return change.TruncateDropped
	case err != nil:
		return change.TruncateStops
	}
	return change.TruncateSent
}

// NewCounter implements change.CountingFormat.
func (c Config) NewCounter(server change.Server) change.Counter {
	if !c.Transactions {
		return nil
	}
	return new(c.newSelector(server))
}

// Topics implements change.ReadableFormat.
func (c Config) Topics(server change.Server) (func(change.TableName) string, error) {
	if c.Avro.Registry != nil {
		return nil, avro.ErrUnreadable
	}
	if c.KeyConverter != "" || c.ValueConverter != "" || !c.Transforms.OnlyRoutes() {
		return nil, change.Configf("messages that transforms or converters have reshaped cannot be compared with the rows: verify a feed that has no transform but RegexRouter")
	}
	router := c.Routes.NewRouter(c.Prefix, server, true)
	return func(table change.TableName) string {
		r := chain.Record{Topic: router.Topic(table), Value: new(chain.Node)}
		_ = c.Transforms.Apply(&r) // the feed has stopped at a topic that cannot be
		return r.Topic
	}, nil
}

// Conceals implements change.ConcealingFormat.
func (c Config) Conceals(column string) bool {
	return c.Transforms.Conceals(c.FieldNames.Apply(column, false))
}

// transforms returns the steps, and whether there is anything to do that plain encoding does not.
func (c Config) transforms() (chain.Chain, bool) {
	steps := c.Transforms
	if c.Flat != nil {
		steps = slices.Insert(slices.Clone(steps), 0, chain.Step{Transform: c.Flat})
	}
	return steps, len(steps) > 0 || c.KeyConverter != "" || c.ValueConverter != ""
}
