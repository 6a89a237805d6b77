package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/percent"
)

// endpoint makes single attempts. It uses a transport without a client, so it follows no redirect.
type endpoint struct {
	url *url.URL
	// name stands for it in messages. It has no path or query, which are often the secret.
	name      string
	header    http.Header
	signer    signer
	transport *http.Transport
	timeout   time.Duration
	// secrets is what must not be repeated of an answer.
	secrets           []string
	eventsHaveHeaders bool
}

// isOwnHeader reports whether a header is one that a user cannot set.
func isOwnHeader(name string) bool {
	return slices.Contains([]string{"Host", "Content-Length", "Content-Encoding", "Transfer-Encoding", "Connection", "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"}, name)
}

func newEndpoint(c *Config) (*endpoint, error) {
	u, tlsConfig, err := parseAddress(c)
	if err != nil {
		return nil, err
	}
	e := &endpoint{url: u, name: u.Scheme + "://" + u.Host, header: http.Header{"User-Agent": {"Tailrace"}}, timeout: c.Timeout, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, MaxIdleConnsPerHost: c.Parallelism, DisableCompression: true,
		DialContext: (&net.Dialer{Timeout: c.Timeout}).DialContext, TLSHandshakeTimeout: c.Timeout, IdleConnTimeout: idleTimeout,
	}}
	e.eventsHaveHeaders = c.Body == Binary
	if e.signer, err = newSigner(c.Secrets); err != nil {
		return nil, err
	}
	maps.Copy(e.header, c.Headers)
	if c.Authorization != "" {
		e.header.Add("Authorization", c.Authorization)
	}
	if password, _ := u.User.Password(); u.User != nil {
		e.header.Add("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		e.secrets, u.User = append(e.secrets, cmp.Or(password, u.User.Username())), nil
	}
	if len(e.header["Authorization"]) > 1 {
		return nil, change.Configf("the webhook has two values for Authorization: keep one of the URL's user, webhook_auth_header and a header of that name")
	}
	e.secrets = append(e.secrets, strings.FieldsFunc(u.RequestURI()+"/"+u.Path, func(c rune) bool { return strings.ContainsRune("/?&=", c) })...)
	for name, values := range e.header {
		switch text := strings.Join(values, " "); {
		case name == "" || percent.Token.Escape(name) != name || strings.ContainsFunc(text, unicode.IsControl):
			return nil, change.Configf("a header of the webhook has a line break, or a character that no name can have: write it as 'Name: value'")
		case isOwnHeader(name):
			return nil, change.Configf("Tailrace sets the header %s by itself: leave it out", name)
		default:
			e.secrets = append(e.secrets, strings.Fields(text)...)
		}
	}
	return e, nil
}

// idleTimeout is under the five seconds after which many servers close a connection, perhaps just as it is used.
const idleTimeout = 4 * time.Second

// probe connects and hangs up, unless a proxy is in the way.
func (e *endpoint) probe(ctx context.Context) error {
	if proxy, err := e.transport.Proxy(&http.Request{URL: e.url}); proxy != nil || err != nil {
		return err
	}
	dial := e.transport.DialContext
	if e.url.Scheme == "https" {
		dial = (&tls.Dialer{NetDialer: &net.Dialer{Timeout: e.timeout}, Config: e.transport.TLSClientConfig}).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(e.url.Hostname(), cmp.Or(e.url.Port(), map[string]string{"http": "80", "https": "443"}[e.url.Scheme])))
	if err != nil {
		return e.explainFailure(err)
	}
	_ = conn.Close() // nothing was sent
	return nil
}

// mostOfAnAnswer is how much of its body is read.
const mostOfAnAnswer = 64 << 10

// post returns nil for a whole answer of 2xx. One that breaks off may be that of a receiver which has died halfway.
func (e *endpoint) post(ctx context.Context, r *request) error {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	header := r.header.Clone()
	maps.Copy(header, e.header)
	e.signer.sign(header, r.id, r.body)
	var lender lender
	defer lender.recall()
	attempt := &http.Request{Method: http.MethodPost, URL: e.url, Header: header, ContentLength: int64(len(r.wire))}
	if len(r.wire) > 0 {
		attempt.Body, attempt.GetBody = lender.lend(r.wire), func() (io.ReadCloser, error) { return lender.lend(r.wire), nil }
	}
	response, err := e.transport.RoundTrip(attempt.WithContext(ctx))
	if err != nil {
		return e.explainFailure(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, mostOfAnAnswer))
	switch {
	case response.StatusCode/100 != 2:
		return e.explainAnswer(response, text)
	case err != nil:
		return e.explainFailure(fmt.Errorf("read its answer: %w", err))
	}
	return nil
}

// lender lets the transport read a body whose memory is used again: it may go on reading after an early answer.
type lender struct {
	mu       sync.Mutex
	recalled bool
}

type loan struct {
	lender *lender
	rest   *bytes.Reader
}

var errRecalled = errors.New("the attempt has ended")

func (l *lender) lend(data []byte) io.ReadCloser { return loan{l, bytes.NewReader(data)} }

func (l *lender) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recalled = true
}

func (l loan) Read(p []byte) (int, error) {
	l.lender.mu.Lock()
	defer l.lender.mu.Unlock()
	if l.lender.recalled && l.rest.Len() > 0 {
		return 0, errRecalled
	}
	return l.rest.Read(p)
}

func (loan) Close() error { return nil }
