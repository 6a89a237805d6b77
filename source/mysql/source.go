// Package mysql reads MySQL's binary log as a replica would.
package mysql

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

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/suggest"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

// Config describes a MySQL source.
type Config struct {
	// URL is mysql://user[:password]@host[:port][/database], with the parameters ssl-mode, ssl-ca, ssl-cert and ssl-key.
	// MYSQL_PWD, MYSQL_HOST and MYSQL_TCP_PORT supply what it leaves out.
	// Or it is binlog: and the location of an archive, which is read with no server.
	URL string
	// Archive is the location of the server's logs from before those that it still has.
	Archive string
	// SchemaFile is the path of a dump that has the schemas for a first run. SchemaPosition says where in the log they
	// hold, which may be SchemaAtStart.
	SchemaFile, SchemaPosition string
	// Tables, unless it names tables, is limited to the URL's database.
	Tables change.Selection
	// Reread replaces the dictionary's schemas with the catalogue's, wherever no DDL since the checkpoint has touched them.
	Reread bool
	// TypedJSON marks the values in a logged JSON document that its text would lose the types of.
	TypedJSON bool
	// Timeout is the silence after which a connection counts as lost.
	Timeout time.Duration
}

// Source is a MySQL server.
type Source struct {
	config                            Config
	address, user, password, database string
	// tls is nil when it is disabled. With tlsOptional, a server without it is used all the same.
	tls         *tls.Config
	tlsOptional bool
	// offline says that there is no server, and only the archive.
	offline bool
	// verbatim asks the server for every event of its files.
	verbatim bool
}

// New checks the configuration. It does not connect.
func New(config Config) (*Source, error) {
	s := &Source{config: config}
	if location, offline := strings.CutPrefix(config.URL, "binlog:"); offline {
		s.config.Archive, s.offline = strings.TrimPrefix(location, "//"), true
	} else if err := s.parseURL(); err != nil {
		return nil, change.Configf("--from: %w", err)
	}
	return s, nil
}

var urlParameters = []string{"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"}

func (s *Source) parseURL() error {
	u, err := secret.ParseURL(s.config.URL)
	if err != nil {
		return err
	}
	host := cmp.Or(u.Hostname(), os.Getenv("MYSQL_HOST"), "localhost")
	port := cmp.Or(u.Port(), os.Getenv("MYSQL_TCP_PORT"), "3306")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		// It is not quoted: in a URL without its @host, it is the password.
		return errors.New("the port is not a number up to 65535: correct it in the URL or in MYSQL_TCP_PORT")
	}
	s.address = net.JoinHostPort(host, port)
	s.user, s.database = u.User.Username(), strings.Trim(u.Path, "/")
	if s.user == "" {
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

func (s *Source) configureTLS(host string, parameters url.Values) (err error) {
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
func (s *Source) verifyChain(state tls.ConnectionState) error {
	options := x509.VerifyOptions{Roots: s.tls.RootCAs, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := state.PeerCertificates[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{Err: err}
	}
	return nil
}

// Drop implements change.Source. A feed keeps nothing on a MySQL server.
func (*Source) Drop(context.Context, bool) error { return nil }
