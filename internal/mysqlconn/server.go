// Package mysqlconn connects to MySQL and MariaDB, for the source and the sink.
package mysqlconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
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
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/suggest"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
	"github.com/tailrace-cdc/tailrace/internal/wire"
)

// Server is what a URL says of one.
type Server struct {
	Address, User, Database string
	password                string
	// tls is nil when it is disabled. With tlsOptional, a server without it is used all the same.
	tls         *tls.Config
	tlsOptional bool
}

var urlParameters = []string{"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"}

// Parse reads mysql://user[:password]@host[:port][/database], with the parameters ssl-mode, ssl-ca, ssl-cert and ssl-key.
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
	s.Address = net.JoinHostPort(host, port)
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
	return s.configureTLS(host, parameters)
}

func (s *Server) configureTLS(host string, parameters url.Values) (err error) {
	if s.tls, err = tlsfiles.Load(parameters.Get("ssl-ca"), parameters.Get("ssl-cert"), parameters.Get("ssl-key")); err != nil {
		return err
	}
	s.tls.ServerName = host
	mode := "PREFERRED"
	if parameters.Has("ssl-ca") {
		mode = "VERIFY_CA"
	}
	switch mode = strings.ToUpper(cmp.Or(parameters.Get("ssl-mode"), mode)); mode {
	case "DISABLED":
		s.tls = nil
	case "PREFERRED", "REQUIRED":
		s.tls.InsecureSkipVerify, s.tlsOptional = true, mode == "PREFERRED"
	case "VERIFY_CA":
		s.tls.InsecureSkipVerify, s.tls.VerifyConnection = true, s.verifyChain
	case "VERIFY_IDENTITY":
	default:
		return fmt.Errorf("ssl-mode cannot be %q: use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", mode)
	}
	return nil
}

// verifyChain checks who signed the server's certificate, and not whose name is in it.
func (s *Server) verifyChain(state tls.ConnectionState) error {
	options := x509.VerifyOptions{Roots: s.tls.RootCAs, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := state.PeerCertificates[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{Err: err}
	}
	return nil
}

// Dial logs in, and leaves the socket with a deadline. Its errors are explained.
func (s *Server) Dial(ctx context.Context, database string, timeout time.Duration, capabilities ...uint32) (*client.Conn, *wire.Conn, error) {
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
	err := handshake(s.tls)
	// The library has no error value for a server that offers no TLS.
	if err != nil && s.tls != nil && strings.Contains(err.Error(), "does not support TLS") {
		if !s.tlsOptional {
			return nil, nil, change.Configf("connect to MySQL: the server offers no TLS: give it a certificate, or use ssl-mode=DISABLED")
		}
		err = handshake(nil)
	}
	return conn, socket, s.Explain(ctx, "connect to MySQL", err)
}
