package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/folder"
	"github.com/tailrace-cdc/tailrace/internal/panics"
)

const (
	// stateFolder holds manifests and requests, and objectFolder staged files and the rest of the state. Query engines
	// pass over names that begin with an underscore, and these have no extension for a glob to match.
	stateFolder  = "_tailrace"
	objectFolder = stateFolder + "/objects"

	// parallelism is the most requests at a time.
	parallelism = 16
)

// store is a folder whose calls have time limits, and whose errors are sorted and say the fix.
type store struct {
	folder   folder.Folder
	location string
	timeout  time.Duration
}

func (s store) do(ctx context.Context, verb, name string, size int64, call func(context.Context) error) error {
	limit := s.timeout + folder.TransferTime(size)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := call(limited)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no answer in %s", limit)
	}
	err = fmt.Errorf("%s %s in %s: %w", verb, name, s.location, err)
	switch {
	case errors.Is(err, folder.ErrNoBucket):
		return change.Configf("%w: create it, or correct --to", err)
	case errors.Is(err, fs.ErrPermission):
		return change.Configf("%w: check the credentials, and let them list, read, write and delete there; nothing is lost", err)
	case isMissing(err), errors.Is(err, fs.ErrExist), errors.Is(err, errors.ErrUnsupported), errors.Is(err, change.ErrConfig):
		return err
	case folder.MayPass(err):
		return change.Transientf("%w: check that the store is up and has room; nothing is lost", err)
	}
	return fmt.Errorf("%w: make room there or repair it, and run again; nothing is lost", err)
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) && !errors.Is(err, folder.ErrNoBucket)
}

func (s store) names(ctx context.Context, subfolder string) (names []string, err error) {
	err = s.do(ctx, "list", subfolder, 0, func(ctx context.Context) error {
		names, err = s.folder.Names(ctx, subfolder)
		return err
	})
	return names, err
}

func (s store) read(ctx context.Context, name string) (content []byte, err error) {
	err = s.do(ctx, "read", name, 0, func(ctx context.Context) error {
		content, err = folder.ReadFile(ctx, s.folder, name)
		return err
	})
	return content, err
}

func (s store) has(ctx context.Context, name string) (bool, error) {
	err := s.do(ctx, "look for", name, 0, func(ctx context.Context) error {
		file, err := s.folder.Open(ctx, name, 0)
		if err != nil {
			return err
		}
		return file.Close()
	})
	if isMissing(err) {
		return false, nil
	}
	return err == nil, err
}

func (s store) put(ctx context.Context, name string, content io.Reader, size int64) error {
	return s.do(ctx, "write", name, size, func(ctx context.Context) error { return s.folder.Put(ctx, name, content, size) })
}

func (s store) create(ctx context.Context, name string, content []byte) error {
	err := s.do(ctx, "create", name, int64(len(content)), func(ctx context.Context) error { return s.folder.Create(ctx, name, content) })
	if errors.Is(err, errors.ErrUnsupported) {
		return s.unconditionalError("lacks")
	}
	return err
}

// probe tries to create a file that exists.
func (s store) probe(ctx context.Context, name string, content []byte) error {
	switch err := s.create(ctx, name, content); {
	case err == nil:
		return s.unconditionalError("ignores")
	case !errors.Is(err, fs.ErrExist):
		return err
	}
	return nil
}

func (s store) unconditionalError(fault string) error {
	return &change.Problem{
		Kind: "store", Cause: fmt.Sprintf("the store of %s %s conditional writes, without which rows could be lost or repeated", s.location, fault),
		Advice: "use a store, or a version of it, that honours If-None-Match on a write",
	}
}

func (s store) removeAll(ctx context.Context, subfolder string, names []string) error {
	return forEach(ctx, names, func(ctx context.Context, name string) error { return s.remove(ctx, subfolder+"/"+name) })
}

func (s store) remove(ctx context.Context, name string) error {
	if err := s.do(ctx, "remove", name, 0, func(ctx context.Context) error { return s.folder.Remove(ctx, name) }); !isMissing(err) {
		return err
	}
	return nil
}

// forEach works on the items in parallel, until one fails.
func forEach[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for _, item := range items {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return panics.Catch(func() error { return work(ctx, item) })
		})
	}
	return group.Wait()
}
