package main

import (
	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/debezium"
)

func setUpCloudEvents(s *settings, feed string) formatSetup {
	f := new(debezium.AsCloudEvents(feed))
	events, setup := f.CloudEvents, envelopeSetup(s, f)
	setup.options = append(setup.options, []option{
		{"content.mode", "", either(&events.Binary, "structured", "binary")},
		{"extension.attributes.enable", "", boolean(&events.Extensions)},
		{"json.schemas.enable", "", switchOrBit(&events.DataSchemas)},
	}...)
	build := setup.build
	setup.build = func() (change.Format, error) {
		if events.Binary && s.valuesOnly {
			return nil, change.Configf("--with content.mode=binary puts the attributes in headers, which these lines do not have: add --with lines=records")
		}
		return build()
	}
	return setup
}
