// Package panics turns a panic into an error, so that a fault in one feed does not end the others in its process.
// Every goroutine that a feed starts, and that does more than wait, runs its work through Catch.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Error is a panic that was caught. It is never transient.
type Error struct {
	Value string
	Stack []byte
}

func (e *Error) Error() string {
	return fmt.Sprintf("a fault in Tailrace has stopped the feed (%s): nothing is lost; please report it with this trace:\n%s", e.Value, e.Stack)
}

// Catch returns the work's error, or an Error if it panics.
func Catch(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Error{fmt.Sprint(value), debug.Stack()}
		}
	}()
	return work()
}

// Report runs work that returns nothing, and hands any panic to fail.
func Report(fail func(error), work func()) {
	if err := Catch(func() error { work(); return nil }); err != nil {
		fail(err)
	}
}
