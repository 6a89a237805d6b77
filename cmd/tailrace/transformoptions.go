package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/chain"
	"github.com/tailrace-cdc/tailrace/format/debezium"
)

// transformSettings is Kafka Connect's transforms and converters, for the formats that have Debezium's envelope.
type transformSettings struct {
	properties map[string]string
	// outbox is nil unless there is an EventRouter.
	outbox *chain.Outbox
	// keys and values are the converters' short names.
	keys, values string
}

func (s *settings) transformOptions(f *debezium.Config) []option {
	t := &s.chain
	t.properties = map[string]string{}
	options := []option{
		{"schemas.enable", "", custom("true|false", func(text string) error {
			f.ValueSchemas = nil
			return boolean(&f.Schemas).set(text)
		}).byDefault("`true`; `json` has none"),
			"Whether keys and values carry their schema."},
		{"key.converter.schemas.enable", "", custom("true|false", func(text string) error {
			f.ValueSchemas = cmp.Or(f.ValueSchemas, new(f.Schemas))
			return boolean(&f.Schemas).set(text)
		}).byDefault("as `schemas.enable`"),
			"Whether keys carry their schema."},
		{"value.converter.schemas.enable", "", switchOrBit(&f.ValueSchemas).byDefault("as `schemas.enable`"),
			"Whether values carry their schema."},
	}
	for _, list := range []string{"transforms", "predicates"} {
		options = append(options, option{list, "", custom("NAME,…", func(text string) error {
			t.properties[list] = text
			return nil
		}), "The names of Kafka Connect's " + list + "."}, option{list + ".NAME.PROPERTY", "", custom("VALUE", func(text string) error {
			t.properties[list+"."+s.blanks[0]+"."+s.blanks[1]] = text
			return nil
		}), "A property of one of those, such as its `type`."})
	}
	return options
}

func (s *settings) finishTransforms(f *debezium.Config) error {
	t := &s.chain
	steps, unused, faults := chain.Parse(t.properties, debezium.Transforms)
	if f.Transforms, t.outbox = steps.Outbox(); len(faults) > 0 {
		return s.fault(faults[0].Property, explained{faults[0].Err}, "")
	} else if len(unused) > 0 {
		list, _, _ := strings.Cut(unused[0], ".")
		return s.fault(unused[0], explainf("the option %s does not list its name: add it there, or leave this out", list), "")
	}
	for _, step := range f.Transforms {
		if flat, is := step.Transform.(*debezium.Flat); is && s.valuesOnly {
			if err := checkFlatLines(flat); err != nil {
				return err
			}
		}
	}
	if t.outbox != nil {
		if faults = t.outbox.Check(); len(faults) > 0 {
			return s.fault(faults[0].Property, explained{faults[0].Err}, "")
		}
	}
	converters := map[string]debezium.Converter{"string": debezium.StringConverter, "integer": debezium.IntegerConverter, "long": debezium.LongConverter}
	switch {
	case t.outbox != nil: // beside events that are text or bytes, other values stay JSON
		f.KeyConverter = converters[t.keys]
	case s.hasOutbox(): // the converters are the outbox's alone
	case t.keys == "binary":
		return s.fault("key.converter", explained{errOnlyOutbox}, "")
	case t.values == "binary":
		return s.fault("value.converter", explained{errOnlyOutbox}, "")
	default:
		f.KeyConverter, f.ValueConverter = converters[t.keys], converters[t.values]
	}
	return nil
}

var errOnlyOutbox = errors.New("binary applies only to an outbox: add one, or choose another converter")

// routeOutbox makes outboxes of the tables that an EventRouter among the transforms takes.
func (s *settings) routeOutbox() error {
	o, router := &s.outbox, s.chain.outbox
	if o.tables != "" {
		return change.Configf("--with outbox cannot go with an EventRouter among the transforms, whose predicate chooses the tables: give only one")
	}
	topics := s.format.routes.NewRouter(s.prefix, change.Server{}, true)
	o.Reroute, o.Refuses = router.Reroute, func(table change.TableName) error {
		_, err := router.Takes(topics.Topic(table))
		return err
	}
	o.Tables = func(table change.TableName) bool {
		takes, _ := router.Takes(topics.Topic(table))
		return takes && !s.copy.snapshots.Signals.Match(table.String())
	}
	return nil
}
