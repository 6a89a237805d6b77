package avro

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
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

// Registry is shared by a feed's encoders.
type Registry struct {
	// Renew, if it is set, gives the configuration with which a refused request is made again.
	Renew func() (RegistryConfig, error)

	client     atomic.Pointer[sr.Client]
	lookUpOnly bool
	// url is the first, without any password.
	url string

	mu sync.Mutex
	// ids is by the hash of a subject and a schema.
	ids map[[sha256.Size]byte]int
}

// maxIDs bounds the memory of a feed whose tables come and go. An id that is forgotten is asked for again.
const maxIDs = 1 << 17

// NewRegistry does not connect.
func NewRegistry(c RegistryConfig) (*Registry, error) {
	client, first, err := c.newClient()
	if err != nil {
		return nil, err
	}
	r := &Registry{lookUpOnly: c.LookUpOnly, url: first, ids: map[[sha256.Size]byte]int{}}
	r.client.Store(client)
	return r, nil
}

// insist makes a request, and again with new credentials if the old ones are refused. It fails only if they cannot be read.
func (r *Registry) insist(request func() error) error {
	if !mayBeStale(request()) || r.Renew == nil {
		return nil
	}
	now, err := r.Renew()
	if err != nil {
		return err
	}
	client, _, err := now.newClient()
	if err != nil { // A file may be in the middle of being replaced.
		return change.Transientf("%w", err)
	}
	r.client.Store(client)
	_ = request()
	return nil
}

func (c RegistryConfig) newClient() (_ *sr.Client, firstURL string, _ error) {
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
	options := []sr.ClientOpt{sr.URLs(urls...), sr.UserAgent("tailrace"), sr.HTTPClient(&http.Client{Transport: transport, Timeout: c.Timeout})}
	if user != "" {
		options = append(options, sr.BasicAuth(user, password))
	}
	client, err := sr.NewClient(options...)
	return client, urls[0], err
}

// AppendURL appends the address of a schema.
func (r *Registry) AppendURL(dst []byte, id int) []byte {
	return strconv.AppendInt(append(append(dst, r.url...), "/schemas/ids/"...), int64(id), 10)
}

// register asks the registry only once all earlier batches are encoded, so that a subject's versions are in log order.
func (r *Registry) register(b *change.Batch, s *Subject) (int, error) {
	schema, err := s.Type.Schema()
	if err != nil {
		return 0, err
	}
	key := sha256.Sum256([]byte(s.Name + "\x00" + schema))
	if id := r.known(key); id != 0 {
		return id, nil
	}
	ctx, err := b.AwaitTurn()
	if id := r.known(key); id != 0 || err != nil {
		return id, err
	}
	var id int
	if unread := r.insist(func() error { id, err = r.ask(ctx, s.Name, sr.Schema{Schema: schema}); return err }); unread != nil {
		return 0, unread
	} else if err != nil {
		return 0, r.explain(s.Name, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.ids) == maxIDs {
		clear(r.ids)
	}
	r.ids[key] = id
	return id, nil
}

// mayBeStale reports whether newer credentials could mend a failure.
func mayBeStale(err error) bool {
	if answer, answered := errors.AsType[*sr.ResponseError](err); answered {
		return answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden
	}
	unsent, isUnsent := errors.AsType[*url.Error](err)
	return isUnsent && !unsent.Timeout()
}

func (r *Registry) known(key [sha256.Size]byte) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ids[key]
}

var errNoID = errors.New("its answer has no id")

func (r *Registry) ask(ctx context.Context, subject string, schema sr.Schema) (id int, err error) {
	if r.lookUpOnly {
		var found sr.SubjectSchema
		found, err = r.client.Load().LookupSchema(ctx, subject, schema)
		id = found.ID
	} else {
		id, err = r.client.Load().RegisterSchema(ctx, subject, schema, -1, -1)
	}
	if err == nil && id <= 0 {
		err = errNoID
	}
	return id, err
}

func (r *Registry) explain(subject string, err error) error {
	answer, answered := errors.AsType[*sr.ResponseError](err)
	if !answered {
		return r.explainSilence(err)
	}
	said := fmt.Sprintf("the schema registry %s answers %d for the subject %s: %.500s", r.url, answer.StatusCode, subject,
		cmp.Or(strings.TrimSpace(answer.Error()), http.StatusText(answer.StatusCode)))
	switch status := answer.StatusCode; {
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests:
		return change.Transientf("%s", said)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return change.Configf("%s: give a user who may write to it with --with basic.auth.user.info=USER:PASSWORD", said)
	case status == http.StatusConflict:
		return fmt.Errorf("%s: the new schema breaks the subject's compatibility rule: relax that (PUT /config/%s), "+
			"or give the table another topic with --with dispatchers, and run the feed again", said, subject)
	case status == http.StatusNotFound && r.lookUpOnly:
		return change.Configf("%s: register the schema, or leave out auto.register.schemas=false", said)
	case status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%s: see that the subject is not read-only, or leave the table out with --tables", said)
	}
	return change.Configf("%s: check that the URL is that of an API compatible with Confluent's", said)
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
