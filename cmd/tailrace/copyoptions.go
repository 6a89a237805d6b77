package main

import (
	"crypto/rand"
	"strconv"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// copySettings say when and how fast tables are copied.
type copySettings struct {
	limits           snapshot.Config
	mode             string
	newTables, drift feed.Policy
	reshaping        feed.Reshaping
	snapshots        feed.Snapshots
}

func (s *settings) copyOptions() []option {
	c := &s.copy
	return []option{
		{"snapshot.mode", "", oneOf(&c.mode, "initial", "initial_only", "no_data", "always", "when_needed").byDefault("`initial`"),
			"When tables are copied. `initial_only` ends the feed with its copy, `no_data` is `--start now`, `always` copies at every run, and `when_needed` also mends the sink after a lost log."},
		{"snapshot.include.collection.list", "", patterns(&c.snapshots.Only).byDefault("all"),
			"The tables that this copy has."},
		{"snapshot.where.TABLE", "", custom("SQL", func(text string) error {
			if c.snapshots.Where == nil {
				c.snapshots.Where = map[string]string{}
			}
			c.snapshots.Where[s.blanks[0]] = text
			return nil
		}),
			"A condition on the rows that it has of one table."},
		{"snapshot.max.threads", "", upTo(&c.limits.Readers, 64).byDefault("the cores, up to 4"),
			"The most connections that read tables at once."},
		{"snapshot.rows.per.second", "", upTo(&c.limits.RowsPerSecond, 1_000_000_000).byDefault("no limit"),
			"The most rows that they read together."},
		{"new.tables", "", oneOf(&c.newTables, feed.Copy, feed.Stop, "now").byDefault("`copy`"),
			"What to do with a table that joins the feed with rows. `now` goes on without them."},
		{"drift", "", oneOf(&c.drift, feed.Auto, feed.Copy, feed.Stop, feed.Warn).byDefault("`auto`"),
			"What to do when a table changes without row events."},
	}
}

func (c *copySettings) configure(config *feed.Config) error {
	if config.Copy, config.NewTables, config.Drift = c.limits, c.newTables, c.drift; c.newTables == "now" {
		config.NewTables = feed.Warn
	}
	switch {
	case c.mode == "no_data" && config.Start == feed.StartSnapshot:
		config.Start = feed.StartNow
	case c.mode != "" && c.mode != "no_data" && config.Start != feed.StartSnapshot:
		return change.Configf("--with snapshot.mode=%s cannot go with another --start than snapshot: give only one", c.mode)
	}
	if config.Snapshots = c.snapshots; c.mode == "always" {
		config.Snapshots.Run = rand.Text()
	}
	config.OnlyCopy, config.PassesLostLog, config.Reshaping = c.mode == "initial_only", c.mode == "when_needed", c.reshaping
	return nil
}

func upTo(target *int, most int) value {
	return startingAt(custom("NUMBER (1 to "+strconv.Itoa(most)+")", func(text string) (err error) {
		if *target, err = strconv.Atoi(text); *target < 1 || *target > most {
			return errBadValue
		}
		return err
	}), *target)
}
