package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// conn is an authenticated connection.
type conn struct {
	source *Source
	client *client.Conn
	socket *wire.Conn
}

func (s *Source) dial(ctx context.Context, database string) (*conn, error) {
	c, err := s.handshake(ctx, database, s.tls)
	// The library has no error value for a server that offers no TLS.
	if err != nil && s.tls != nil && strings.Contains(err.Error(), "does not support TLS") {
		if !s.tlsOptional {
			return nil, change.Configf("connect to MySQL: the server offers no TLS: give it a certificate, or use ssl-mode=DISABLED")
		}
		c, err = s.handshake(ctx, database, nil)
	}
	if err != nil {
		return nil, s.explain(ctx, "connect to MySQL", err)
	}
	if _, err := c.query(ctx, "set up the session", sessionSettings); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// sessionSettings overrides the server's defaults. Without autocommit a read would keep its table locked against DDL, a
// limit would cut the catalogue short, a TIMESTAMP's default is shown in the session's time zone, and the
// connection is idle while the sink opens.
const sessionSettings = "set names utf8mb4, autocommit = 1, sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_mode = '', " +
	"time_zone = '+00:00', wait_timeout = 28800 /*!80030 , show_gipk_in_create_table_and_information_schema = on */"

func (s *Source) handshake(ctx context.Context, database string, tlsConfig *tls.Config) (_ *conn, err error) {
	c := &conn{source: s}
	if c.socket, err = wire.Dial(ctx, "tcp", s.address, s.config.Timeout); err != nil {
		return nil, err
	}
	defer c.bound(ctx)()
	dialed := func(context.Context, string, string) (net.Conn, error) { return c.socket, nil }
	c.client, err = client.ConnectWithDialer(ctx, "tcp", s.address, s.user, s.password, database, dialed, func(c *client.Conn) error {
		c.SetTLSConfig(tlsConfig)
		// Without these, every server has the same forms of a query and its answer.
		c.UnsetCapability(gomysql.CLIENT_QUERY_ATTRIBUTES | gomysql.CLIENT_DEPRECATE_EOF)
		c.SetAttributes(map[string]string{"program_name": "tailrace"})
		return nil
	})
	return c, err
}

// bound limits one exchange, which the library would let last for ever, to the timeout and to ctx.
func (c *conn) bound(ctx context.Context) (release func() bool) {
	_ = c.socket.SetDeadline(time.Now().Add(c.source.config.Timeout))
	return context.AfterFunc(ctx, c.close)
}

// quit says goodbye, so that the server does not count an aborted client.
func (c *conn) quit() {
	_ = c.socket.SetDeadline(time.Now().Add(time.Second))
	_ = c.client.Quit()
	c.close()
}

func (c *conn) close() { _ = c.socket.Close() }

// query returns the rows as text, with NULL as "".
func (c *conn) query(ctx context.Context, doing, sql string) ([][]string, error) {
	defer c.bound(ctx)()
	result, err := c.client.Execute(sql)
	if err != nil || !result.HasResultset() {
		return nil, c.source.explain(ctx, doing, err)
	}
	defer result.Close()
	rows := make([][]string, result.RowNumber())
	for i := range rows {
		for j := range result.ColumnNumber() {
			text, err := result.GetString(i, j)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", doing, err)
			}
			rows[i] = append(rows[i], strings.Clone(text)) // the library reuses its bytes
		}
	}
	return rows, nil
}

func hasCode(err error, code uint16) bool {
	myErr, ok := errors.AsType[*gomysql.MyError](err)
	return ok && myErr.Code == code
}

const startAgain = change.StartAgain

// explain sorts an error by the server's code and adds the fix.
func (s *Source) explain(ctx context.Context, doing string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if certErr, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return change.Configf("%s: %w: give the server's authority with ssl-ca=FILE in the URL; if its certificate does not name the host, use ssl-mode=VERIFY_CA", doing, certErr)
	}
	myErr, fromServer := errors.AsType[*gomysql.MyError](err)
	if !fromServer {
		return change.Transientf("%s: %w: check that MySQL at %s is up and reachable", doing, err, s.address)
	}
	switch myErr.Code {
	case gomysql.ER_ACCESS_DENIED_ERROR:
		return change.Configf("%s: %w: check the user, and give the right password in the URL or MYSQL_PWD; "+
			"an account that requires TLS also needs ssl-mode or ssl-cert to match", doing, myErr)
	case gomysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, gomysql.ER_DBACCESS_DENIED_ERROR, gomysql.ER_TABLEACCESS_DENIED_ERROR, gomysql.ER_COLUMNACCESS_DENIED_ERROR:
		p := deniedError(fmt.Sprintf("%s: %s", doing, myErr), sqlliteral.MySQLName(s.user))
		p.Reason = myErr
		return p
	case errAccountLocked, errMariaDBAccountLocked:
		return change.Configf("%s: %w: run ALTER USER %s ACCOUNT UNLOCK", doing, myErr, sqlliteral.MySQLName(s.user))
	case gomysql.ER_MUST_CHANGE_PASSWORD, errPasswordExpired:
		return change.Configf("%s: %w: give the user a new one with ALTER USER %s IDENTIFIED BY", doing, myErr, sqlliteral.MySQLName(s.user))
	case gomysql.ER_HOST_NOT_PRIVILEGED:
		return change.Configf("%s: %w: create the user for this host", doing, myErr)
	case gomysql.ER_BAD_DB_ERROR, gomysql.ER_WRONG_DB_NAME:
		return change.Configf("%s: %w: correct the database at the end of the URL", doing, myErr)
	case errInsecureTransport:
		return change.Configf("%s: %w: use ssl-mode=REQUIRED or stricter in the URL", doing, myErr)
	case gomysql.ER_CON_COUNT_ERROR, gomysql.ER_TOO_MANY_USER_CONNECTIONS, gomysql.ER_USER_LIMIT_REACHED, gomysql.ER_SERVER_SHUTDOWN,
		gomysql.ER_QUERY_INTERRUPTED, gomysql.ER_LOCK_WAIT_TIMEOUT, gomysql.ER_NET_READ_INTERRUPTED, gomysql.ER_NET_WRITE_INTERRUPTED, gomysql.ER_NET_ERROR_ON_WRITE,
		errOfflineMode, errSessionKilled, errIdleTooLong, errMariaDBKilled:
		return change.Transientf("%s: %w", doing, myErr)
	}
	return fmt.Errorf("%s: %w", doing, myErr)
}

const errReadingLog = gomysql.ER_MASTER_FATAL_ERROR_READING_BINLOG

// Codes that the library has no name for.
const (
	errPasswordExpired   = 1862
	errOfflineMode       = 3032
	errAccountLocked     = 3118
	errInsecureTransport = 3159
	errSessionKilled     = 3169
	errIdleTooLong       = 4031

	errMariaDBSameReplicaID = 4052
	errMariaDBKilled        = 1927
	errMariaDBAccountLocked = 4151
)
