package definition

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
)

// PropertyError is a fault in one property of a connector. It matches change.ErrConfig.
type PropertyError struct {
	Property string
	Err      error
}

func (e *PropertyError) Error() string { return secret.Mask(e.Property) + ": " + e.Err.Error() }
func (e *PropertyError) Unwrap() error { return e.Err }

// Is makes it match change.ErrConfig.
func (e *PropertyError) Is(target error) bool { return target == change.ErrConfig }

// Errors is all the faults of a connector, ordered by property.
type Errors []*PropertyError

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, err := range e {
		lines[i] = err.Error()
	}
	return strings.Join(lines, "\n")
}

// Unwrap lets errors.Is and errors.As look at each.
func (e Errors) Unwrap() []error {
	all := make([]error, len(e))
	for i, err := range e {
		all[i] = err
	}
	return all
}
