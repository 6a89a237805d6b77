package main

import (
	"cmp"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/debezium"
)

// withFlattening adds the options of Debezium's ExtractNewRecordState to a format.
func withFlattening(s *settings, f *debezium.Config) formatSetup {
	var on bool
	var given string
	setup, flat := envelopeSetup(s, f), debezium.Flat{FieldPrefix: "__", HeaderPrefix: "__"}
	setup.options = append(setup.options, option{"flatten", "", boolean(&on)})
	for _, o := range []option{
		{"delete.tombstone.handling.mode", "", oneOf(&flat.Deletes,
			debezium.Tombstone, debezium.DropDeletes, debezium.Rewrite, debezium.RewriteWithTombstone, debezium.DeleteToTombstone)},
		{"add.fields", "", parsed("FIELD[:NAME],…", &flat.Fields, debezium.ParseAdditions)},
		{"add.headers", "", parsed("FIELD[:NAME],…", &flat.Headers, debezium.ParseAdditions)},
		{"add.fields.prefix", "", textOrNothing(&flat.FieldPrefix)},
		{"add.headers.prefix", "", textOrNothing(&flat.HeaderPrefix)},
	} {
		setup.options = append(setup.options, option{o.key, o.only, value{o.value.form, func(text string) error {
			given = o.key
			return o.value.set(text)
		}}})
	}
	return setup.after(func() error {
		if s.valuesOnly {
			flat.Deletes = cmp.Or(flat.Deletes, debezium.Rewrite)
		}
		switch flat.Deletes = cmp.Or(flat.Deletes, debezium.Tombstone); {
		case !on && given != "":
			return change.Configf("--with %s applies only to a flattened feed: add --with flatten", given)
		case !on:
			return nil
		}
		f.Flat, f.Tombstones = &flat, f.Tombstones && flat.Deletes == debezium.RewriteWithTombstone
		if s.valuesOnly {
			return checkFlatLines(&flat)
		}
		return nil
	})
}

// checkFlatLines is for a sink that takes only values.
func checkFlatLines(flat *debezium.Flat) error {
	if flat.Headers != nil || !flat.Deletes.Rewrites() && flat.Deletes != debezium.DropDeletes {
		return change.Configf("these lines have no keys or headers, so they would lose tombstones and add.headers: " +
			"add --with lines=records, or use delete.tombstone.handling.mode=rewrite and add.fields")
	}
	return nil
}

func textOrNothing(target *string) value {
	return value{"TEXT", func(text string) error {
		*target = text
		return nil
	}}
}
