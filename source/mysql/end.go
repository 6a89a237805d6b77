package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
)

// logStatus is the end of the log, and the server's lists of databases to log and to ignore.
type logStatus struct {
	file, offset, only, ignored, gtids string
}

func (l *log) readStatus(ctx context.Context) (logStatus, error) {
	const doing = "find the end of the binary log"
	rows, err := l.query(ctx, doing, "show binary log status")
	if hasCode(err, gomysql.ER_PARSE_ERROR) || l.isOceanBase() && len(rows) == 0 { // its name before 8.2
		rows, err = l.query(ctx, doing, "show master status")
	}
	if err != nil {
		return logStatus{}, err
	}
	if len(rows) != 1 || len(rows[0]) < 4 {
		return logStatus{}, change.Configf("%s: the server gave no position: start it with log_bin on", doing)
	}
	row := slices.Concat(rows[0], []string{""}) // MariaDB gives no GTIDs here
	return logStatus{row[0], row[1], row[2], row[3], row[4]}, nil
}

func (l *log) End(ctx context.Context) (change.Position, error) {
	if l.offline {
		return position{file: "." + strconv.Itoa(1<<(64-offsetBits)-1), server: l.serverName()}.encode(""), nil // which no cursor reaches
	}
	read := l.readEnd
	if l.isMariaDB() {
		read = l.readEndWithDomains
	}
	status, err := read(ctx)
	if err != nil {
		return "", err
	}
	end := position{file: status.file, byGTID: l.hasGTIDs(), server: l.serverName()}
	end.offset, err = strconv.ParseUint(status.offset, 10, 64)
	return end.encode(strings.ReplaceAll(status.gtids, "\n", "")), err
}

var ownerThread = regexp.MustCompile(`#\d+`)

// readEnd waits until MySQL's executed set has all that is logged. A transaction is logged a moment before it joins the
// set, and one that was missing would be taken for new after a failover. The few that are logged meanwhile are in the
// set too, and so count as before the end.
func (l *log) readEnd(ctx context.Context) (logStatus, error) {
	status, err := l.readStatus(ctx)
	if err != nil || !l.hasGTIDs() || l.isOceanBase() {
		return status, err
	}
	owned, err := l.readValue(ctx, "@@global.gtid_owned")
	if owned != "" {
		// One that takes longer is still running, and so is not logged yet.
		_, err = l.readValue(ctx, fmt.Sprintf("wait_for_executed_gtid_set(x'%x', 1)", ownerThread.ReplaceAllString(owned, "")))
	}
	if err == nil {
		status.gtids, err = l.readValue(ctx, "@@global.gtid_executed")
	}
	return status, err
}

// readValue returns the value of an SQL expression about GTIDs.
func (l *log) readValue(ctx context.Context, expression string) (string, error) {
	rows, err := l.query(ctx, "read the server's GTIDs", "select "+expression)
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}
