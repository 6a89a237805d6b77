//go:build !linux

package testserver

import "syscall"

// Only Linux can tie a child's life to its parent's.
func signalWhenOrphaned(*syscall.SysProcAttr, syscall.Signal) {}
