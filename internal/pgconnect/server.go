package pgconnect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/awsiam"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

// Server is what a URL says of one.
type Server struct {
	*pgx.ConnConfig
	// Renew, if it is set, returns the URL with its account as it is now.
	Renew func() (string, error)
	url   string
	// rds is nil without auth=aws-iam.
	rds *awsiam.RDS
}

// SignIn gives a copy of the configuration the account, the password file and the certificates as they are now.
// It comes before each connection.
func (s *Server) SignIn(ctx context.Context, config *pgconn.Config) (err error) {
	address := s.url
	if s.Renew != nil {
		if address, err = s.Renew(); err != nil {
			return err
		}
	}
	now, err := read(address)
	if err != nil { // A file may be in the middle of being replaced.
		return change.TransientConfigf("connect to PostgreSQL: %w", err)
	}
	if now.User != s.User {
		config.Database = cmp.Or(config.Database, s.User)
	}
	config.User, config.Password = now.User, now.Password
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = now.Host, now.Port, now.TLSConfig, now.Fallbacks
	if s.rds != nil {
		ctx, cancel := context.WithTimeout(ctx, s.ConnectTimeout)
		defer cancel()
		config.Password, err = s.rds.Token(ctx, Addresses(config)[0], config.User)
	}
	return err
}

// read does by itself what the library does not: RDS IAM, and the keys that pgjdbc takes.
func read(address string) (*Server, error) {
	u, err := secret.ParseURL(address)
	if err != nil {
		return nil, err
	}
	s := &Server{url: address}
	parameters, _ := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B")) // The library reports what is malformed.
	if s.rds, err = awsiam.ParseRDS(parameters); err != nil {
		return nil, err
	}
	identity, hasIdentity := javaIdentity(parameters)
	if hasIdentity {
		address += "&sslcert=&sslkey=" // The last counts.
	}
	if s.ConnConfig, err = pgx.ParseConfig(address); err != nil {
		// The library's message repeats the URL, ahead of the cause.
		message := err.Error()
		return nil, fmt.Errorf("%s: correct the URL or the PG* variables", message[strings.LastIndex(message, "`: ")+3:])
	}
	delete(s.RuntimeParams, awsiam.AuthParameter)
	delete(s.RuntimeParams, awsiam.RegionParameter)
	attempts := append([]*pgconn.FallbackConfig{{Host: s.Host, Port: s.Port, TLSConfig: s.TLSConfig}}, s.Fallbacks...)
	secure := slices.DeleteFunc(attempts, func(a *pgconn.FallbackConfig) bool { return a.TLSConfig == nil })
	if hasIdentity {
		loaded, err := identity.Load()
		if err != nil {
			return nil, fmt.Errorf("sslkey, sslcert and sslpassword: %w", err)
		}
		for _, attempt := range secure {
			attempt.TLSConfig.Certificates = loaded.Certificates
		}
	}
	switch {
	case s.rds == nil:
	case len(secure) == 0 || len(Addresses(&s.Config)) > 1:
		return nil, errors.New("a token for auth=aws-iam is for one host, over TLS: name one endpoint, with sslmode=verify-full")
	default:
		s.TLSConfig, s.Fallbacks = secure[0].TLSConfig, nil
	}
	return s, nil
}

// javaIdentity finds an sslkey that is DER, PKCS #12 or encrypted PKCS #8.
func javaIdentity(parameters url.Values) (tlsfiles.Files, bool) {
	key := parameters.Get("sslkey")
	content, err := tlsfiles.Read(key)
	if err != nil || bytes.Contains(content, []byte("-----BEGIN")) && !bytes.Contains(content, []byte("-----BEGIN ENCRYPTED PRIVATE KEY")) {
		return tlsfiles.Files{}, false
	}
	setting := func(name, variable string) string {
		if parameters.Has(name) {
			return parameters.Get(name)
		}
		return os.Getenv(variable)
	}
	return tlsfiles.Files{KeyFile: key, CertFile: setting("sslcert", "PGSSLCERT"), KeyPassword: setting("sslpassword", "PGSSLPASSWORD")}, true
}
