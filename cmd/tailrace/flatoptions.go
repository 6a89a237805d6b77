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
	setup.options = append(setup.options, option{"flatten", "", boolean(&on),
		"Whether a value is the new row alone, as with `ExtractNewRecordState`."})
	for _, o := range []option{
		{"delete.tombstone.handling.mode", "", oneOf(&flat.Deletes,
			debezium.Tombstone, debezium.DropDeletes, debezium.Rewrite, debezium.RewriteWithTombstone, debezium.DeleteToTombstone).byDefault("`tombstone`; `rewrite` for lines that hold only values"),
			"What a delete gives in a flattened feed."},
		{"add.fields", "", parsed("FIELD[:NAME],…", &flat.Fields, debezium.ParseAdditions),
			"Members of the envelope that a flat row keeps."},
		{"add.headers", "", parsed("FIELD[:NAME],…", &flat.Headers, debezium.ParseAdditions),
			"Members of the envelope that become its headers."},
		{"add.fields.prefix", "", textOrNothing(&flat.FieldPrefix).byDefault("`__`"),
			"What the names of `add.fields` begin with."},
		{"add.headers.prefix", "", textOrNothing(&flat.HeaderPrefix).byDefault("`__`"),
			"What the names of `add.headers` begin with."},
	} {
		o.value = o.value.then(func() { given = o.key })
		setup.options = append(setup.options, o)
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
	return custom("TEXT", func(text string) error {
		*target = text
		return nil
	})
}
