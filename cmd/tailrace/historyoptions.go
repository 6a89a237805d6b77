package main

import (
	"cmp"

	"github.com/tailrace-cdc/tailrace/change"
)

// historyOptions say where a feed finds the log and the schemas of the past.
func (s *settings) historyOptions() []option {
	return []option{
		{"archive", "mysql", text(&s.mysql.Archive, "DIR|URL"),
			"An archive that has the logs which the server has purged."},
		{"schema", "mysql", text(&s.mysql.SchemaFile, "FILE"),
			"A `mysqldump --no-data` with the schemas of the past, for a first run."},
		{"schema.position", "mysql", text(&s.mysql.SchemaPosition, "start|POSITION").byDefault("the dump's own"),
			"Where in the log that file's schemas hold."},
		{"start.slot", "postgres", text(&s.postgres.StartSlot, "NAME"),
			"The replication slot whose history a first run copies."},
	}
}

func (s *settings) checkHistory(f *feedFlags) error {
	if f.Name == "" { // A feed's publication has its slot's name. One that lasts should not come to depend on it unasked.
		s.postgres.Publication = cmp.Or(s.postgres.Publication, s.postgres.StartSlot)
	}
	switch {
	case f.isOffline() && (s.mysql.Archive != "" || s.mysql.Reread):
		return change.Configf("--with archive and dictionary=reread need a server, and --from binlog: has none: leave them out")
	case s.mysql.SchemaPosition != "" && s.mysql.SchemaFile == "":
		return change.Configf("--with schema.position says where a file's schemas hold: give --with schema=FILE too")
	}
	return nil
}
