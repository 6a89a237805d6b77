package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/format/debezium"
	"github.com/tailrace-cdc/tailrace/takeover"
	"github.com/tailrace-cdc/tailrace/takeover/shadow"
)

type shadowCommand struct {
	feedFlags
	For  time.Duration `placeholder:"DURATION" help:"End after this long, such as 10m. Default: at --until, or at Ctrl-C."`
	Wait time.Duration `default:"30s" placeholder:"DURATION" help:"How long to wait for the other side's message. Default: 30s."`
	JSON bool          `help:"Print each difference, and then the summary, as a line of JSON."`

	shadow *shadow.Shadow
	// avro is that of the format, if it can be compared.
	avro debezium.Avro
	// shown counts the lines of each deliberate difference, of which a few say all.
	shown map[string]int
}

func (c *shadowCommand) Run(ctx context.Context) error {
	switch {
	case c.For < 0 || c.Wait < time.Second:
		return change.Configf("--for and --wait are lengths of time: give one such as 10m, and wait at least 1s")
	case c.For > 0 && c.Until != "":
		return change.Configf("--for and --until both say when to end: give one")
	}
	around := ownSurroundings()
	around.rehearsal = c
	config, err := buildFeed(definition.Feed(c.feedFlags), around)
	if err != nil {
		return err
	}
	if c.For > 0 {
		config.Until.Time = time.Now().Add(c.For)
	}
	summary, err := c.shadow.Run(ctx, func(ctx context.Context) (time.Time, error) {
		return cmp.Or(config.Until.Time, time.Now()), feed.New(config).Run(ctx)
	})
	if err != nil {
		return err
	}
	return c.conclude(summary)
}

// configure turns a connector's feed into one that leaves nothing behind.
func (c *shadowCommand) configure(s *settings, connector *takeover.Connector, config *feed.Config) error {
	switch {
	case connector.Cluster == nil || s.source != "postgres" && s.source != "mysql":
		return change.Configf("a rehearsal compares a database's log with a connector's topics: give the connector's file, and --to kafka://HOST:PORT")
	case s.inAvro && c.avro.Registry == nil:
		return change.Configf("a rehearsal compares Avro only in Debezium's own envelope: rehearse beside a copy of the connector that writes JSON")
	case s.inAvro:
		c.avro.Registry.Rehearse()
	}
	postgres := s.source == "postgres"
	c.shown = map[string]int{}
	c.shadow = shadow.New(shadow.Config{
		Connector: connector, Postgres: postgres, Patience: c.Wait, Report: c.report,
		Avro: shadow.Avro{Keys: c.avro.Keys, Values: c.avro.Values, SchemaByID: c.avro.Registry.SchemaByID},
	})
	*config = feed.Config{
		Source: config.Source, Format: config.Format, Sink: c.shadow, Transform: config.Transform, Logger: config.Logger,
		Start: feed.StartNow, Until: config.Until, UntilCaughtUp: config.UntilCaughtUp, NewTables: feed.Warn, Drift: feed.Warn,
	}
	if connector.Name = cmp.Or(connector.Name, takeover.AnyName); postgres {
		config.Start = feed.StartAtPoint
	} else {
		config.Partner = takeover.Rehearsal{Connector: connector}
	}
	return nil
}

func (c *shadowCommand) report(d shadow.Difference) {
	if c.JSON {
		_ = json.NewEncoder(os.Stdout).Encode(d) // as for say
		return
	}
	if c.shown[d.Known]++; d.Known != "" && c.shown[d.Known] > 3 {
		return
	}
	line := fmt.Sprintf("%s: %s %s", d.Kind, d.Topic, d.Key)
	for _, part := range [][2]string{{" at %s", d.Record}, {", %s", d.Field}, {" (known: %s)", d.Known}} {
		if part[1] != "" {
			line += fmt.Sprintf(part[0], part[1])
		}
	}
	say("%s: Debezium has %s, Tailrace has %s", line, d.Debezium, d.Tailrace)
}

func (c *shadowCommand) conclude(s shadow.Summary) error {
	var unexplained, known int64
	lines := []string{fmt.Sprintf("The same on both sides: %s.", counted(s.Same, "message"))}
	for _, kind := range slices.Sorted(maps.Keys(s.Differences)) {
		unexplained, lines = unexplained+s.Differences[kind], append(lines, fmt.Sprintf("Different (%s): %d.", kind, s.Differences[kind]))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Known)) {
		known, lines = known+s.Known[name], append(lines, fmt.Sprintf("Different on purpose (%s): %d.", name, s.Known[name]))
	}
	if s.Repeated > 0 {
		lines = append(lines, fmt.Sprintf("Repeated by Debezium, which is no difference: %s.", counted(s.Repeated, "message")))
	}
	if s.Unjudged > 0 {
		lines = append(lines, fmt.Sprintf("Not compared, since Debezium had yet to send them: %s.", counted(s.Unjudged, "message")))
	}
	if c.JSON {
		lines = nil
		if err := json.NewEncoder(os.Stdout).Encode(map[string]shadow.Summary{"summary": s}); err != nil {
			return err
		}
	}
	for _, line := range lines {
		say("%s", line)
	}
	switch {
	case unexplained+known > 0:
		return fmt.Errorf("found %s, %d known to be deliberate: docs/compatibility.md explains those, and may explain others", counted(unexplained+known, "difference"), known)
	case s.Same == 0:
		slog.Warn("nothing was compared: rehearse for longer, while the tables are written to")
	}
	return nil
}
