package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
)

// refusal is an answer that finds fault with what a request holds.
type refusal struct {
	error
	tooLarge bool
}

// delay is a transient answer that says when to try again.
type delay struct {
	error
	until time.Time
}

func (d delay) Unwrap() error { return d.error }

const longestDelay = time.Hour

// The alerts with which a TLS server refuses a client's certificate, or the lack of one. Go exports only their text.
var certificateAlerts = []tls.AlertError{40, 42, 43, 44, 45, 46, 48, 49, 116}

// explainFailure sorts the error of an attempt that has had no whole answer.
func (e *endpoint) explainFailure(err error) error {
	remote, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return change.Configf("connect to %s: %w: give its authority's certificate with --with ssl.ca.location=FILE, and a host name that its own has", e.name, err)
	case errors.As(err, new(tls.RecordHeaderError)):
		return change.Configf("%s does not speak TLS: check the port, or write http://", e.name)
	case remote != nil && slices.ContainsFunc(certificateAlerts, func(alert tls.AlertError) bool { return remote.Err.Error() == alert.Error() }):
		return change.Configf("connect to %s: %w: give a certificate that it trusts, with --with ssl.certificate.location and ssl.key.location", e.name, err)
	case errors.Is(err, context.DeadlineExceeded):
		return change.Transientf("%s has not answered in full within %s: check that it is working, or raise --with webhook_client_timeout", e.name, e.timeout)
	}
	return change.Transientf("connect to %s: %s: check the address, and that the endpoint is running", e.name, e.mask(err.Error()))
}

// explainAnswer sorts a status that is not 2xx.
func (e *endpoint) explainAnswer(response *http.Response, text []byte) error {
	code := response.StatusCode
	said := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", e.name, code, http.StatusText(code)))
	if excerpt := strings.TrimSpace(e.mask(string(text))); excerpt != "" && code/100 != 3 {
		said += fmt.Sprintf(" (%.200q)", excerpt)
	}
	if code == http.StatusRequestHeaderFieldsTooLarge && !e.eventsHaveHeaders { // so it would refuse them all
		return change.Configf("%s: shorten webhook_header and webhook_auth_header, or raise the endpoint's limit", said)
	}
	switch code {
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestHeaderFieldsTooLarge, http.StatusRequestEntityTooLarge:
		return refusal{errors.New(said), code == http.StatusRequestEntityTooLarge}
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return change.Configf("%s: give the credentials that it expects, with --with webhook_auth_header, webhook_header or webhook_secret", said)
	case http.StatusUnsupportedMediaType:
		return change.Configf("%s: choose a --format, content.mode and compression that it reads", said)
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusMisdirectedRequest, http.StatusLocked, http.StatusTooEarly, http.StatusTooManyRequests:
	default:
		if code/100 == 3 {
			return change.Configf("%s, and Tailrace follows no redirect: give --to the endpoint's final URL", said)
		} else if code < http.StatusInternalServerError {
			return change.Configf("%s: check the path in --to, and that the endpoint takes a POST", said)
		}
	}
	return delay{change.Transientf("%s", said), time.Now().Add(retryAfter(response.Header))}
}

// retryAfter measures a date by the endpoint's own clock, if it has told that.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestDelay)
	}
	then, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(then.Sub(now), longestDelay)
}

// mask hides the credentials, and the parts of the URL, that an endpoint has echoed. Shorter ones are mere words.
func (e *endpoint) mask(text string) string {
	const shortest = 5
	for _, word := range e.secrets {
		if len(word) >= shortest {
			text = strings.ReplaceAll(text, word, secret.Hidden)
		}
	}
	return text
}
