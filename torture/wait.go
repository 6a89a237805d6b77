package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// patience bounds every wait. It is no measure of speed.
const patience = 2 * time.Minute

var errImpatient = errors.New("gave up waiting")

// await polls until done says so or fails.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); ; {
		asked := time.Now()
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w for %s", errImpatient, what)
		}
		// A costly question must leave the cores to what it waits for.
		if err := sleep(ctx, max(20*time.Millisecond, min(2*time.Since(asked), time.Second))); err != nil {
			return err
		}
	}
}

// expect is await for what Tailrace must do.
func expect(ctx context.Context, what string, done func() (bool, error)) error {
	err := await(ctx, what, done)
	if errors.Is(err, errImpatient) {
		return violatef(stuck, "%v", err)
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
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
