package nats

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/life"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/smallfile"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

// client is one connection. It never reconnects, which would send later messages after lost ones: the feed does, from
// its checkpoint.
type client struct {
	*Sink
	alive *life.Life
	conn  *nats.Conn
	api   jetstream.JetStream
}

const mostCredentialBytes = 1 << 20

func connectionOptions(c *Config) (servers string, options []nats.Option, _ error) {
	const form = "nats://[user[:password]@]host:port[,host:port]…"
	hostsAt := max(strings.LastIndex(c.URL, "@")+1, len("nats://"))
	hosts := strings.Split(c.URL[hostsAt:], ",")
	options = []nats.Option{nats.Name("tailrace-" + c.Feed), nats.NoReconnect(), nats.Timeout(c.Timeout), nats.PingInterval(c.Timeout / 2), nats.FlusherTimeout(c.Timeout)}
	var login nats.Option
	for i, host := range hosts {
		u, err := secret.ParseURL(c.URL[:hostsAt] + strings.TrimPrefix(host, "nats://"))
		if err != nil {
			return "", nil, change.Configf("--to: %w", err)
		} else if u.Hostname() == "" || len(u.Path) > 1 || u.RawQuery != "" {
			return "", nil, change.Configf("--to has no host, or has more than servers: write %s, and choose subjects with --with topic", form)
		}
		switch password, _ := u.User.Password(); {
		case u.User != nil && password+c.Password != "":
			login = nats.UserInfo(u.User.Username(), cmp.Or(password, c.Password))
		case u.User != nil:
			login = nats.Token(u.User.Username())
		case c.Token != "":
			login = nats.Token(c.Token)
		}
		hosts[i] = u.Host
	}
	if options = append(options, login); c.CredentialsFile != "" {
		credentials, err := smallfile.Read(c.CredentialsFile, mostCredentialBytes, errors.New("it is larger than 1 MiB"))
		if err != nil {
			return "", nil, change.Configf("read the credentials for NATS: %w: give a readable .creds file", err)
		}
		options = append(options, nats.UserCredentialBytes(credentials))
	}
	if c.TLS || c.CAFile+c.CertFile+c.KeyFile != "" {
		config, err := tlsfiles.Load(c.CAFile, c.CertFile, c.KeyFile)
		if err != nil {
			return "", nil, change.Configf("%w", err)
		}
		options = append(options, nats.Secure(config))
	}
	return strings.Join(hosts, ","), options, nil
}

// connect ends the life when the connection fails.
func (s *Sink) connect(alive *life.Life) (_ *client, err error) {
	now := s.config
	if now.Renew != nil {
		if now.URL, now.Token, err = now.Renew(); err != nil {
			return nil, err
		}
	}
	_, options, err := connectionOptions(&now)
	if err != nil { // A file may be in the middle of being replaced.
		return nil, change.Transientf("%w", err)
	}
	c := &client{Sink: s, alive: alive}
	c.conn, err = nats.Connect(s.servers, append([]nats.Option{
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { alive.Die(s.explain("use", err)) }),
		nats.ClosedHandler(func(conn *nats.Conn) { alive.Die(s.explain("use", cmp.Or(conn.LastError(), nats.ErrConnectionClosed))) }),
	}, options...)...)
	if err != nil {
		return nil, s.explain("connect to", err)
	}
	if c.api, err = jetstream.New(c.conn); err == nil {
		err = c.ask("look for JetStream in", func(ctx context.Context) error {
			_, err := c.api.AccountInfo(ctx)
			return err
		})
	}
	if err != nil {
		c.conn.Close()
		return nil, err
	}
	return c, nil
}

// ask makes requests of JetStream's API.
func (c *client) ask(what string, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(c.alive, c.config.Timeout)
	defer cancel()
	if err := request(ctx); err != nil {
		return cmp.Or(context.Cause(c.alive), c.explain(what, err))
	}
	return nil
}

// explain takes an operation that ends in a preposition, or a verb.
func (s *Sink) explain(what string, err error) error {
	err = fmt.Errorf("%s NATS at %s: %w", what, s.servers, err)
	api, _ := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, nats.ErrAuthExpired): // The file may have newer ones by now.
		return change.TransientConfigf("%w: renew the file of nats.credentials", err)
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthRevoked):
		return change.Configf("%w: give the right user and password in --to, or --with nats.token or nats.credentials", err)
	case errors.Is(err, nats.ErrPermissionViolation):
		return change.Configf("%w: let the user publish to the feed's subjects and $JS.API.>, and subscribe to _INBOX.>", err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return change.Configf("%w: give its authority's certificate with --with ssl.ca.location=FILE, and a host name that its own has", err)
	case errors.Is(err, nats.ErrSecureConnWanted):
		return change.Configf("%w: turn TLS on in the server, or leave out the options for it", err)
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		// A server that is starting or stopping says the same.
		return change.Transientf("%w: start the server with -js, and enable JetStream for the account", err)
	case api != nil && !isPassing(api):
		return change.Configf("%w: change that in the stream or the account, or make a stream for the feed's subjects yourself", err)
	}
	return change.Transientf("%w: check the address and any client certificate, and that the server is running", err)
}

// isPassing reports whether a server is busy or unavailable, or is still storing an earlier copy of a message.
func isPassing(api *jetstream.APIError) bool {
	return api.Code == 503 || api.Code == 429 || api.Code == 409
}
