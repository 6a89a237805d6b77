package main

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/debezium"
)

func setUpCloudEvents(s *settings, feed string) formatSetup {
	f, a := new(debezium.AsCloudEvents(feed)), new(envelopeEncodings)
	events, setup := f.CloudEvents, envelopeSetup(s, f)
	setup.options = slices.Concat(setup.options, a.options("avro.schema.registry.url"), []option{
		{"content.mode", "", contentMode(events).byDefault("`structured`"),
			"Whether attributes are in the value or in headers. `batched` is for a webhook."},
		{"extension.attributes.enable", "", boolean(&events.Extensions),
			"Whether events have the `iodebezium…` attributes. Without them, nothing names the operation."},
		{"json.schemas.enable", "", switchOrBit(&events.DataSchemas).byDefault("as `schemas.enable`"),
			"Whether JSON data carries its schema."},
		{"serializer.type", "", encodingOf(&a.envelopes).byDefault("as `encoding`"),
			"How a CloudEvent's envelope is encoded."},
		{"data.serializer.type", "", encodingOf(&a.values).byDefault("as `encoding`"),
			"How its data is encoded."},
		{"schema.cloudevents.name", "", text(&events.SchemaName, "NAME").byDefault("`NAME.DATABASE.CloudEvents.Envelope`"),
			"The name of an Avro envelope's schema."},
	})
	build := setup.build
	setup.build = func() (change.Format, error) {
		format, err := build()
		if !events.Binary && !f.Avro.Envelopes {
			format = debezium.StructuredEvents{Config: *f}
		}
		return format, err
	}
	return setup.after(func() error {
		switch {
		case events.Batched && s.sink != "webhook":
			return change.Configf("--with content.mode=batched applies only to a webhook: leave it out")
		case s.sink == "webhook" && !events.Binary && a.uses(a.envelopes):
			return change.Configf("HTTP has no CloudEvent in an Avro envelope: use --with data.serializer.type=avro")
		case events.Binary && s.valuesOnly:
			return change.Configf("--with content.mode=binary puts the attributes in headers, which these lines do not have: add --with lines=records")
		case events.Binary && a.envelopes == encodingAvro:
			return change.Configf("--with serializer.type=avro cannot go with content.mode=binary, which has no envelope: use data.serializer.type=avro")
		}
		return a.apply(s, f)
	})
}

func contentMode(events *debezium.CloudEvents) value {
	var mode string
	choice := oneOf(&mode, "structured", "binary", "batched")
	return custom(choice.form, func(text string) error {
		err := choice.set(text)
		events.Binary, events.Batched = mode == "binary", mode == "batched"
		return err
	})
}
