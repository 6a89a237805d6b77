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
		{"tombstones.on.delete", "", boolean(&f.Tombstones)},
		{"include.schema.changes", "", boolean(&f.SchemaChanges)},
		{"include.schema.comments", "mysql", switchOrBit(&f.Comments)},
		{"message.prefix.include.list", "postgres", patterns(&f.MessagePrefixes.Include)},
		{"message.prefix.exclude.list", "postgres", patterns(&f.MessagePrefixes.Exclude)},
		{"provide.transaction.metadata", "", boolean(&f.Transactions)},
		{"topic.transaction", "", topicPart(&f.TransactionTopic)},
		{"heartbeat.interval.ms", "", milliseconds(&s.heartbeat)},
		{"topic.heartbeat.prefix", "", topicPart(&f.HeartbeatPrefix)},
		{"extended.headers.enabled", "", oneOf(new(string), "false")},
		{"schema.name.adjustment.mode", "", oneOf(&f.SchemaNames, adjustments...)},
		{"field.name.adjustment.mode", "", oneOf(&f.FieldNames, adjustments...)},
		{"column.propagate.source.type", "", patterns(&f.TypedColumns)},
		{"datatype.propagate.source.type", "", patterns(&f.TypedTypes)},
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
	return value{"NAME", func(text string) error {
		if *target = text; !validTopicPart.MatchString(text) {
			return explainf("a topic's name takes up to 190 letters, digits, dots, hyphens and underscores")
		}
		return nil
	}}
}
