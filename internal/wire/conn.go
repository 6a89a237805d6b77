// Package wire reads a database's replication stream from the network.
package wire

import (
	"context"
	"io"
	"net"
	"os"
	"strconv"
	"time"
)

const bufferSize = 256 << 10

func knob(name string, def int) int {
	if v, err := strconv.Atoi(os.Getenv(name)); err == nil {
		return v
	}
	return def
}

var (
	pause  = time.Duration(knob("PAUSE", 1000)) * time.Microsecond
	window = knob("WINDOW", 0)
	short  = knob("SHORT", 16<<10)
)

// Conn is a connection that reads in large blocks once it is streaming. It belongs under TLS, where it sees the
// socket itself.
type Conn struct {
	net.Conn
	timeout    time.Duration
	ctx        context.Context
	beforeWait func() error

	buffer, unread []byte
	drained        bool
	since          time.Time
	received       int
	busy           bool
}

// Dial connects. The timeout bounds the attempt and, once streaming, the silence that counts as a lost connection.
func Dial(ctx context.Context, network, address string, timeout time.Duration) (*Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn, timeout: timeout}, nil
}

// Stream switches to streaming. From then on Read calls beforeWait whenever it has used up what the server sent, and
// fails once ctx ends. Call the result when done with ctx.
func (c *Conn) Stream(ctx context.Context, beforeWait func() error) (release func() bool) {
	c.ctx, c.beforeWait, c.buffer, c.drained = ctx, beforeWait, make([]byte, bufferSize), true
	if window > 0 {
		_ = c.Conn.(*net.TCPConn).SetReadBuffer(window)
	}
	return context.AfterFunc(ctx, func() { _ = c.SetReadDeadline(time.Now()) })
}

// AwaitClose discards what arrives until the server hangs up, or the patience runs out.
func (c *Conn) AwaitClose(patience time.Duration) {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	_, _ = io.Copy(io.Discard, c.Conn)
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.buffer == nil {
		return c.Conn.Read(p)
	}
	if len(c.unread) == 0 {
		if err := c.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *Conn) fill() error {
	if c.drained {
		if err := c.beforeWait(); err != nil {
			return err
		}
		if c.busy {
			time.Sleep(pause)
		}
	}
	now := time.Now()
	if err := c.SetReadDeadline(now.Add(c.timeout)); err != nil {
		return err
	}
	// Checked after the deadline is set, which would otherwise undo the one that the end of ctx sets.
	if err := c.ctx.Err(); err != nil {
		return err
	}
	n, err := c.Conn.Read(c.buffer)
	c.unread, c.drained = c.buffer[:n], n < short
	c.received += n
	if elapsed := now.Sub(c.since); elapsed > 20*time.Millisecond {
		c.busy, c.since, c.received = float64(c.received) > 8e6*elapsed.Seconds(), now, 0
	}
	return err
}
