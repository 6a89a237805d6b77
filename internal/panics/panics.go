// Package panics turns a panic into an error, so that a fault in one feed does not end the others in its process.
// Every goroutine that a feed starts, and that does more than wait, uses it.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Recover hands any panic to fail, as an error that is not transient. It must itself be deferred.
func Recover(fail func(error)) {
	if value := recover(); value != nil {
		fail(fmt.Errorf("a fault in Tailrace has stopped the feed (%v): nothing is lost; please report it with this trace:\n%s", value, debug.Stack()))
	}
}

// Catch returns the work's error, or its panic.
func Catch(work func() error) (err error) {
	defer Recover(func(fault error) { err = fault })
	return work()
}

// Report runs work that returns nothing, and hands any panic to fail.
func Report(fail func(error), work func()) {
	defer Recover(fail)
	work()
}
