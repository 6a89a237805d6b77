// Package retry reconnects a run that has lost a connection.
package retry

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

// Message is that of the line which is logged, with the cause, before each new attempt.
const Message = "reconnecting"

// ErrStopped says that the context has ended a run, which is a failure only for one that was to catch up.
var ErrStopped = errors.New("stopped before catching up: run it again to deliver the rest")

// WhileTransient runs an attempt again after each transient failure, once one has set proved: until then the settings
// may be at fault.
func WhileTransient(ctx context.Context, logger *slog.Logger, proved *bool, attempt func() error) error {
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		began := time.Now()
		err := attempt()
		transient := errors.Is(err, change.ErrTransient)
		if ctx.Err() != nil && (transient || errors.Is(err, context.Canceled)) {
			return ErrStopped
		}
		if !transient || !*proved {
			return err
		}
		if time.Since(began) > 2*maxBackoff {
			backoff = firstBackoff
		}
		wait := backoff/2 + rand.N(backoff/2)
		logger.Warn(Message, "in", wait.Round(time.Millisecond), "cause", err)
		if !Pause(ctx, wait) {
			return ErrStopped
		}
	}
}

// Pause waits for a span, and reports whether the context has outlived it.
func Pause(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(span):
		return true
	}
}
