package mysql

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/wire"
	"github.com/tailrace-cdc/tailrace/source/mysql/archive"
)

// log is one server. It holds one connection at a time: a dump takes it and ends only with it, and the next query makes
// another. One kept idle beside the dump could be timed out or killed unnoticed.
type log struct {
	*Source
	conn      *conn
	variables map[string]string
	// tables is the selection, in the letter case in which the server compares names.
	tables change.Selection
	// archive is nil unless one is given.
	archive *archive.Archive
	// sought is the start that CheckStart has found.
	sought *change.Start

	// live is the decoder of the feed's own stream, and stream the connection that it reads.
	live      *decoder
	stream    atomic.Pointer[wire.Conn]
	estimates map[change.TableName]int64
	// sawXA says that the stream has passed a prepared transaction.
	sawXA atomic.Bool
}

// logOnly is a log without the methods that read tables.
type logOnly struct {
	change.Log
	change.Seeker
	change.Surveyor
	change.Lister
}

// Connect implements change.Source.
func (s *Source) Connect(ctx context.Context) (change.Log, error) {
	l, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	// OceanBase's service logs a transaction some time after its commit, so no read can be tied to a position.
	if s.offline || l.isOceanBase() {
		return logOnly{l, l, l, l}, nil
	}
	return l, nil
}

func (s *Source) connect(ctx context.Context) (*log, error) {
	if s.offline {
		return s.openOffline(ctx)
	}
	l, err := s.open(ctx, s.database)
	if err != nil {
		return nil, err
	}
	if err = l.checkSettings().Err(); err == nil {
		err = l.checkReplica(ctx)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (s *Source) open(ctx context.Context, database string) (*log, error) {
	c, err := s.dial(ctx, database)
	if err != nil {
		return nil, err
	}
	l := &log{Source: s, conn: c}
	if l.variables, err = c.readVariables(ctx); err == nil {
		l.tables, err = change.ParseSelection(l.foldText(s.config.Tables.String()))
	}
	if err == nil && s.config.Archive != "" {
		l.archive, err = s.openArchive(ctx)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *log) isMariaDB() bool { return strings.Contains(l.variables["version"], "MariaDB") }

// isOceanBase reports whether the server is OceanBase's Binlog Service, or the proxy before it. It passes for MySQL 5.7.
func (l *log) isOceanBase() bool {
	return strings.Contains(l.variables["version"], "OceanBase") || strings.Contains(l.variables["version"], "-obs")
}

func (l *log) hasGTIDs() bool { return l.isMariaDB() || l.variables["gtid_mode"] == "ON" }

// serverName is MySQL's uuid or MariaDB's id. Two servers may share the latter: the position tells their logs apart.
func (l *log) serverName() string {
	return cmp.Or(l.variables["server_uuid"], l.variables["server_id"])
}

func (l *log) Server() change.Server {
	kind := change.MySQL
	if l.isMariaDB() {
		kind = change.MariaDB
	}
	return change.Server{Kind: kind, Database: l.database, Identity: l.identityOf(l.serverName())}
}

func (l *log) identityOf(server string) string {
	product := "MySQL"
	if l.isMariaDB() {
		product = "MariaDB"
	}
	return product + " server " + server + ", database " + cmp.Or(l.database, "*")
}

// Confirm has nothing to do: the server expires its log by age, whoever still needs it.
func (*log) Confirm(change.Position) {}

// Close may be followed by more queries, which connect again.
func (l *log) Close() {
	if l.conn != nil {
		l.conn.quit()
		l.conn = nil
	}
}

func (l *log) query(ctx context.Context, doing, sql string) (_ [][]string, err error) {
	if l.offline {
		return nil, change.Configf("%s: %w: point --from at it", doing, errNoServer)
	}
	if l.conn == nil {
		if l.conn, err = l.redial(ctx); err != nil {
			return nil, err
		}
	}
	return l.conn.query(ctx, doing, sql)
}

var identifying = []string{"server_uuid", "server_id", "server_uid"}

// redial makes another connection to the same server.
func (l *log) redial(ctx context.Context) (*conn, error) {
	c, err := l.dial(ctx, "")
	if err != nil {
		return nil, err
	}
	variables, err := c.readVariables(ctx)
	if err == nil && slices.ContainsFunc(identifying, func(name string) bool { return variables[name] != l.variables[name] }) {
		err = change.Transientf("two connections to %s reached two servers: give --from the address of one", l.address)
	}
	if err != nil {
		c.quit()
		return nil, err
	}
	return c, nil
}
