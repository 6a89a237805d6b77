// Package pgconnect reads PostgreSQL's URLs and explains failures to connect, for the source and the sink.
package pgconnect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/awsiam"
)

// textSettings fix the text of values, whatever the database's own settings are, and undo those that would end a wait.
var textSettings = map[string]string{
	"client_encoding": "UTF8", "datestyle": "ISO", "timezone": "UTC", "extra_float_digits": "3", "bytea_output": "hex",
	"intervalstyle": "iso_8601", "lc_monetary": "C", "standard_conforming_strings": "on", "quote_all_identifiers": "off",
	"statement_timeout": "0", "lock_timeout": "0", "idle_session_timeout": "0", "idle_in_transaction_session_timeout": "0",
	"client_min_messages": "warning", "jit": "off", "row_security": "off",
}

// Parse reads a URL as libpq does, with the PG* variables and the password file.
func Parse(url, feed string, timeout time.Duration) (*Server, error) {
	conn, err := read(url)
	if err != nil {
		return nil, err
	}
	Override(&conn.Config, textSettings)
	delete(conn.RuntimeParams, "replication") // a URL made for another reader may have it
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = strings.TrimSpace("tailrace " + feed)
	}
	conn.AfterConnect = liftTransactionTimeout
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = timeout
	}
	return conn, nil
}

// liftTransactionTimeout cannot be one of textSettings, since a server before version 17 refuses the name. The timeout
// would also end the decoding of a large transaction, at each attempt.
func liftTransactionTimeout(ctx context.Context, conn *pgconn.PgConn) error {
	var major int
	if _, _ = fmt.Sscanf(conn.ParameterStatus("server_version"), "%d", &major); major < 17 {
		return nil
	}
	return conn.Exec(ctx, "set transaction_timeout = 0").Close()
}

// Override sets a session's settings, whatever the URL says of them.
func Override(config *pgconn.Config, settings map[string]string) {
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return settings[strings.ToLower(name)] != "" })
	maps.Copy(config.RuntimeParams, settings)
}

// Addresses lists the URL's hosts.
func Addresses(config *pgconn.Config) []string {
	all := []string{net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))}
	for _, h := range config.Fallbacks {
		all = append(all, net.JoinHostPort(h.Host, strconv.Itoa(int(h.Port))))
	}
	return slices.Compact(all)
}

// Explain sorts a failure to reach the server or to log in, and adds the fix. It returns nil for any other error,
// which is a *pgconn.PgError.
func Explain(config *pgconn.Config, doing string, err error) error {
	if certErr := certificateError(err); certErr != nil {
		return change.Configf("%s: %w: check the host's name, and give the server's authority with sslrootcert=FILE in the URL (in a connector, database.sslrootcert)", doing, certErr)
	}
	pgErr, fromServer := errors.AsType[*pgconn.PgError](err)
	if !fromServer {
		// The library lists every attempt, with and without TLS, a line each.
		cause := strings.TrimSpace(err.Error()[strings.LastIndex(err.Error(), "\n")+1:])
		if strings.HasSuffix(cause, "server refused TLS connection") { // it has no type or code
			return change.Configf("%s: %s: set ssl=on on the server, or lower the URL's sslmode (in a connector, database.sslmode)", doing, cause)
		}
		return change.Transientf("%s: %s: check that PostgreSQL at %s is up and reachable, and the sslmode",
			doing, cause, strings.Join(Addresses(config), " or "))
	}
	what := doing + ": " + Message(pgErr)
	if strings.HasPrefix(pgErr.Message, "PAM authentication failed") { // as RDS checks a token
		return change.Configf("%s: check the password; on RDS, write auth=aws-iam in the URL, GRANT rds_iam to the user, and %s", what, awsiam.RDSFix)
	}
	switch pgErr.Code {
	case "28P01":
		return change.Configf("%s: give the right password in the URL, PGPASSWORD or ~/.pgpass (in a connector, database.password)", what)
	case "28000":
		return change.Configf("%s: check the user, the sslmode, and the server's pg_hba.conf", what)
	case "3D000":
		return change.Configf("%s: name the database at the end of the URL (in a connector, database.dbname)", what)
	}
	return nil
}

// Message returns an error with its detail, on one line.
func Message(err *pgconn.PgError) string {
	return strings.TrimSuffix(err.Message+": "+strings.ReplaceAll(strings.TrimSuffix(err.Detail, "."), "\n", " "), ": ")
}

// certificateError finds a failure of sslmode=verify-full, or of verify-ca, for which the library checks by itself.
func certificateError(err error) error {
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return cause
	}
	if cause, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return cause
	}
	if cause, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		return cause
	}
	return nil
}
