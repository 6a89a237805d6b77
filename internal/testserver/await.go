package testserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/retry"
)

// ErrImpatient matches the failure of a wait that has taken too long.
var ErrImpatient = errors.New("gave up waiting")

// Await polls until done says so or fails. It pauses for as long as pause says, given how long the last question took.
func Await(ctx context.Context, what string, patience time.Duration, pause func(took time.Duration) time.Duration, done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); ; {
		asked := time.Now()
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w for %s", ErrImpatient, what)
		}
		if !retry.Pause(ctx, pause(time.Since(asked))) {
			return context.Cause(ctx)
		}
	}
}
