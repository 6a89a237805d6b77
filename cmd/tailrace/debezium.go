package main

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/debezium"
)

func setUpJSON(s *settings, feed string) formatSetup {
	return withFlattening(s, new(debezium.JSON(feed)))
}

func setUpDebezium(s *settings, feed string) formatSetup {
	f, a := new(debezium.Debezium(feed)), new(envelopeEncodings)
	setup := withFlattening(s, f)
	setup.options = append(setup.options, a.options()...)
	return setup.after(func() error { return a.apply(s, f) })
}

func envelopeSetup(s *settings, f *debezium.Config) formatSetup {
	s.outbox.envelope = f
	return formatSetup{
		routes:  f.Routes,
		options: slices.Concat(s.transformOptions(f), envelopeOptions(s, f), valueOptions(&f.Modes)),
		build: func() (change.Format, error) {
			err := cmp.Or(s.finishTransforms(f), checkEnvelope(f))
			return *f, err
		},
	}
}

func envelopeOptions(s *settings, f *debezium.Config) []option {
	adjustments := []connect.Adjustment{connect.AdjustNone, connect.AdjustAvro, connect.AdjustAvroUnicode}
	return []option{
		{"tombstones.on.delete", "", boolean(&f.Tombstones),
			"Whether a delete is followed by a message with its key and no value."},
		{"include.schema.changes", "", boolean(&f.SchemaChanges),
			"Whether schema changes are sent."},
		{"include.schema.comments", "mysql", switchOrBit(&f.Comments).byDefault("`false`; `true` for MariaDB"),
			"Whether schemas have the comments of tables and columns."},
		{"message.prefix.include.list", "postgres", patterns(&f.MessagePrefixes.Include),
			"The only logical messages to send, by their prefixes."},
		{"message.prefix.exclude.list", "postgres", patterns(&f.MessagePrefixes.Exclude),
			"Logical messages to leave out."},
		{"provide.transaction.metadata", "", boolean(&f.Transactions),
			"Whether each transaction has a `BEGIN` and an `END`."},
		{"topic.transaction", "", topicPart(&f.TransactionTopic),
			"The last word of their topic."},
		{"heartbeat.interval.ms", "", milliseconds(&s.heartbeat).byDefault("`0`"),
			"The time between two heartbeats, or 0 for none."},
		{"topic.heartbeat.prefix", "", topicPart(&f.HeartbeatPrefix),
			"The first word of their topic."},
		{"extended.headers.enabled", "", oneOf(new(string), "false").byDefault("`false`"),
			"Debezium's context headers are never sent."},
		{"schema.name.adjustment.mode", "", oneOf(&f.SchemaNames, adjustments...).byDefault("`none`"),
			"`avro` puts `_` for each character of a schema's name that Avro does not allow, and `avro_unicode` its code, as `_u002d`."},
		{"field.name.adjustment.mode", "", oneOf(&f.FieldNames, adjustments...).byDefault("`none`"),
			"The same for the names of fields. Two columns that would get one name stop the feed."},
		{"column.propagate.source.type", "", patterns(&f.TypedColumns),
			"Columns whose schemas have their declared type, length, scale and name, unless they are masked or truncated."},
		{"datatype.propagate.source.type", "", patterns(&f.TypedTypes),
			"The same, by patterns over `schema.table.type`."},
	}
}

// checkEnvelope finds options that cannot go together.
func checkEnvelope(f *debezium.Config) error {
	switch {
	case (f.Schemas || f.ValueSchemas != nil && *f.ValueSchemas) && f.Readable:
		return change.Configf("--format json has no schemas: use --format debezium, or leave out schemas.enable")
	case f.TransactionTopic == "message":
		return change.Configf("--with topic.transaction=message names the topic of logical messages: choose another")
	case f.HeartbeatPrefix == "_tailrace":
		return change.Configf("--with topic.heartbeat.prefix=_tailrace names the topic of the feed's state: choose another")
	}
	return checkFilter(f.MessagePrefixes, "message.prefix")
}

var validTopicPart = regexp.MustCompile(`^[A-Za-z0-9._-]{1,190}$`)

func topicPart(target *string) value {
	return matching(target, validTopicPart, "a topic's name takes up to 190 letters, digits, dots, hyphens and underscores")
}
