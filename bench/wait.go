package main

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// patience bounds any one engine's run, so that a stuck one fails the benchmark instead of hanging it.
const patience = 10 * time.Minute

// await asks at a fixed pace, which bounds the error of a time that it measures.
func await(ctx context.Context, what string, every time.Duration, done func() (bool, error)) error {
	return testserver.Await(ctx, what, patience, func(time.Duration) time.Duration { return every }, done)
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
