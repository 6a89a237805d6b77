package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
)

func (c *conn) readVariables(ctx context.Context) (map[string]string, error) {
	rows, err := c.query(ctx, "read the server's settings", `show global variables where variable_name in ('version', 'server_uuid',
		'server_id', 'server_uid', 'innodb_native_foreign_keys', 'log_bin', 'binlog_format', 'gtid_mode', 'lower_case_table_names', 'log_slave_updates', 'log_replica_updates')`)
	variables := map[string]string{}
	for _, row := range rows {
		variables[row[0]] = row[1]
	}
	return variables, err
}

func (l *log) checkSettings() error {
	switch v := l.variables; {
	case strings.HasPrefix(v["version"], "5."):
		return change.Configf("the server is version %s, which is not supported: use MySQL 8.0 or later, or MariaDB 10.11", v["version"])
	case v["log_bin"] != "ON":
		return change.Configf("the server keeps no binary log: start it with log_bin on (on RDS: turn on automated backups)")
	case v["binlog_format"] != "ROW" && l.isMariaDB():
		return change.Configf("the server's binlog_format is %s, which does not log rows: run SET GLOBAL binlog_format = 'ROW', "+
			"and put binlog_format=ROW in its configuration file", v["binlog_format"])
	case v["binlog_format"] != "ROW":
		return change.Configf("the server's binlog_format is %s, which does not log rows: run SET PERSIST binlog_format = 'ROW'", v["binlog_format"])
	}
	return nil
}

// checkReplica refuses a replica that keeps what it applies out of its own log.
func (l *log) checkReplica(ctx context.Context) error {
	if l.variables["log_replica_updates"] != "OFF" {
		return nil
	}
	channels, err := l.query(ctx, "find out whether the server is a replica", "show replica status")
	if len(channels) > 0 {
		return change.Configf("the server is a replica that does not log the changes it applies: restart it with log_replica_updates on, or read its source")
	}
	return err
}

// checkFilters refuses a server that keeps a captured database out of its log.
func (l *log) checkFilters(ctx context.Context, known *dictionary) error {
	status, err := l.readStatus(ctx)
	if err != nil {
		return err
	}
	var databases []string
	if l.database != "" && !l.tables.NamesTables() {
		databases = append(databases, l.database)
	}
	for _, t := range l.capturedIn(known) {
		databases = append(databases, t.Database)
	}
	listed := func(list, database string) bool {
		return slices.Contains(strings.Split(l.foldText(list), ","), l.foldText(database))
	}
	for _, database := range slices.Compact(databases) {
		// Where there is a list of databases to log, the server does not look at the other.
		if status.only != "" && !listed(status.only, database) || status.only == "" && listed(status.ignored, database) {
			return change.Configf("the server does not log database %s: restart it without binlog-do-db and binlog-ignore-db, or leave the database out with %s",
				database, l.config.Tables.Without(change.TableName{Schema: database, Name: "*"}))
		}
	}
	return nil
}
