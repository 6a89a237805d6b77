package mysqlconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/awsiam"
	"github.com/tailrace-cdc/tailrace/internal/sqlliteral"
)

// Denial returns the server's error if that is about a missing privilege, whose fix only the caller knows.
func Denial(err error) *gomysql.MyError {
	if myErr, fromServer := errors.AsType[*gomysql.MyError](err); fromServer {
		switch myErr.Code {
		case gomysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, gomysql.ER_DBACCESS_DENIED_ERROR, gomysql.ER_TABLEACCESS_DENIED_ERROR, gomysql.ER_COLUMNACCESS_DENIED_ERROR:
			return myErr
		}
	}
	return nil
}

// Explain sorts an error by the server's code and adds the fix.
func (s *Server) Explain(ctx context.Context, doing string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if certErr, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return change.Configf("%s: %w: give the server's authority with ssl-ca=FILE in the URL; if its certificate does not name the host, use ssl-mode=VERIFY_CA "+
			"(in a connector, database.ssl.truststore and database.ssl.mode)", doing, certErr)
	}
	myErr, fromServer := errors.AsType[*gomysql.MyError](err)
	if !fromServer {
		return change.Transientf("%s: %w: check that MySQL at %s is up and reachable", doing, err, s.Address)
	}
	switch myErr.Code {
	case gomysql.ER_ACCESS_DENIED_ERROR:
		if s.rds != nil {
			return change.Configf("%s: %w: create the user IDENTIFIED WITH AWSAuthenticationPlugin AS 'RDS', and %s", doing, myErr, awsiam.RDSFix)
		}
		return change.Configf("%s: %w: check the user, and give the right password in the URL or MYSQL_PWD (in a connector, database.password); "+
			"an account that requires TLS also needs ssl-mode or ssl-cert to match", doing, myErr)
	case gomysql.ER_PLUGIN_IS_NOT_LOADED: // MySQL picks a plugin at random for a user that it does not know
		return change.Configf("%s: %w: check that the user %s exists, and if so give it another plugin with ALTER USER", doing, myErr, s.User)
	case errAccountLocked, errMariaDBAccountLocked:
		return change.Configf("%s: %w: run ALTER USER %s ACCOUNT UNLOCK", doing, myErr, sqlliteral.MySQLName(s.User))
	case gomysql.ER_MUST_CHANGE_PASSWORD, errPasswordExpired:
		return change.Configf("%s: %w: give the user a new one with ALTER USER %s IDENTIFIED BY", doing, myErr, sqlliteral.MySQLName(s.User))
	case gomysql.ER_HOST_NOT_PRIVILEGED:
		return change.Configf("%s: %w: create the user for this host", doing, myErr)
	case gomysql.ER_BAD_DB_ERROR, gomysql.ER_WRONG_DB_NAME:
		return change.Configf("%s: %w: correct the database at the end of the URL", doing, myErr)
	case gomysql.ER_UNKNOWN_COM_ERROR:
		if strings.Contains(myErr.Message, "WSREP") { // a node of Galera's that is joining its cluster, or has lost it
			return change.Transientf("%s: %w", doing, myErr)
		}
	case errInsecureTransport:
		return change.Configf("%s: %w: use ssl-mode=REQUIRED or stricter in the URL (in a connector, database.ssl.mode)", doing, myErr)
	case gomysql.ER_CON_COUNT_ERROR, gomysql.ER_TOO_MANY_USER_CONNECTIONS, gomysql.ER_USER_LIMIT_REACHED, gomysql.ER_SERVER_SHUTDOWN,
		gomysql.ER_QUERY_INTERRUPTED, gomysql.ER_LOCK_WAIT_TIMEOUT, gomysql.ER_NET_READ_INTERRUPTED, gomysql.ER_NET_WRITE_INTERRUPTED, gomysql.ER_NET_ERROR_ON_WRITE,
		gomysql.ER_NET_READ_ERROR, gomysql.ER_HANDSHAKE_ERROR, gomysql.ER_CANT_CREATE_THREAD, gomysql.ER_OUT_OF_RESOURCES, gomysql.ER_OUTOFMEMORY,
		gomysql.ER_LOCK_DEADLOCK, // with DDL, over a table's definition
		errOfflineMode, errSessionKilled, errIdleTooLong, errMariaDBKilled:
		return change.Transientf("%s: %w", doing, myErr)
	}
	return fmt.Errorf("%s: %w", doing, myErr)
}

// Codes that the library has no name for.
const (
	errPasswordExpired   = 1862
	errOfflineMode       = 3032
	errAccountLocked     = 3118
	errInsecureTransport = 3159
	errSessionKilled     = 3169
	errIdleTooLong       = 4031

	errMariaDBKilled        = 1927
	errMariaDBAccountLocked = 4151
)
