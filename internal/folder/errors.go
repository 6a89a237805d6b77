package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"

	"github.com/tailrace-cdc/tailrace/change"
)

// ErrNoBucket matches a failure to find a bucket or container. It matches fs.ErrNotExist itself.
var ErrNoBucket error = noBucket{}

type noBucket struct{}

func (noBucket) Error() string { return "the bucket does not exist" }
func (noBucket) Unwrap() error { return fs.ErrNotExist }

// refusal is an answer that the store would give again.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func withStatus(status int, err error) error {
	switch status {
	case http.StatusNotFound:
		return fmt.Errorf("%w (%w)", fs.ErrNotExist, err)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w (%w)", fs.ErrPermission, err)
	case http.StatusPreconditionFailed:
		return fmt.Errorf("%w (%w)", fs.ErrExist, err)
	case http.StatusNotImplemented:
		return fmt.Errorf("%w (%w)", errors.ErrUnsupported, err)
	case http.StatusInsufficientStorage, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge:
		return refusal{err}
	}
	return err
}

// MayPass reports whether a failure is one that trying again may cure, as when a store is down or busy.
func MayPass(err error) bool {
	for _, lasting := range []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, errors.ErrUnsupported, change.ErrConfig} {
		if errors.Is(err, lasting) {
			return false
		}
	}
	return !errors.As(err, new(refusal)) && !errors.As(err, new(*fs.PathError)) && !errors.As(err, new(*os.LinkError))
}
