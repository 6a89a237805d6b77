package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/change"
)

// post takes up new secrets and certificates after a failure, which is then not final.
func (s *Sink) post(ctx context.Context, r *request) error {
	used := s.endpoint.Load()
	err := used.post(ctx, r)
	if !errors.Is(err, change.ErrConfig) && !errors.Is(err, change.ErrTransient) {
		return err
	}
	if unread := s.renew(); unread != nil {
		return unread
	} else if s.endpoint.Load() != used && !errors.Is(err, change.ErrTransient) {
		return change.Transientf("%s refused the old credentials", used.name)
	}
	return err
}

// renew replaces the endpoint if its secrets or its files have changed.
func (s *Sink) renew() (err error) {
	now := s.config
	if now.Renew != nil {
		if now, err = now.Renew(); err != nil {
			return err
		}
		now.Body, now.Parallelism, now.Timeout = s.config.Body, s.config.Parallelism, s.config.Timeout
	}
	fresh, err := newEndpoint(&now)
	if err != nil { // A file may be in the middle of being replaced.
		return change.Transientf("%w", err)
	}
	if !fresh.logsInAs(s.endpoint.Load()) {
		s.endpoint.Swap(fresh).transport.CloseIdleConnections()
	}
	return nil
}

func (e *endpoint) logsInAs(other *endpoint) bool {
	ours, theirs := e.transport.TLSClientConfig, other.transport.TLSClientConfig
	sameLeaf := func(a, b tls.Certificate) bool { return bytes.Equal(a.Certificate[0], b.Certificate[0]) }
	return *e.url == *other.url && maps.EqualFunc(e.header, other.header, slices.Equal) && slices.EqualFunc(e.signer, other.signer, bytes.Equal) &&
		ours.RootCAs.Equal(theirs.RootCAs) && slices.EqualFunc(ours.Certificates, theirs.Certificates, sameLeaf)
}
