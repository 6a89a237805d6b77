package main

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/format/connect"
	"github.com/tailrace-cdc/tailrace/format/debezium"
	"github.com/tailrace-cdc/tailrace/format/outbox"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// outboxSettings is what --with outbox and the event router's options set.
type outboxSettings struct {
	outbox.Config
	tables string
	expand *bool
	// envelope is the feed's format, if it is one whose options say how to write an outbox's values too.
	envelope *debezium.Config
	// given is one of the router's options that has been set.
	given string
}

func (s *settings) outboxOptions() []option {
	o := &s.outbox
	c := &o.Columns
	options := []option{
		{"outbox.copy", "", oneOf(&s.copy.limits.Outbox.Copy, snapshot.Once, snapshot.Never, snapshot.Always).byDefault("`once`"),
			"When the rows that an outbox holds are published: when it is new to the feed, never, or after drift too."},
		{"outbox.dead.letter.topic", "", text(&o.DeadLetters, "TOPIC"),
			"Where a row that gives no event goes. Without one, it stops the feed."},
		{"outbox.max.topics", "", upTo(&o.MaxTopics, 1_000_000),
			"The most topics that one run's events may choose."},
		{"table.field.event.id", "", text(&c.ID, "COLUMN").byDefault("`id`"),
			"The column that is the header `id`."},
		{"table.field.event.key", "", text(&c.Key, "COLUMN").byDefault("`aggregateid`"),
			"The column that is the key."},
		{"table.field.event.type", "", text(&c.Type, "COLUMN").byDefault("`type`"),
			"The column that is a CloudEvent's type."},
		{"table.field.event.payload", "", text(&c.Payload, "COLUMN").byDefault("`payload`"),
			"The column that is the value."},
		{"table.field.event.timestamp", "", text(&c.Timestamp, "COLUMN"),
			"The column that is the record's timestamp."},
		{"table.field.event.schema.version", "", text(&c.Version, "COLUMN"),
			"The column that is the version in an envelope's schema."},
		{"table.fields.additional.placement", "", parsed("COLUMN:header|envelope|partition[:ALIAS],…", &o.Additional, func(text string) ([]outbox.Placement, error) {
			more, err := outbox.ParsePlacements(text)
			return append(o.Additional, more...), err
		}),
			"Other columns to send, and where."},
		{"table.field.additional.missing", "", either(&o.IgnoreMissing, "error", "ignore"),
			"What to do when the table lacks one of those."},
		{"table.expand.json.payload", "", switchOrBit(&o.expand).byDefault("`true`; `false` for `debezium`"),
			"Whether a payload that is a JSON object or array is embedded. Any other is a string."},
		{"table.json.payload.null.behavior", "", either(&o.DropNulls, "optional_bytes", "ignore"),
			"`ignore` drops an embedded payload's null members."},
		{"table.json.payload.empty.array.behavior", "", either(&o.DropEmptyArrays, "optional_string", "ignore"),
			"`ignore` drops its members that are `[]`."},
		{"table.op.invalid.behavior", "", oneOf(&o.OnUpdate, outbox.Warn, outbox.Error, outbox.Fatal).byDefault("`warn`"),
			"Whether an update of the outbox is logged as a warning or an error, or stops the feed."},
		{"route.by.field", "", text(&c.Route, "COLUMN").byDefault("`aggregatetype`"),
			"The column that chooses the topic."},
		{"route.topic.regex", "", text(&o.TopicRegex, "REGEX"),
			"What the whole of that column's value must match."},
		{"route.topic.replacement", "", text(&o.TopicReplacement, "TOPIC"),
			"The topic, made from its groups: `$1` or `${name}`."},
		{"route.tombstone.on.empty.payload", "", boolean(&o.Tombstones),
			"Whether a NULL or blank payload gives no value. Under `string` and `binary`, NULL always does."},
		{"tracing.span.context.field", "", text(&c.Trace, "COLUMN").byDefault("`tracingspancontext`"),
			"The column that holds the writer's trace context."},
		// These two describe spans, of which Tailrace makes none.
		{"tracing.operation.name", "", text(new(string), "NAME"),
			"Has no effect: Tailrace makes no spans."},
		{"tracing.with.context.field.only", "", boolean(new(bool)),
			"Has no effect: Tailrace makes no spans."},
		{"header.converter", "", converter(&o.Header, new(string), "simple|json|string|binary").byDefault("`simple`"),
			"How an event's headers are written. `simple` is `string`, but with bytes in base 64."},
	}
	for i, each := range options {
		options[i].value = each.value.then(func() { o.given = each.key })
	}
	return slices.Concat([]option{
		{"outbox", "", text(&o.tables, "TABLE"),
			"The tables whose rows are events, as names or globs. Without `--tables`, no others are captured."},
		{"outbox.prefix", "postgres", patterns(&o.Prefixes),
			"The prefixes of the logical messages that are events."},
		{"key.converter", "", converter(&o.Key, &s.chain.keys, "json|string|binary|integer|long").byDefault("`json`"),
			"How keys are written: an outbox's or, without one, those of Debezium's envelope. A converter's class name will do."},
		{"value.converter", "", converter(&o.Value, &s.chain.values, "json|string|binary|integer|long").byDefault("`json`"),
			"The same for values. Only an outbox takes `binary`, and it takes neither `integer` nor `long`."},
	}, options)
}

func (s *settings) hasOutbox() bool {
	return s.outbox.tables != "" || s.outbox.Prefixes != nil || s.chain.outbox != nil
}

var converters = map[string]outbox.Converter{"json": outbox.JSON, "string": outbox.Raw, "binary": outbox.Raw, "simple": outbox.Simple}

func converter(target *outbox.Converter, name *string, form string) value {
	choice := oneOf(name, strings.Split(form, "|")...)
	return custom(form, func(text string) error {
		err := choice.set(cmp.Or(definition.Converters[text], text))
		*target = converters[*name]
		return err
	})
}

// wrapInOutbox returns the feed's format, and sets its tables, each with any outbox added.
func (s *settings) wrapInOutbox(format change.Format, from string, tables []string) (_ change.Format, err error) {
	s.outbox.Logger = s.logger
	o := &s.outbox
	if s.tables = tables; !s.hasOutbox() {
		if o.given == "" && o.envelope == nil && s.chain.keys+s.chain.values != "" {
			o.given = "key.converter or value.converter, in this format,"
		}
		if o.given != "" {
			return nil, change.Configf("--with %s applies only to an outbox: add --with outbox=TABLE, or leave it out", o.given)
		}
		return format, nil
	}
	if s.inAvro {
		return nil, change.Configf("an outbox cannot go with Avro, since its payloads have no schema: " +
			"leave Avro out, and pass on payloads that are Avro already with --with value.converter=binary")
	}
	for _, name := range []string{s.chain.keys, s.chain.values} {
		if name == "integer" || name == "long" {
			return nil, change.Configf("an outbox cannot go with the converter %s: use json, string or binary", name)
		}
	}
	if s.chain.outbox != nil {
		err = s.routeOutbox()
	} else {
		s.tables, err = o.selectTables(from, tables)
	}
	if err != nil {
		return nil, err
	}
	s.copy.limits.Outbox.Has, s.transform.Outbox = o.Tables, o.Tables
	o.followFormat()
	return outbox.New(o.Config, format)
}

// selectTables sets which tables are outboxes, and returns the globs of all that the feed captures.
func (o *outboxSettings) selectTables(from string, others []string) ([]string, error) {
	selected, err := change.ParseSelection(strings.Join(others, ","))
	switch {
	case err != nil:
		return nil, change.Configf("--tables: %w", err)
	case o.tables == "" && len(others) == 0:
		return []string{"!*"}, nil
	case o.tables == "":
		return others, nil
	}
	schema, isMySQL := "*", strings.HasPrefix(from, "mysql:")
	if u, err := url.Parse(from); err == nil && isMySQL {
		schema = cmp.Or(strings.TrimPrefix(u.Path, "/"), schema)
	}
	globs := strings.Split(o.tables, ",")
	for i, glob := range globs {
		if globs[i] = strings.TrimSpace(glob); globs[i] == "" || globs[i][0] == '!' {
			return nil, change.Configf("--with outbox takes tables' names or globs, without !: leave tables out with --tables")
		} else if !strings.Contains(glob, ".") {
			globs[i] = schema + "." + globs[i]
		}
	}
	names := strings.Join(globs, ",")
	if isMySQL { // a server may report its tables in lower case
		names += "," + strings.ToLower(names)
	}
	outboxes, err := change.ParseSelection(names)
	if err != nil {
		return nil, change.Configf("--with outbox: %w", err)
	}
	switch o.Tables = outboxes.Has; {
	case len(others) == 0: // whatever else the source gives is a partition of the outbox, or the outbox renamed
		o.Tables = func(change.TableName) bool { return true }
	case !selected.NamesTables():
		globs = []string{schema + ".*", strings.Join(globs, ",")}
	}
	return append(globs, others...), nil
}

// followFormat writes an outbox's values as the feed's format writes others, or failing that as json does.
func (o *outboxSettings) followFormat() {
	f := o.envelope
	if f == nil {
		f = &debezium.Config{Readable: true, Modes: connect.Modes{Decimals: connect.DecimalString}}
	}
	o.Readable, o.Modes, o.SchemaNames, o.CloudEvents = f.Readable, f.Modes, f.SchemaNames, f.CloudEvents != nil
	o.Expand = *cmp.Or(o.expand, new(o.Readable || o.CloudEvents))
	for converter, schemas := range map[*outbox.Converter]bool{&o.Key: f.Schemas, &o.Header: f.Schemas, &o.Value: f.HasValueSchemas()} {
		if *converter == outbox.JSON && schemas {
			*converter = outbox.WithSchema
		}
	}
}
