package main

import (
	"context"
	"fmt"
	"time"
)

// patience bounds any one engine's run, so that a stuck one fails the benchmark instead of hanging it.
const patience = 10 * time.Minute

// await polls until done says so or fails.
func await(ctx context.Context, what string, every time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, ctx.Err())
		case <-time.After(every):
		}
	}
}

// interruptibly abandons work, which talks to a server and takes no context, when ctx ends.
// Closing that server then ends the work.
func interruptibly(ctx context.Context, work func() error) error {
	result := make(chan error, 1)
	go func() { result <- work() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
