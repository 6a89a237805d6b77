package main

import (
	"cmp"
	"os"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
)

type importCommand struct{ feedFlags }

func (c *importCommand) Run() error {
	d := definition.Feed(c.feedFlags)
	if d.From == "" {
		return change.Configf("say what to import: give a connector's .json or .properties")
	} else if d.To == "" && d.Origins != nil { // a file without it would deliver to standard output
		d.To = "kafka://${env:KAFKA_BROKERS}"
		d.Notes = append(d.Notes, "The connector does not name its brokers: set KAFKA_BROKERS to HOST:PORT, or write them in to")
	}
	if err := checkOptions(d); err != nil {
		return err
	}
	_, err := os.Stdout.Write(d.WithoutSecrets().YAML())
	return err
}

// checkOptions finds the faults in options that show without the feed's variables and files, which may be on another machine.
func checkOptions(d definition.Feed) error {
	f := feedFlags(d.WithoutReferences())
	chosen, formatErr := findFormat(cmp.Or(f.Format, "json"))
	source, sourceErr := findSource(f.From)
	sink, sinkErr := findSink(cmp.Or(f.To, "-"))
	if formatErr != nil || sourceErr != nil || sinkErr != nil {
		return nil //nolint:nilerr // a reference may stand for what is wrong
	}
	s := newSettings(chosen, f.Name)
	s.origins = f.Origins
	options := s.options()
	s.source, s.sink = source.name, sink.name
	for _, pair := range f.With {
		if err := s.setOne(pair, options); err != nil {
			return err
		}
	}
	return nil
}
