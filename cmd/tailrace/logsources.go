package main

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/feed"
	"github.com/tailrace-cdc/tailrace/source/mysql"
	"github.com/tailrace-cdc/tailrace/source/postgres"
)

func setUpPostgresSource(s *settings) setup[change.Source] {
	return setup[change.Source]{
		options: []option{
			{"publication.name", "postgres", text(&s.postgres.Publication, "NAME").byDefault("the feed's own"),
				"An administrator's publication, which is used as it is."},
			{"keyless.tables", "postgres", either(&s.postgres.KeylessInserts, "refuse", "inserts"),
				"What to do with a table that has no replica identity. `inserts` captures only its inserts and truncates."},
		},
		build: func(f *feedFlags, _ *feed.Config) (_ change.Source, err error) {
			c := s.postgres
			c.URL, c.Feed, c.Timeout, c.Logger = f.From, f.Name, s.timeout, s.logger
			c.Renew = s.renewFrom
			if c.Tables, err = s.selection(); err != nil {
				return nil, err
			}
			s.shareSlot(&c)
			return postgres.New(c)
		},
	}
}

func setUpMySQLSource(s *settings) setup[change.Source] {
	return setup[change.Source]{
		options: []option{{"dictionary", "mysql", either(&s.mysql.Reread, "keep", "reread"),
			"`reread` takes schemas from the catalogue again, after DDL that was not logged."}},
		build: func(f *feedFlags, _ *feed.Config) (_ change.Source, err error) {
			c := s.mysql
			c.URL, c.Timeout, c.Logger = f.From, s.timeout, s.logger
			c.Renew = s.renewFrom
			if c.Tables, err = s.selection(); err != nil {
				return nil, err
			}
			return mysql.New(c)
		},
	}
}

func (s *settings) selection() (change.Selection, error) {
	tables, err := change.ParseSelection(strings.Join(slices.Concat(s.tables, s.listed), ","))
	if err != nil {
		err = change.Configf("--tables: %w", err)
	}
	return tables, err
}
