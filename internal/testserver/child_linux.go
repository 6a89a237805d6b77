package testserver

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func signalWhenOrphaned(attr *syscall.SysProcAttr, signal syscall.Signal) { attr.Pdeathsig = signal }

// LimitFileSize makes a running process's writes past an offset fail in every file, as they do on a full disk.
// A negative size lifts the limit.
func LimitFileSize(pid int, size int64) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &limit); err != nil {
		return err
	}
	limit.Cur = min(uint64(size), limit.Max)
	return unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil)
}
