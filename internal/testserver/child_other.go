//go:build !linux

package testserver

import (
	"errors"
	"syscall"
)

// Only Linux can tie a child's life to its parent's.
func signalWhenOrphaned(*syscall.SysProcAttr, syscall.Signal) {}

// LimitFileSize needs Linux.
func LimitFileSize(int, int64) error { return errors.ErrUnsupported }
