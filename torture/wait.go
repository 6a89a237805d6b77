package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/retry"
	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// patience bounds every wait. It is no measure of speed.
const patience = 2 * time.Minute

// await pauses longer after a costly question, which must leave the cores to what it waits for.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	pause := func(took time.Duration) time.Duration { return max(20*time.Millisecond, min(2*took, time.Second)) }
	return testserver.Await(ctx, what, patience, pause, done)
}

// expect is await for what Tailrace must do.
func expect(ctx context.Context, what string, done func() (bool, error)) error {
	err := await(ctx, what, done)
	if errors.Is(err, testserver.ErrImpatient) {
		return violatef(stuck, "%v", err)
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	retry.Pause(ctx, d)
	return context.Cause(ctx)
}

// repeat calls work after each random pause, until stop closes.
func repeat(stop <-chan struct{}, r *rand.Rand, longestPause time.Duration, work func() error) error {
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(upTo(r, longestPause)):
		}
		if err := work(); err != nil {
			return err
		}
	}
}

func upTo(r *rand.Rand, d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) }
