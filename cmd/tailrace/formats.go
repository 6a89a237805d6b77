package main

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/format/route"
	"github.com/tailrace-cdc/tailrace/internal/secret"
)

// formats lists what --format takes. Each has a file for its options.
var formats = []format{
	{"json", setUpJSON},
	{"debezium", setUpDebezium},
	{"ticdc", setUpTiCDC},
	{"canal", setUpCanal},
	{"cockroach", setUpCockroach},
	{"cloudevents", setUpCloudEvents},
	{"sql", setUpSQL},
}

type format struct {
	name string
	// setUp returns the format with its defaults, for a feed of this name. It is also called only to list the options.
	setUp func(s *settings, feed string) formatSetup
}

// formatSetup is a format that is having its options set.
type formatSetup struct {
	// routes is what the routing options change.
	routes  *route.Config
	options []option
	// build comes after all options. It refuses those that cannot go together.
	build func() (change.Format, error)
}

// after returns a setup that first runs prepare when it is built.
func (f formatSetup) after(prepare func() error) formatSetup {
	build := f.build
	f.build = func() (change.Format, error) {
		if err := prepare(); err != nil {
			return nil, err
		}
		return build()
	}
	return f
}

func findFormat(name string) (format, error) {
	i := slices.IndexFunc(formats, func(f format) bool { return f.name == name })
	if i < 0 {
		return format{}, change.Configf("--format %s is not available: use %s", secret.Mask(name), listFormats(formats))
	}
	return formats[i], nil
}

func listFormats(list []format) string {
	var names []string
	for _, f := range list {
		names = append(names, f.name)
	}
	return listChoices(names)
}

// allOptions returns every option that a feed in this format can have.
func (f format) allOptions() []option { return newSettings(f, "").options() }
