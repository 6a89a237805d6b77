package kafkaclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/awsiam"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

// The mechanisms that take no password.
const (
	OAuth  = "OAUTHBEARER"
	MSKIAM = "AWS_MSK_IAM"
)

// ErrNoAccount is for a mechanism that takes a password.
var ErrNoAccount = errors.New("SASL needs a user and a password")

// Security says how to log in.
type Security struct {
	// Protocol is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL. If it is empty, a user or a mechanism means SASL, and
	// a certificate or a mechanism that takes no password means TLS.
	Protocol string
	// Mechanism is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAuth or MSKIAM.
	Mechanism, User, Password string
	// DefaultPassword is for a user who is given none.
	DefaultPassword string
	// JAAS gives what the other fields do not.
	JAAS JAAS
	// Amazon says that the token for OAuth is made of AWS keys. The same listeners take MSKIAM.
	Amazon bool
	Token  TokenSource
	tlsfiles.Files
	// Renew, if it is set, is asked for the secrets of each connection.
	Renew func() (Security, error)
}

// login opens a cluster's connections, each with the files and the secrets as they are then.
type login struct {
	given   Security
	end     End
	timeout time.Duration
	// mechanism never changes, and is "" without SASL.
	mechanism string
	tokens    tokenCache
}

// loginError is a failure on this side, which is sorted and has its fix.
type loginError struct{ error }

// whileRotating lets a feed that has streamed wait for a secret that is being replaced.
func whileRotating(err error) error { return loginError{change.Transientf("%w", err)} }

func (l *login) current() (now Security, err error) {
	if now = l.given; now.Renew != nil {
		if now, err = now.Renew(); err != nil {
			return now, whileRotating(err)
		}
	}
	return now.completed(), nil
}

func (c Security) completed() Security {
	if user := c.JAAS.Options["username"]; c.User == "" || c.User == user {
		c.User, c.Password = user, cmp.Or(c.Password, c.JAAS.Options["password"])
	}
	c.Password, c.Token = cmp.Or(c.Password, c.DefaultPassword), c.Token.completed(c.JAAS)
	switch {
	case c.Amazon:
		c.Mechanism = MSKIAM
	case c.Mechanism == "" && c.Token.Endpoint != "":
		c.Mechanism = OAuth
	}
	return c
}

func (l *login) options(brokers []string) ([]kgo.Opt, error) {
	c, prefix := l.given.completed(), l.end.Prefix
	hasLogin := c.User != "" || c.Mechanism != "" || c.JAAS.Module != ""
	useTLS, useSASL := strings.HasSuffix(c.Protocol, "SSL"), strings.HasPrefix(c.Protocol, "SASL")
	if c.Protocol == "" {
		useTLS, useSASL = c.Given() || c.Mechanism == OAuth || c.Mechanism == MSKIAM, hasLogin
	}
	if c.Given() && !useTLS || hasLogin && !useSASL {
		return nil, change.Configf("%ssecurity.protocol=%s has no use for the user, mechanism or certificates given: use SASL_SSL, SASL_PLAINTEXT or SSL", prefix, c.Protocol)
	}
	options := []kgo.Opt{kgo.DialTimeout(l.timeout)}
	if useTLS {
		if _, err := c.Load(); err != nil {
			return nil, change.Configf("TLS for Kafka: %w", err)
		}
		options = append(options, kgo.Dialer(l.dialTLS))
	}
	if !useSASL {
		return options, nil
	}
	l.mechanism = cmp.Or(c.Mechanism, "PLAIN")
	if err := c.JAAS.check(l.mechanism, prefix); err != nil {
		return nil, err
	}
	mechanism, err := l.choose(c, brokers)
	return append(options, kgo.SASL(mechanism)), err
}

func (l *login) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	now, err := l.current()
	if err != nil {
		return nil, err
	}
	config, err := now.Load()
	if err != nil {
		return nil, whileRotating(change.Configf("TLS for Kafka: %w", err))
	}
	return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: l.timeout}, Config: config}).DialContext(ctx, network, address)
}

func (l *login) choose(c Security, brokers []string) (sasl.Mechanism, error) {
	account := func(context.Context) (scram.Auth, error) {
		now, err := l.current()
		if err == nil && (now.User == "" || now.Password == "") {
			err = whileRotating(change.Configf("the user or the password is now empty: restore it"))
		}
		return scram.Auth{User: now.User, Pass: now.Password, IsToken: strings.EqualFold(now.JAAS.Options["tokenauth"], "true")}, err
	}
	switch {
	case l.mechanism == OAuth:
		return oauth.Oauth(l.bearer), c.Token.check(l.end.Prefix)
	case l.mechanism == MSKIAM:
		return l.signIn(c.JAAS.Options, brokers)
	case c.User == "" || c.Password == "":
		return nil, change.Configf("%w: give kafka://USER@host:port and set %s, or give %ssasl.jaas.config", ErrNoAccount, l.end.PasswordVariable, l.end.Prefix)
	case l.mechanism == "SCRAM-SHA-256":
		return scram.Sha256(account), nil
	case l.mechanism == "SCRAM-SHA-512":
		return scram.Sha512(account), nil
	}
	return plain.Plain(func(ctx context.Context) (plain.Auth, error) {
		now, err := account(ctx)
		return plain.Auth{User: now.User, Pass: now.Pass}, err
	}), nil
}

func (l *login) signIn(options map[string]string, brokers []string) (sasl.Mechanism, error) {
	identity := &awsiam.Identity{
		Profile: options["awsProfileName"], Role: options["awsRoleArn"], SessionName: options["awsRoleSessionName"],
		ExternalID: options["awsRoleExternalId"], STSRegion: options["awsStsRegion"],
	}
	if identity.STSRegion != "" && !awsiam.IsRegion(identity.STSRegion) {
		return nil, change.Configf("%ssasl.jaas.config: awsStsRegion is not a region: write one such as eu-west-1", l.end.Prefix)
	}
	for _, broker := range brokers {
		if host, _, _ := net.SplitHostPort(broker); awsiam.Region(host) == "" {
			return nil, change.Configf("sign in to AWS: the name %s has no region in it: set AWS_REGION", host)
		}
	}
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		ctx, cancel := context.WithTimeout(ctx, l.timeout)
		defer cancel()
		keys, err := identity.Keys(ctx)
		if err != nil {
			return aws.Auth{}, loginError{err}
		}
		return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, UserAgent: "tailrace"}, nil
	}), nil
}
