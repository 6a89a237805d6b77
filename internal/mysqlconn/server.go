// Package mysqlconn connects to MySQL and MariaDB, for the source and the sink.
package mysqlconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/awsiam"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/suggest"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// Server is what a URL says of one.
type Server struct {
	Address, User, Database string
	// Renew, if it is set, returns the URL with its account as it is now.
	Renew         func() (string, error)
	url, password string
	// rds is nil without auth=aws-iam.
	rds *awsiam.RDS
	// tls is nil when it is disabled. With tlsOptional, a server without it is used all the same.
	tls         *tls.Config
	tlsOptional bool
}

var urlParameters = []string{
	"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "ssl-keystore", "ssl-keystore-password", "ssl-truststore", "ssl-truststore-password",
	awsiam.AuthParameter, awsiam.RegionParameter,
}

// Parse reads mysql://user[:password]@host[:port][/database], with parameters for TLS and for RDS IAM.
// MYSQL_PWD, MYSQL_HOST and MYSQL_TCP_PORT supply what it leaves out.
func (s *Server) Parse(raw string) error {
	u, err := secret.ParseURL(raw)
	if err != nil {
		return err
	}
	host := cmp.Or(u.Hostname(), os.Getenv("MYSQL_HOST"), "localhost")
	port := cmp.Or(u.Port(), os.Getenv("MYSQL_TCP_PORT"), "3306")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		// It is not quoted: in a URL without its @host, it is the password.
		return errors.New("the port is not a number up to 65535: correct it in the URL or in MYSQL_TCP_PORT")
	}
	s.url, s.Address = raw, net.JoinHostPort(host, port)
	s.User, s.Database = u.User.Username(), strings.Trim(u.Path, "/")
	if s.User == "" {
		return errors.New("the URL names no user: write it as mysql://user@host:port/database")
	}
	var given bool
	if s.password, given = u.User.Password(); !given {
		s.password = os.Getenv("MYSQL_PWD")
	}
	parameters, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return errors.New("the URL's parameters are malformed: write them as ?name=value&name=value, percent-encoded")
	}
	for name := range parameters {
		if !slices.Contains(urlParameters, name) {
			return fmt.Errorf("a MySQL URL has no parameter %q: did you mean %s?", name, suggest.Nearest(name, urlParameters))
		}
	}
	if s.rds, err = awsiam.ParseRDS(parameters); err != nil {
		return err
	}
	return s.configureTLS(host, parameters)
}

func (s *Server) configureTLS(host string, parameters url.Values) (err error) {
	files := tlsfiles.Files{
		CAFile: parameters.Get("ssl-ca"), CertFile: parameters.Get("ssl-cert"), KeyFile: parameters.Get("ssl-key"),
		Keystore: parameters.Get("ssl-keystore"), KeystorePassword: parameters.Get("ssl-keystore-password"),
		Truststore: parameters.Get("ssl-truststore"), TruststorePassword: parameters.Get("ssl-truststore-password"),
	}
	mode := "PREFERRED"
	if parameters.Has("ssl-ca") || parameters.Has("ssl-truststore") {
		mode = "VERIFY_CA"
	}
	mode = strings.ToUpper(cmp.Or(parameters.Get("ssl-mode"), mode))
	files.AnyHost = mode == "VERIFY_CA"
	if s.tls, err = files.Load(); err != nil {
		return err
	}
	switch s.tls.ServerName = host; mode {
	case "DISABLED":
		if s.tls = nil; s.rds != nil {
			return errors.New("a token for auth=aws-iam needs TLS: use ssl-mode=VERIFY_IDENTITY")
		}
	case "PREFERRED", "REQUIRED":
		s.tls.InsecureSkipVerify, s.tlsOptional = true, mode == "PREFERRED" && s.rds == nil
	case "VERIFY_CA", "VERIFY_IDENTITY":
	default:
		return fmt.Errorf("ssl-mode cannot be %q: use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", mode)
	}
	return nil
}

// current returns the server with its account and its certificates as they are now.
func (s *Server) current(ctx context.Context, timeout time.Duration) (now *Server, err error) {
	address := s.url
	if s.Renew != nil {
		if address, err = s.Renew(); err != nil {
			return nil, err
		}
	}
	now = new(Server)
	if err := now.Parse(address); err != nil { // A file may be in the middle of being replaced.
		return nil, change.TransientConfigf("connect to MySQL: %w", err)
	}
	if s.rds != nil {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		now.password, err = s.rds.Token(ctx, now.Address, now.User)
	}
	return now, err
}

// Dial logs in, and leaves the socket with a deadline. Its errors are explained.
func (s *Server) Dial(ctx context.Context, database string, timeout time.Duration, capabilities ...uint32) (*client.Conn, *wire.Conn, error) {
	s, err := s.current(ctx, timeout)
	if err != nil {
		return nil, nil, err
	}
	var conn *client.Conn
	var socket *wire.Conn
	handshake := func(tlsConfig *tls.Config) (err error) {
		dialed, err := wire.Dial(ctx, "tcp", s.Address, timeout)
		if socket = dialed; err != nil {
			return err
		}
		_ = dialed.SetDeadline(time.Now().Add(timeout))
		defer context.AfterFunc(ctx, func() { _ = dialed.Close() })()
		dial := func(context.Context, string, string) (net.Conn, error) { return dialed, nil }
		conn, err = client.ConnectWithDialer(ctx, "tcp", s.Address, s.User, s.password, database, dial, func(c *client.Conn) (err error) {
			c.SetTLSConfig(tlsConfig)
			// Without these, every server has the same forms of a query and its answer.
			c.UnsetCapability(gomysql.CLIENT_QUERY_ATTRIBUTES | gomysql.CLIENT_DEPRECATE_EOF)
			c.SetAttributes(map[string]string{"program_name": "tailrace"})
			for _, capability := range capabilities {
				err = cmp.Or(err, c.SetCapability(capability))
			}
			return err
		})
		return err
	}
	err = handshake(s.tls)
	// The library has no error value for a server that offers no TLS.
	if err != nil && s.tls != nil && strings.Contains(err.Error(), "does not support TLS") {
		if !s.tlsOptional {
			return nil, nil, change.Configf("connect to MySQL: the server offers no TLS: give it a certificate, or use ssl-mode=DISABLED")
		}
		err = handshake(nil)
	}
	return conn, socket, s.Explain(ctx, "connect to MySQL", err)
}
