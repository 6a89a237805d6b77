package postgres

import "github.com/tailrace-cdc/tailrace/change"

// Throwaway implements change.Named.
func (s *Source) Throwaway() change.Source {
	config := s.config
	config.Feed, config.StartSlot = "", ""
	return &Source{config: config, conn: s.conn}
}
