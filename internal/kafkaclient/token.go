package kafkaclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/smallfile"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

// TokenSource says where the tokens for OAuth come from.
type TokenSource struct {
	// Endpoint grants client credentials, or is file:PATH, which another program keeps fresh.
	Endpoint, ClientID, ClientSecret, Scope string
	// CAFile is the endpoint's authority.
	CAFile string
}

const extensionPrefix = "extension_"

// completed takes Kafka's names for the options, and Strimzi's.
func (t TokenSource) completed(j JAAS) TokenSource {
	o := j.Options
	// An endpoint in the entry is hidden from whoever checks where a feed's secrets go, so it gets only the entry's own.
	if uri := o["oauth.token.endpoint.uri"]; t.Endpoint == "" && strings.HasPrefix(uri, "http") {
		t.Endpoint, t.ClientSecret = uri, ""
	}
	t.ClientID, t.ClientSecret = cmp.Or(t.ClientID, o["clientId"], o["oauth.client.id"]), cmp.Or(t.ClientSecret, o["clientSecret"], o["oauth.client.secret"])
	t.Scope = cmp.Or(t.Scope, o["scope"], o["oauth.scope"])
	return t
}

func (t TokenSource) check(prefix string) error {
	switch u, err := secret.ParseURL(t.Endpoint); {
	case strings.HasPrefix(t.Endpoint, "file:"):
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "":
		return change.Configf("OAUTHBEARER needs a source of tokens: give %ssasl.oauthbearer.token.endpoint.url=https://HOST/PATH, or file:PATH", prefix)
	case t.ClientID == "" || t.ClientSecret == "":
		return change.Configf("the token endpoint needs a client's id and secret: give %ssasl.oauthbearer.client.credentials.client.id and .client.secret, "+
			"or clientId and clientSecret in %[1]ssasl.jaas.config", prefix)
	}
	return nil
}

// tokenCache spares the endpoint a request for each of a feed's connections.
type tokenCache struct {
	mu      sync.Mutex
	source  TokenSource
	token   string
	renewAt time.Time
}

func (c *tokenCache) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewAt = time.Time{}
}

func (c *tokenCache) get(ctx context.Context, source TokenSource, prefix string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The wall clock goes on while a machine is suspended.
	if now := time.Now().Round(0); source != c.source || !now.Before(c.renewAt) {
		token, err := source.fetch(ctx, prefix)
		if err != nil {
			return "", err
		}
		// One that does not say when it expires is used once.
		c.source, c.token, c.renewAt = source, token.AccessToken, now.Add(token.Expiry.Sub(now)/2)
	}
	return c.token, nil
}

// bearer is called for each connection, and again when the broker says that its session is about to end.
func (l *login) bearer(ctx context.Context) (oauth.Auth, error) {
	now, err := l.current()
	if err != nil {
		return oauth.Auth{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	auth := oauth.Auth{Extensions: map[string]string{}}
	if auth.Token, err = l.tokens.get(ctx, now.Token, l.end.Prefix); err != nil {
		return auth, whileRotating(err)
	}
	for name, value := range now.JAAS.Options {
		if name, is := strings.CutPrefix(name, extensionPrefix); is {
			auth.Extensions[name] = value
		}
	}
	return auth, nil
}

func (t TokenSource) fetch(ctx context.Context, prefix string) (*oauth2.Token, error) {
	if path, isFile := strings.CutPrefix(t.Endpoint, "file:"); isFile {
		content, err := smallfile.Read(strings.TrimPrefix(path, "//"), 1<<20, errors.New("the file has over 1 MiB"))
		token := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
		if token == "" {
			return nil, change.Configf("read the token: %w: put one in %s", cmp.Or(err, errors.New("the file is empty")), path)
		}
		return &oauth2.Token{AccessToken: token}, nil
	}
	certificates, err := tlsfiles.Files{CAFile: t.CAFile}.Load()
	if err != nil {
		return nil, change.Configf("TLS for the token endpoint: %w", err)
	}
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: certificates, DisableKeepAlives: true},
		// A redirect could take the secret elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	grant := clientcredentials.Config{ClientID: t.ClientID, ClientSecret: t.ClientSecret, TokenURL: t.Endpoint, Scopes: strings.Fields(t.Scope)}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	// Of a refusal only the code is shown, since its text may repeat the request.
	switch refusal, answered := errors.AsType[*oauth2.RetrieveError](err); {
	case err == nil:
		return token, nil
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, change.Configf("get a token: %w: give the endpoint's authority with --with %shttps.ca.location=FILE", err, prefix)
	case !answered:
		return nil, change.Transientf("get a token: %w: check %ssasl.oauthbearer.token.endpoint.url, and that it is up", err, prefix)
	case refusal.Response.StatusCode >= http.StatusInternalServerError || refusal.Response.StatusCode == http.StatusTooManyRequests:
		return nil, change.Transientf("get a token: the endpoint answers %s: check that it is up", refusal.Response.Status)
	default:
		return nil, change.Configf("get a token: the endpoint answers %.80s: check its URL, the client's id and secret, and the scope",
			strings.TrimSpace(refusal.Response.Status+" "+refusal.ErrorCode))
	}
}
