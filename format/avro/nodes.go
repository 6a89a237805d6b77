package avro

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/tlsfiles"
)

// RegistryConfig says how to reach a schema registry that has Confluent's API.
type RegistryConfig struct {
	// URLs has commas between them. One may hold the user and password.
	URLs string
	// UserInfo is USER:PASSWORD.
	UserInfo string
	tlsfiles.Files
	// LookUpOnly uses the schemas that others have registered, and adds none.
	LookUpOnly bool
	Timeout    time.Duration
}

func (c RegistryConfig) newClients() (clients []*sr.Client, firstURL string, _ error) {
	user, password, _ := strings.Cut(c.UserInfo, ":")
	var urls []string
	for raw := range strings.SplitSeq(c.URLs, ",") {
		u, err := secret.ParseURL(strings.TrimSpace(raw))
		if err != nil {
			return nil, "", change.Configf("the schema registry: %w", err)
		}
		if u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" {
			return nil, "", change.Configf("the schema registry's URL must be http://host:port or https://host:port, perhaps with a user, password and path; " +
				"certificates go in --with schema.registry.ssl.ca.location and its like")
		}
		if u.Scheme == "http" && c.Given() {
			return nil, "", change.Configf("the schema registry has certificates, and a URL without TLS: write https://")
		}
		if u.User != nil && c.UserInfo == "" {
			user = u.User.Username()
			password, _ = u.User.Password()
		}
		u.User = nil
		urls = append(urls, strings.TrimRight(u.String(), "/"))
	}
	certificates, err := c.Load()
	if err != nil {
		return nil, "", change.Configf("the schema registry: %w", err)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: certificates, IdleConnTimeout: time.Minute}
	options := []sr.ClientOpt{sr.UserAgent("tailrace"), sr.HTTPClient(&http.Client{Transport: transport, Timeout: c.Timeout})}
	if user != "" {
		options = append(options, sr.BasicAuth(user, password))
	}
	for _, address := range urls {
		client, err := sr.NewClient(append(slices.Clip(options), sr.URLs(address))...)
		if err != nil {
			return nil, "", err
		}
		clients = append(clients, client)
	}
	return clients, urls[0], nil
}

// insist makes a request, and again with new credentials if the old ones are refused. It tells their being unreadable from the
// request's own failure.
func (r *Registry) insist(request func(*sr.Client) error) (unreadable, err error) {
	if err = r.askInTurn(request); !mayBeStale(err) || r.Renew == nil {
		return nil, err
	}
	now, err := r.Renew()
	if err != nil {
		return err, nil
	}
	clients, _, err := now.newClients()
	if err != nil { // A file may be in the middle of being replaced.
		return change.Transientf("%w", err), nil
	}
	r.clients.Store(&clients)
	return nil, r.askInTurn(request)
}

// askInTurn passes over a node that is down or unwell, and one that may have yet to hear of a schema. It begins with the last
// that gave a full answer. Given several URLs, the library would stay with the first that answers anything.
func (r *Registry) askInTurn(request func(*sr.Client) error) (failure error) {
	clients, first := *r.clients.Load(), int(r.preferred.Load())
	for i := range clients {
		node := (first + i) % len(clients)
		err := request(clients[node])
		answer, answered := errors.AsType[*sr.ResponseError](err)
		switch {
		case err == nil, answered && !isUnwell(answer) && answer.StatusCode != http.StatusNotFound:
			r.preferred.Store(int32(node))
			return err
		case failure == nil, answered:
			failure = err
		}
	}
	return failure
}

func isUnwell(answer *sr.ResponseError) bool {
	return answer.StatusCode >= http.StatusInternalServerError || answer.StatusCode == http.StatusRequestTimeout || answer.StatusCode == http.StatusTooManyRequests
}

// mayBeStale reports whether newer credentials could mend a failure.
func mayBeStale(err error) bool {
	if answer, answered := errors.AsType[*sr.ResponseError](err); answered {
		return answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden
	}
	unsent, isUnsent := errors.AsType[*url.Error](err)
	return isUnsent && !unsent.Timeout()
}

func (r *Registry) explainSilence(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[*net.OpError](err)
	_, unsent := errors.AsType[*url.Error](err)
	switch {
	case untrusted || errors.Is(err, http.ErrSchemeMismatch) || network != nil && network.Op == "remote error":
		return change.Configf("reach the schema registry: %w: check the URL's scheme, and --with schema.registry.ssl.ca.location and its like", err)
	case unsent || network != nil || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded):
		return change.Transientf("reach the schema registry: %w", err)
	}
	return change.Configf("the schema registry %s: %w: check that the URL is that of an API compatible with Confluent's", r.url, err)
}
