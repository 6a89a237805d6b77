//go:build !linux

package wire

import "net"

// isNear can vouch only for this machine, since the round trip is not to be had here.
func isNear(conn *net.TCPConn) bool {
	address, _ := conn.RemoteAddr().(*net.TCPAddr)
	return address != nil && address.IP.IsLoopback()
}
