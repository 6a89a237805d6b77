package testserver

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const loopback = "127.0.0.1"

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// reservePort picks a TCP port that stays free until Close, even while the server is stopped. It lies below the range
// from which the kernel numbers outgoing connections, and holding its UDP twin keeps other test processes off it.
func (p *Process) reservePort() (port int, err error) {
	for range 100 {
		port = 20000 + rand.IntN(12000)
		var twin net.PacketConn
		if twin, err = net.ListenPacket("udp", address(port)); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", address(port)); err != nil {
			twin.Close()
			continue
		}
		p.owned = append(p.owned, twin)
		return port, probe.Close()
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}
