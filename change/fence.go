package change

import (
	"context"
	"errors"
	"fmt"
)

// ErrFenced matches the failure of a feed that another process has taken over. It is final, unless a cluster says that the
// feed is still this process's.
var ErrFenced = errors.New("fenced")

// Fencedf is fmt.Errorf for an error that matches ErrFenced.
func Fencedf(format string, args ...any) error {
	return sortedError{fmt.Errorf(format, args...), ErrFenced}
}

// Evictor is a Log whose server lets only one process read for a feed.
type Evictor interface {
	// Evict ends the connections of an earlier process of the feed, which the caller has fenced.
	Evict(ctx context.Context) error
}
