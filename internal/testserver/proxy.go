package testserver

import (
	"net"
	"sync"
)

// Proxy forwards TCP connections from a loopback port to a server, and breaks them on demand. It is safe for
// concurrent use.
type Proxy struct {
	listener net.Listener
	workers  sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond // signalled on a thaw or a cut
	target   string
	links    map[*link]bool
	frozen   bool
	closed   bool
	cutAfter int // bytes that the server may still send, or noLimit
	cutsOne  bool
}

const noLimit = -1

// link is a client's connection and the one opened for it to the server.
type link struct{ client, server net.Conn }

func (l *link) close() {
	l.client.Close()
	l.server.Close()
}

// StartProxy starts forwarding to target, a host:port.
func StartProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", address(0))
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, links: map[*link]bool{}, cutAfter: noLimit}
	p.changed = sync.NewCond(&p.mu)
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(client) })
		}
	})
	return p, nil
}

// Addr returns the host:port to which clients connect.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes every open connection. New ones are served as before.
func (p *Proxy) Cut() { p.update(p.cut) }

// CutAfter lets n more bytes through from the server, over all connections, and then cuts, once.
func (p *Proxy) CutAfter(n int) { p.update(func() { p.cutAfter, p.cutsOne = n, false }) }

// CutOneAfter is CutAfter, but cuts only the connection that has the last byte. A client that is slow to work through
// those bytes can still use its others for that.
func (p *Proxy) CutOneAfter(n int) { p.update(func() { p.cutAfter, p.cutsOne = n, true }) }

// Armed reports whether a CutAfter still waits for its bytes.
func (p *Proxy) Armed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cutAfter != noLimit
}

// Disarm takes back a CutAfter whose bytes have not all passed.
func (p *Proxy) Disarm() { p.update(func() { p.cutAfter = noLimit }) }

// Freeze holds back all bytes and closes, on old connections and new, as a network that has gone silent would.
func (p *Proxy) Freeze() { p.update(func() { p.frozen = true }) }

// Thaw ends a Freeze, and delivers what it held back.
func (p *Proxy) Thaw() { p.update(func() { p.frozen = false }) }

// Retarget sends new connections to another host:port. Open ones stay until they are cut.
func (p *Proxy) Retarget(target string) { p.update(func() { p.target = target }) }

// Close cuts every connection and stops listening.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.update(func() {
		p.closed = true
		p.cut()
	})
	p.workers.Wait()
	return err
}

func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *Proxy) cut() {
	for l := range p.links {
		l.close()
	}
	clear(p.links)
}

func (p *Proxy) serve(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Dialling loopback is instant, and under the lock no Cut or Retarget can slip between it and the bookkeeping.
	if !p.closed {
		if server, err := net.Dial("tcp", p.target); err == nil {
			l := &link{client, server}
			p.links[l] = true
			p.workers.Go(func() { p.forward(l, client, server) })
			p.workers.Go(func() { p.forward(l, server, client) })
			return
		}
	}
	client.Close()
}

// forward copies one direction of l, and closes both when it ends.
func (p *Proxy) forward(l *link, from, to net.Conn) {
	defer p.update(func() {
		l.close()
		delete(p.links, l)
	})
	buffer := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(buffer)
		n, last := p.admit(l, n, from == l.server)
		_, writeErr := to.Write(buffer[:n])
		if last {
			p.update(func() {
				if !p.cutsOne {
					p.cut()
				}
			})
		}
		if last || readErr != nil || writeErr != nil {
			return
		}
	}
}

// admit waits out a freeze, then says how many of n bytes may pass and whether a cut follows them.
func (p *Proxy) admit(l *link, n int, fromServer bool) (allowed int, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.frozen && p.links[l] {
		p.changed.Wait()
	}
	if !fromServer || p.cutAfter == noLimit || n == 0 || !p.links[l] {
		return n, false
	}
	if n < p.cutAfter {
		p.cutAfter -= n
		return n, false
	}
	allowed, p.cutAfter = p.cutAfter, noLimit
	return allowed, true
}
