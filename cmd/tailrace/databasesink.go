package main

import (
	"errors"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/sink/database"
	"github.com/tailrace-cdc/tailrace/transform"
)

func setUpDatabase(s *settings) setup[change.Sink] {
	c := database.Config{Schemas: map[string]string{}}
	return setup[change.Sink]{
		options: []option{
			{"schema.map", "database", parsed("FROM:TO,…", &c.Schemas, func(text string) (map[string]string, error) { return addPairs(c.Schemas, text) }),
				"The target's schema or database for one of the source's. `*` stands for all others. If it changes, the feed's tables move."},
			{"schema.evolution", "database", either(&c.Frozen, "full", "none"),
				"`full` creates, alters, renames and drops tables. `none` leaves that to you, and stops at a missing table or column."},
		},
		build: func(f *feedFlags, config *feed.Config) (_ change.Sink, err error) {
			if err := s.refuseMessageOptions(f); err != nil {
				return nil, err
			}
			c.URL, c.Feed, c.Timeout, c.Logger = f.To, f.Name, s.timeout, s.logger
			if c.Source.Kind = map[string]string{"postgres": change.Postgres, "mysql": change.MySQL}[s.source]; c.Source.Kind != "" && !f.isOffline() {
				c.Source.URL, c.Source.Renew = f.From, s.renewFrom
			}
			if c.Source.Tables, err = s.selection(); err != nil {
				return nil, err
			}
			config.Format, config.InFlightBytes, config.Copy.AnnounceEmpty = nil, database.InFlightBytes, true
			config.Transform.Split, config.Transform.ShapesSchemaChanges = transform.SplitNone, true
			s.postgres.IdentifiesColumns, s.mysql.TypedJSON = true, strings.HasPrefix(f.To, "mysql:")
			s.mysql.Cascades = true
			if config.Source, err = s.sources[s.source].build(f, config); err != nil {
				return nil, err
			}
			c.Renew = s.renewTo
			return database.New(c)
		},
	}
}

// refuseMessageOptions refuses what only shapes or routes messages.
func (s *settings) refuseMessageOptions(f *feedFlags) error {
	if f.Format != "json" {
		return change.Configf("a database takes rows, not messages: leave out --format")
	}
	if key := firstGiven(f.With, s.messageOptions()); key != "" {
		return change.Configf("--with %s is about messages, and a database takes rows: leave it out", key)
	}
	return nil
}

func addPairs(pairs map[string]string, text string) (map[string]string, error) {
	for pair := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(pair, ":")
		if from, to = strings.TrimSpace(from), strings.TrimSpace(to); from == "" || to == "" {
			return nil, errors.New("write it as FROM:TO, with commas between several, and * for all other schemas")
		}
		pairs[from] = to
	}
	return pairs, nil
}
