package mysql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
)

func (c *conn) readVariables(ctx context.Context) (map[string]string, error) {
	rows, err := c.query(ctx, "read the server's settings", `show global variables where variable_name in ('version', 'server_uuid',
		'server_id', 'server_uid', 'log_bin', 'binlog_format', 'gtid_mode', 'lower_case_table_names', 'log_slave_updates', 'log_replica_updates',
		'innodb_native_foreign_keys', 'binlog_order_commits', 'secure_timestamp', 'binlog_legacy_event_pos',
		'basedir', 'binlog_row_image', 'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge')`)
	variables := map[string]string{}
	for _, row := range rows {
		variables[row[0]] = row[1]
	}
	return variables, err
}

func (l *log) keepsLog() bool { return l.variables["log_bin"] == "ON" }

func (l *log) checkSettings() (found change.Problems) {
	if version := l.variables["version"]; strings.HasPrefix(version, "5.") && !l.isOceanBase() {
		found.Add(change.Configf("the server is version %s, which is not supported: use MySQL 8.0 or later, or MariaDB 10.11", version))
	}
	if !l.keepsLog() {
		found.Add(&change.Problem{
			Kind: "setting", Cause: "the server keeps no binary log", Advice: "start it with log_bin on",
			RDS: "turn on automated backups", CloudSQL: "gcloud sql instances patch INSTANCE --enable-bin-log",
		})
	}
	if format := l.variables["binlog_format"]; format != "ROW" {
		p := l.cureBySetting(&change.Problem{Kind: "setting", Cause: "the server's binlog_format is " + format + ", which does not log rows"}, "binlog_format", "'ROW'")
		p.CloudSQL = "" // it always logs rows
		found.Add(p)
	}
	if image := l.variables["binlog_row_image"]; l.isOceanBase() && !strings.EqualFold(image, "FULL") {
		found.Add(&change.Problem{
			Kind: "setting", SQL: []string{"SET GLOBAL binlog_row_image = 'FULL'"},
			Cause: "the tenant's binlog_row_image is " + cmp.Or(image, "not known") + ", and OceanBase's Binlog Service sends NULL for a column that was not logged",
		})
	}
	return found
}

func (l *log) logsReplicated() bool {
	return cmp.Or(l.variables["log_replica_updates"], l.variables["log_slave_updates"]) != "OFF"
}

// checkReplica refuses a replica that keeps what it applies out of its own log.
func (l *log) checkReplica(ctx context.Context) error {
	if l.logsReplicated() || l.isOceanBase() {
		return nil
	}
	setting := "log_replica_updates"
	if l.isMariaDB() {
		setting = "log_slave_updates"
	}
	state, err := l.readReplication(ctx)
	if state.configured {
		return change.Configf("the server is a replica that does not log the changes it applies: restart it with %s on, or read its source", setting)
	}
	return err
}

// replication says whether a server has a source, and whether it is fetching or applying that one's log.
type replication struct {
	configured, running bool
}

func (l *log) readReplication(ctx context.Context) (state replication, err error) {
	const doing = "find out whether the server is a replica"
	sql, threads := "show replica status", 10 // the first of the two columns that say whether they run
	if l.isMariaDB() {
		sql, threads = "show all slaves status", 12
	}
	channels, err := l.query(ctx, doing, sql)
	switch {
	case hasCode(err, gomysql.ER_PARSE_ERROR): // its name before 8.0.22
		channels, err = l.query(ctx, doing, "show slave status")
	case hasCode(err, gomysql.ER_SPECIFIC_ACCESS_DENIED_ERROR) && l.isMariaDB(): // without SLAVE MONITOR only a running one shows
		rows, err := l.query(ctx, doing, "show global status like 'Slaves_running'")
		running := len(rows) > 0 && rows[0][1] != "0"
		return replication{running, running}, err
	}
	for _, row := range channels {
		state.configured, state.running = true, state.running || row[threads] != "No" || row[threads+1] != "No"
	}
	return state, err
}

// checkFilters refuses a server that keeps a captured database out of its log.
func (l *log) checkFilters(ctx context.Context, known *dictionary) error {
	if l.offline {
		return nil
	}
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
