package feed

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/bell"
)

// Budget is the memory that several feeds share for their batches. A feed that holds none may always take one batch, and
// waits only for its own to be acknowledged. So feeds whose sinks hang can slow the others, and never stop them.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget { return &Budget{limit: bytes} }

// Limit returns its size.
func (b *Budget) Limit() int64 { return b.limit }

// Used returns the bytes of the batches that are in flight or kept for reuse.
func (b *Budget) Used() int64 { return b.used.Load() }

// take counts the bytes if they fit, or are forced. A nil Budget has room for all.
func (b *Budget) take(bytes int64, force bool) bool {
	if b != nil && b.used.Add(bytes) > b.limit && !force {
		b.used.Add(-bytes)
		return false
	}
	return true
}

func (b *Budget) give(bytes int64) { b.take(-bytes, true) }

// tight reports whether most of it is in use.
func (b *Budget) tight() bool { return b != nil && b.used.Load() > b.limit-b.limit/4 }

// allowance bounds the bytes that one stage of one feed has in flight. One goroutine acquires them, and any releases.
type allowance struct {
	limit    int64
	released bell.Bell

	mu     sync.Mutex
	shared *Budget
	held   int64
}

func newAllowance(limit int, shared *Budget) *allowance {
	return &allowance{limit: int64(limit), shared: shared, released: bell.New()}
}

// Acquire waits for room.
func (a *allowance) Acquire(ctx context.Context, bytes int64) error {
	for ctx.Err() == nil && !a.take(bytes) {
		select {
		case <-a.released:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (a *allowance) take(bytes int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.held+bytes > a.limit || !a.shared.take(bytes, a.held == 0 || bytes == 0) {
		return false
	}
	a.held += bytes
	return true
}

// Release gives back what was acquired.
func (a *allowance) Release(bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held -= bytes
	a.shared.give(bytes)
	a.released.Ring()
}

// close gives back all that is held, since a sink that has died acknowledges nothing.
func (a *allowance) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shared.give(a.held)
	a.shared = nil
}
