package bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/folder"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

// Peek implements change.Sink.
func (s *Sink) Peek(ctx context.Context) ([]byte, error) {
	m, err := s.latest(ctx)
	if err != nil || m.Checkpoint == "" {
		return nil, err
	}
	return []byte(m.Checkpoint), nil
}

// Look implements change.Store. It reads the requests first, since one is removed after the commit that takes it.
func (s *Sink) Look(ctx context.Context) (look change.Look, _ error) {
	found, err := s.store.listState(ctx)
	if err != nil {
		return look, err
	}
	if look.Requests, err = s.store.readRequests(ctx, found.requests); err != nil {
		return look, err
	}
	m, err := s.latest(ctx)
	if err != nil {
		return look, err
	}
	look.Saved = m.Saved
	look.State, err = s.store.readState(ctx, m)
	return look, err
}

func (s store) readRequests(ctx context.Context, keys []string) (change.State, error) {
	requests := change.State{}
	for _, key := range keys {
		if value, err := s.read(ctx, stateFolder+"/"+key); err == nil {
			requests[key] = value
		} else if !isMissing(err) {
			return nil, err
		}
	}
	return requests, nil
}

// Post implements change.Store.
func (s *Sink) Post(ctx context.Context, request change.Entry) error {
	return s.store.put(ctx, stateFolder+"/"+request.Key, bytes.NewReader(request.Value), int64(len(request.Value)))
}

// Check implements change.Store. Only a write can tell how a store takes one, so it makes a file and removes it.
func (s *Sink) Check(ctx context.Context) (found change.Problems) {
	if _, err := s.latest(ctx); err != nil {
		return change.Problems{err}
	}
	if local, is := s.config.Folder.(folder.Local); is {
		if err := statedir.CanWriteIn(string(local)); errors.Is(err, fs.ErrNotExist) { // which a probe would create
			if statedir.CheckWritable(string(local)) != nil {
				found.Add(change.Configf("the folder %s cannot be made: give a writable one in --to", local))
			}
			return found
		}
	}
	name, content := stateFolder+"-probe-"+rand.Text(), []byte("probe")
	if err := s.store.create(ctx, name, content); err != nil && !errors.Is(err, fs.ErrExist) {
		return change.Problems{err}
	}
	found.Add(s.store.probe(ctx, name, content), s.store.remove(ctx, name))
	return found
}
