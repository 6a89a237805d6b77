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
		{"snapshot.mode", "", oneOf(&c.mode, "initial", "initial_only", "no_data", "always", "when_needed")},
		{"snapshot.include.collection.list", "", patterns(&c.snapshots.Only)},
		{"snapshot.where.TABLE", "", value{"SQL", func(text string) error {
			if c.snapshots.Where == nil {
				c.snapshots.Where = map[string]string{}
			}
			c.snapshots.Where[s.blanks[0]] = text
			return nil
		}}},
		{"snapshot.max.threads", "", upTo(&c.limits.Readers, 64)},
		{"snapshot.rows.per.second", "", upTo(&c.limits.RowsPerSecond, 1_000_000_000)},
		{"new.tables", "", oneOf(&c.newTables, feed.Copy, feed.Stop, "now")},
		{"drift", "", oneOf(&c.drift, feed.Auto, feed.Copy, feed.Stop, feed.Warn)},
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
	return value{"NUMBER (1 to " + strconv.Itoa(most) + ")", func(text string) (err error) {
		if *target, err = strconv.Atoi(text); *target < 1 || *target > most {
			return errBadValue
		}
		return err
	}}
}
