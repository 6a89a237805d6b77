package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// Check leaves the tables to Create, which reads them and changes nothing either.
func (l *log) Check(ctx context.Context) error {
	found := change.Problems{}
	if !l.offline {
		found.Add(l.checkPrivileges(ctx), l.checkRetention(ctx), l.checkArchive())
	}
	return found.Enforce(l.config.Logger)
}

// Inspect implements change.Inspector.
func (s *Source) Inspect(ctx context.Context, plan change.Plan) (found change.Problems) {
	if s.offline {
		return s.inspectOffline(ctx)
	}
	// It names no database, so that a user who may not use the URL's hears of all else too.
	l, err := s.open(ctx, "")
	if err != nil {
		return change.Problems{err}
	}
	defer l.Close()
	found = l.checkSettings()
	denied := l.checkPrivileges(ctx)
	if found.Add(denied); denied == nil {
		found.Add(l.checkReplica(ctx))
	}
	now, problems := l.inspectCatalog(ctx)
	found.Add(problems...)
	if plan.Dictionary == nil {
		found.Add(l.checkStarting(now)...)
	} else if known, err := l.decodeDictionary(plan.Dictionary); err != nil {
		found.Add(err)
	} else {
		now.Selection = known.Selection
		found.Add(l.checkTables(now)...)
	}
	if denied == nil && l.keepsLog() {
		found.Add(l.checkFilters(ctx, now), l.checkArchive())
	}
	if plan.Reads && plan.Dictionary == nil {
		found.Add(l.checkSeesAll(ctx, now))
	}
	tables := l.capturedIn(now)
	found.Add(l.checkReading(ctx, tables, plan.Reads), l.checkKeys(tables), l.cureCascades(ctx, tables), l.checkRowImage(), l.checkRetention(ctx))
	for _, t := range tables {
		if _, err := l.tableOf(t); err != nil {
			found.Add(err)
		}
	}
	return found
}

// inspectCatalog returns the selected tables as they are now, and the others as unknown ones.
func (l *log) inspectCatalog(ctx context.Context) (now *dictionary, found change.Problems) {
	now = l.newDictionary()
	names, err := l.listTables(ctx)
	found.Add(err)
	for _, name := range names {
		if !l.selects(name) {
			now.Forget(name)
			continue
		}
		t, err := l.readTable(ctx, name)
		if found.Add(err); errors.Is(err, change.ErrTransient) || ctx.Err() != nil {
			break
		} else if t != nil {
			now.Add(t)
		}
	}
	return now, found
}

// account returns the user as GRANT names it, with the host that the server has matched.
func (l *log) account(ctx context.Context) string {
	rows, err := l.query(ctx, "find the user's account", "select current_user()")
	if err != nil || !strings.Contains(rows[0][0], "@") {
		return sqlliteral.MySQLName(l.user)
	}
	at := strings.LastIndex(rows[0][0], "@")
	return sqlliteral.MySQLName(rows[0][0][:at]) + "@" + sqlliteral.MySQLName(rows[0][0][at+1:])
}

func deniedError(cause, account string) *change.Problem {
	return &change.Problem{Kind: "privilege", Cause: cause, SQL: []string{"GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + account}}
}

func isDenied(err error) bool { return err != nil && change.ProblemOf(err).Kind == "privilege" }

// checkPrivileges tries what a feed does, since a privilege can come from any of a user's roles.
func (l *log) checkPrivileges(ctx context.Context) error {
	var lacking []string
	var failure error
	note := func(privilege string, err error) {
		if isDenied(err) {
			lacking = append(lacking, privilege)
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	if l.database != "" {
		_, err := l.query(ctx, "use the URL's database", "use "+sqlliteral.MySQLName(l.database))
		note("SELECT on database "+l.database, err)
	}
	if l.keepsLog() {
		status, err := l.readStatus(ctx)
		note("REPLICATION CLIENT", err)
		_, err = l.birthOf(ctx, status.file) // without a name, the oldest
		note("REPLICATION SLAVE", err)
	}
	if lacking == nil {
		return failure
	}
	return deniedError("user "+l.user+" is denied "+strings.Join(lacking, " and "), l.account(ctx))
}

// checkRetention warns of a server that would soon purge the log of a feed that is stopped.
func (l *log) checkRetention(ctx context.Context) error {
	const week = 7 * 24 * time.Hour
	p := &change.Problem{Kind: "retention", Warning: true}
	// RDS purges by a setting of its own, whatever the server's variables say.
	switch rows, err := l.query(ctx, "read RDS's settings", "select value from mysql.rds_configuration where name = 'binlog retention hours'"); {
	case errors.Is(err, change.ErrTransient):
		return err
	case len(rows) > 0, strings.HasPrefix(l.variables["basedir"], "/rdsdbbin") && !hasCode(err, gomysql.ER_NO_SUCH_TABLE):
		p.SQL = []string{fmt.Sprintf("CALL mysql.rds_set_configuration('binlog retention hours', %.0f)", week.Hours())}
		if len(rows) == 0 {
			p.Cause = "the user may not read mysql.rds_configuration, and unless it is set there RDS purges the log within minutes"
			return p
		}
		if hours, _ := strconv.Atoi(rows[0][0]); float64(hours) < change.EnoughRetention.Hours() {
			p.Cause = "RDS's binlog retention hours is " + cmp.Or(rows[0][0], "not set") + ", so a feed that is stopped for a while may have a gap"
			return p
		}
		return nil
	}
	seconds, _ := strconv.ParseInt(l.variables["binlog_expire_logs_seconds"], 10, 64)
	if seconds == 0 || float64(seconds) >= change.EnoughRetention.Seconds() || l.variables["binlog_expire_logs_auto_purge"] == "OFF" || !l.keepsLog() {
		return nil
	}
	p.Cause = fmt.Sprintf("the server's binlog_expire_logs_seconds is %d, so a feed that is stopped for longer than that may have a gap", seconds)
	p = l.cureBySetting(p, "binlog_expire_logs_seconds", fmt.Sprintf("%.0f", week.Seconds()))
	p.RDS = ""
	return p
}

// cureBySetting gives a problem the cure of changing a variable for good.
func (l *log) cureBySetting(p *change.Problem, name, value string) *change.Problem {
	if p.SQL = []string{"SET PERSIST " + name + " = " + value}; l.isMariaDB() {
		p.SQL[0], p.Advice = "SET GLOBAL "+name+" = "+value, "then put it in the configuration file too"
	}
	setting := name + "=" + strings.Trim(value, "'")
	p.RDS, p.CloudSQL = "set "+setting+" in the parameter group", "set the flag "+setting
	return p
}

func (l *log) checkRowImage() error {
	image := l.variables["binlog_row_image"]
	if image != "MINIMAL" && image != "NOBLOB" {
		return nil
	}
	p := &change.Problem{Kind: "setting", Warning: true, Cause: "the server's binlog_row_image is " + image + ", so events lack some columns"}
	return l.cureBySetting(p, "binlog_row_image", "'FULL'")
}
