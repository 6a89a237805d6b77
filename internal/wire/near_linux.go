package wire

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// isNear goes by the shortest round trip that the kernel has seen.
func isNear(conn *net.TCPConn) (near bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			near = err == nil && time.Duration(info.Min_rtt)*time.Microsecond <= nearby
		})
	}
	return near
}
