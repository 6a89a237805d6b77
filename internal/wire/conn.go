// Package wire reads a database's replication stream from the network.
package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	bufferSize = 256 << 10
	// A read shorter than this has emptied the socket and the server's side of it.
	shortRead = 16 << 10
)

// Conn is a connection that reads in large blocks once it is streaming. It belongs under TLS, where it sees the
// socket itself.
type Conn struct {
	net.Conn
	// IsBusy, if it is set, is asked when the silence has lasted for the timeout, and may grant the server another.
	IsBusy func() bool

	timeout time.Duration

	ctx            context.Context
	beforeWait     func() error
	buffer, unread []byte
	emptied        bool
	pacer          *pacer

	woken atomic.Bool
	// lastRead is when the socket last had its turn.
	lastRead time.Time
}

// Dial connects. The timeout bounds the attempt and, once streaming, the silence that counts as a lost connection.
func Dial(ctx context.Context, network, address string, timeout time.Duration) (*Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn, timeout: timeout}, nil
}

// Pace is for a server that sends each small message by itself: see pacer.
func (c *Conn) Pace() {
	c.pacer = new(pacer)
	if tcp, ok := c.Conn.(*net.TCPConn); ok && isNear(tcp) {
		_ = tcp.SetReadBuffer(narrowWindow) // without it, reading is only slower
	}
}

// Stream switches to streaming. From then on Read calls beforeWait whenever it has used up what the server sent, and
// fails once ctx ends. Call the result when done with ctx.
func (c *Conn) Stream(ctx context.Context, beforeWait func() error) (release func() bool) {
	c.ctx, c.beforeWait, c.buffer = ctx, beforeWait, make([]byte, bufferSize)
	return context.AfterFunc(ctx, func() { _ = c.SetReadDeadline(time.Now()) })
}

// Wake makes a Read that is waiting call beforeWait again. It may be called from any goroutine, once streaming.
func (c *Conn) Wake() {
	c.woken.Store(true)
	_ = c.SetReadDeadline(time.Now())
}

// Doze waits for its end. The runtime polls a socket that nobody reads too, so the kernel is told to keep quiet meanwhile.
func (c *Conn) Doze(end <-chan time.Time) {
	c.wakeAt(shortRead)
	defer c.wakeAt(1)
	select {
	case <-c.ctx.Done():
	case <-end:
	}
}

// wakeAt sets how many bytes make the socket readable. It fails only on one that is closed.
func (c *Conn) wakeAt(bytes int) {
	if socket, ok := c.Conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) })
		}
	}
}

// AwaitClose discards what arrives until the server hangs up, or the limit is up.
func (c *Conn) AwaitClose(limit time.Duration) {
	_ = c.SetReadDeadline(time.Now().Add(limit))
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

const (
	// patience is how long a read may wait for more of a flowing stream before it counts as a wait for the server.
	patience = time.Millisecond
	// turn is the longest that one Wake after another may keep the socket from being read.
	turn = 20 * time.Millisecond
)

func (c *Conn) fill() error {
	// While the stream flows, the batch is left to fill. A long read may have been the last, so the wait is bounded.
	if !c.emptied {
		if err := c.read(patience); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	for left := c.timeout; ; {
		c.woken.Store(false)
		if err := c.beforeWait(); err != nil {
			return err
		}
		if c.woken.Load() && time.Since(c.lastRead) < turn {
			continue
		}
		if c.pacer != nil {
			time.Sleep(c.pacer.pause(time.Now()))
		}
		began := time.Now()
		err := c.read(left)
		c.lastRead = time.Now()
		switch left -= c.lastRead.Sub(began); {
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case left > 0:
		case c.IsBusy != nil && c.IsBusy():
			left = c.timeout
		default: // it may have ended its work just before it was asked
			return c.read(patience)
		}
	}
}

func (c *Conn) read(timeout time.Duration) error {
	if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	if c.woken.Load() && timeout > patience { // the deadline that Wake set has just been undone
		return c.read(patience)
	}
	// Checked after the deadline is set, which would otherwise undo the one that the end of ctx sets.
	if err := c.ctx.Err(); err != nil {
		return err
	}
	n, err := c.Conn.Read(c.buffer)
	c.unread, c.emptied = c.buffer[:n], n < shortRead
	if c.pacer != nil {
		c.pacer.received += n
	}
	return err
}
